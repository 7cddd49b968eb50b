"""The listing or endpoint that a path names. Its page, feed and badge all start here, and so agree."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from flask import request
from more_itertools import map_reduce
from werkzeug.exceptions import NotFound

from analytics.site.cache import EndpointStatus, SiteData, per_version
from analytics.site.visit import path_to, site

_MOST_PARAMETERS = 12


class Move(NamedTuple):
    """A listing had this URL for a time, and has it no longer."""

    listing: str
    url: str
    added_at: datetime
    dropped_at: datetime


class Subject(NamedTuple):
    data: SiteData
    name: str
    endpoints: list[EndpointStatus]
    """The one that is best just now comes first."""
    asked: dict[str, str]
    """The request's parameters, less those that belong to a pasted URL."""

    @property
    def is_listing(self) -> bool:
        return self.name != self.best.url

    @property
    def best(self) -> EndpointStatus:
        """It gives the state."""
        return self.endpoints[0]

    @property
    def lead(self) -> EndpointStatus:
        """It gives the figures."""
        return most_reliable(self.endpoints)

    @property
    def moves(self) -> list[Move]:
        """A listing's former URLs, or an endpoint's former listings. The latest comes first."""
        return _moves(self.data).get((self.is_listing, self.name), [])

    @property
    def former(self) -> dict[str, Move]:
        return {move.url: move for move in self.moves} if self.is_listing else {}

    @property
    def urls(self) -> list[str]:
        return [*(endpoint.url for endpoint in self.endpoints), *self.former]


def most_reliable(endpoints: list[EndpointStatus]) -> EndpointStatus:
    """As in the bands. One failed round changes an endpoint's state, but hardly this choice."""
    return min(endpoints, key=lambda each: (each.uptime is None, -(each.uptime or 0), -each.passed, each.url))


def find_subject(path: str) -> Subject:
    data, now = site().cache.current(), site().clock()
    # A URL that was pasted whole has lost its query to the request, where ours may follow it.
    query = request.query_string.decode(errors="replace")
    parameters = query.split("&") if query else []
    for own in sorted({*range(len(parameters) + 1)[-_MOST_PARAMETERS:], 0}, reverse=True):
        for id in _spellings(data, path, "?" * bool(own) + "&".join(parameters[:own])):
            if endpoints := data.find(id, now):
                name = id if id in data.listings and id not in data.endpoints else endpoints[0].url
                return Subject(data, name, endpoints, dict(parse_qsl("&".join(parameters[own:]))))
    raise NotFound("This site shows no server with that name or URL.")


def _spellings(data: SiteData, path: str, query: str) -> Iterator[str]:
    """Our own links escape an id. A pasted URL has its own escapes, and a proxy may merge its slashes."""
    section = request.path.split("/")[1]
    sent = request.environ.get("REQUEST_URI", "").partition("?")[0].removeprefix(request.script_root)
    ids = [path + query]
    if sent != path_to(section, path):
        ids.insert(0, sent.removeprefix(f"/{section}/") + query)
    yield from ids
    for id in map(_merged, [*ids, unquote(ids[-1])]):
        yield re.sub(r"(?i)^(https?:)/", r"\1//", id)
        yield from _with_double_slashes(data).get(id, [])


def _merged(id: str) -> str:
    return re.sub("/+", "/", id).lstrip("/")


@per_version
def _with_double_slashes(data: SiteData) -> dict[str, list[str]]:
    ids = (id for id in (*data.endpoints, *data.listings) if "//" in id.replace("://", ":/", 1))
    return map_reduce(ids, _merged)


@per_version
def _moves(data: SiteData) -> dict[tuple[bool, str], list[Move]]:
    moves: dict[tuple[bool, str], list[Move]] = {}
    for move in (Move(**row) for row in data.rows("moves")):
        if move.url in data.endpoints and move.listing in data.listings:
            moves.setdefault((True, move.listing), []).append(move)
            moves.setdefault((False, move.url), []).append(move)
    return moves
