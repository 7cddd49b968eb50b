"""Serves the read-only routes of the official registry's API, so that the site can act as a registry.

The routes are mounted twice: once for all servers, and once for only the servers that work.
"""

import re
from bisect import bisect_right
from datetime import datetime, timedelta
from itertools import islice
from operator import attrgetter
from typing import Any

from flask import Blueprint, Response, abort, request
from werkzeug.exceptions import BadRequest, NotFound

from analytics.site.agents.records import EPOCH, records_of
from analytics.site.agents.register import Server, named, register
from analytics.site.api import as_json
from analytics.site.visit import current_data, site

BASES = {"all_servers": "/v0.1/", "working_servers": "/working/v0.1/"}

_USUAL_LIMIT, _MOST_LIMIT = 30, 100
_RFC3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)")

subregistry = Blueprint("subregistry", __name__)


class _ListedServers:
    """Gives either all servers or the working servers, depending on the path of the request."""

    def __init__(self) -> None:
        self._data, self._working = current_data(), request.blueprint == "working_servers"
        self.servers = register(self._data)

    def is_listed(self, server: Server) -> bool:
        return bool(server.working) if self._working else not server.deleted

    def records(self, servers: list[Server]) -> list[dict[str, Any]]:
        return records_of(self._data, servers, site().clock(), working=self._working)


@subregistry.get("/servers", strict_slashes=False)
def servers() -> Response:
    limit, since = _limit(), _since()
    with_deleted = _include_deleted(since is not None)
    search, version = request.args.get("search", "").strip().lower(), request.args.get("version") or "latest"
    view = _ListedServers()
    start = bisect_right(view.servers, request.args.get("cursor", ""), key=attrgetter("name"))
    matching = (
        server
        for server in view.servers[start:]
        if (since is None or server.changed_ms >= since)
        and search in server.name.lower()
        and version in ("latest", server.version)
        and (with_deleted or view.is_listed(server))
    )
    page = list(islice(matching, limit))
    more = {"nextCursor": page[-1].name} if next(matching, None) else {}
    return as_json({"servers": view.records(page), "metadata": {"count": len(page)} | more})


@subregistry.get("/servers/<namespace>/<name>/versions", strict_slashes=False)
def versions(namespace: str, name: str) -> Response:
    return as_json({"servers": [_record(f"{namespace}/{name}", "latest")], "metadata": {"count": 1}})


@subregistry.get("/servers/<namespace>/<name>/versions/<path:version>")
def one_version(namespace: str, name: str, version: str) -> Response:
    return as_json(_record(f"{namespace}/{name}", version))


def _record(name: str, version: str) -> dict[str, Any]:
    with_deleted, view = _include_deleted(False), _ListedServers()
    server = named(view.servers, name)
    if not (server and (with_deleted or view.is_listed(server))):
        raise NotFound("No server of that name is listed here.")
    if version not in ("latest", server.version):
        raise NotFound("Only a server's latest version is kept here. Ask for `latest`.")
    return view.records([server])[0]


def _limit() -> int:
    given = request.args.get("limit") or str(_USUAL_LIMIT)
    if not (re.fullmatch("[0-9]{1,18}", given) and int(given)):
        abort(400, f"Give `limit` as a whole number from 1. A page has at most {_MOST_LIMIT} servers.")
    return min(int(given), _MOST_LIMIT)


def _since() -> int | None:
    """Return `updated_since` in Unix milliseconds, or None if it is not given.

    It is rounded down to a whole second, because some of the store's times are.
    """
    # A plus that was not encoded has arrived as a space.
    if not (given := request.args.get("updated_since", "").upper().replace(" ", "+")):
        return None
    try:
        if _RFC3339.fullmatch(given):
            return (datetime.fromisoformat(given) - EPOCH) // timedelta(seconds=1) * 1000
    except ValueError:
        pass
    raise BadRequest("Give `updated_since` as in RFC 3339, such as 2026-08-07T13:15:04Z.")


def _include_deleted(syncing: bool) -> bool:
    """Say whether to list deleted servers. A client that syncs with `updated_since` always gets them."""
    given = request.args.get("include_deleted", "").lower()
    if given not in ("", "true", "1", "false", "0"):
        abort(400, "Give `include_deleted` as true or false.")
    if syncing and given in ("false", "0"):
        abort(400, "`updated_since` always includes deleted servers, or a copy would never lose one.")
    return syncing or given in ("true", "1")
