"""Builds the JSON for each server that the site's copy of the MCP registry API returns.

The JSON holds the server's original registry entry, if that may be shown, and Muster's measurements.
"""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any
from urllib.parse import urlsplit

import msgspec

from analytics.site.agents.installable import without_masks
from analytics.site.agents.register import NAMESPACE, Server
from analytics.site.agents.states import facts_of, state_of
from analytics.site.cache import EndpointStatus, SiteData
from muster_core.catalog.endpoint import BadUrl, host_of, normalise
from muster_core.catalog.remotes import OFFICIAL_META, Remote
from muster_core.method.signs import texts_of
from muster_core.store.client import sql
from muster_core.text import printable

OUR_META = f"{NAMESPACE}/status"
EPOCH = datetime.fromtimestamp(0, UTC)

_SCHEMA = "https://static.modelcontextprotocol.io/schemas/2025-12-11/server.schema.json"
_SHORT_TEXT = 100

Json = dict[str, Any]


def records_of(data: SiteData, servers: list[Server], now: datetime, *, working: bool) -> list[Json]:
    """Return a record in the registry's format for each server.

    With `working`, a record has only the remote URLs that work, and is marked deleted if none does. It then
    has no local packages either, since Muster has not measured those.
    """
    entries = _entries(data, [server for server in servers if server.source])
    facts = facts_of(data, [each for server in servers for each in server.endpoints])
    records = []
    for server in servers:
        stored = entries.get((server.source, server.id), {})
        entry = {part: without_masks(_object(members)) for part, members in stored.items()}
        offered = server.working if working else server.endpoints
        detail = _detail(data, server, _object(entry.get("server")))
        detail["remotes"] = _remotes(
            data, _object(entry.get("server")), offered, facts, templates=not working
        )
        if working:
            detail.pop("packages", None)
        meta = _public_members(data, _object(entry.get("_meta")))
        changed_at = EPOCH + timedelta(milliseconds=server.changed_ms)
        deleted = server.deleted or not offered
        official = {"publishedAt": changed_at, "updatedAt": changed_at} | _object(meta.get(OFFICIAL_META))
        official["status"] = "deleted" if deleted else "deprecated" if server.deprecated else "active"
        official["isLatest"] = True
        if deleted or working:
            # The record is then our own work, and a copy is replaced only by one with a later date.
            official["updatedAt"] = changed_at
        ours = state_of(data, server.id, offered or server.endpoints, facts, now)
        ours |= {"updated_at": changed_at, "simulated": data.simulated}
        records.append({"server": detail, "_meta": meta | {OFFICIAL_META: official, OUR_META: ours}})
    return records


def _entries(data: SiteData, servers: list[Server]) -> dict[tuple[str, str], Json]:
    """Load the servers' stored registry entries, by source and listing."""
    if not servers:
        return {}
    sources, listings = list({each.source for each in servers}), [each.id for each in servers]
    rows = data.store.stream(sql(__package__, "entries"), sources=sources, listings=listings)
    return {(source, name): _object(msgspec.json.decode(entry)) for source, name, entry in rows if entry}


def _detail(data: SiteData, server: Server, given: Json) -> Json:
    """Return the `server` object of a registry API response, based on the stored registry entry `given`.

    Any field that the registry's schema requires is filled in if it is missing.
    """
    detail = _public_members(data, given) if given else {"$schema": _SCHEMA}
    if not (detail.get("description") and isinstance(detail["description"], str)):
        detail["description"] = f"A remote MCP server at {host_of(server.endpoints[0].url)}"[:_SHORT_TEXT]
    # The official registry writes an empty one, which its own schema forbids.
    if not detail.get("repository"):
        detail.pop("repository", None)
    if server.name != server.id:
        detail.setdefault("title", printable(server.id)[:_SHORT_TEXT])
    return detail | {"name": server.name, "version": server.version}


def _remotes(
    data: SiteData, given: Json, offered: list[EndpointStatus], facts: dict[str, Json], *, templates: bool
) -> list[Json]:
    """Return the `remotes` list of a registry API response, with an item for each endpoint in `offered`.

    A URL with an unfilled placeholder was never checked, so it is included only with `templates`.
    """
    urls, remotes, found = {each.url for each in offered}, [], set()
    for remote in given.get("remotes") or []:
        with suppress(BadUrl, msgspec.ValidationError):
            filled = msgspec.convert(remote, Remote).filled
            if "{" in filled:
                remotes += [remote] if templates and _is_public(data, remote) else []
            elif (url := normalise(filled)) in urls and not data.rule.names_hidden(
                " ".join(texts_of(remote))
            ):
                remotes.append(remote)
                found.add(url)
    return remotes + [{"type": _transport(url, facts), "url": url} for url in sorted(urls - found)]


def _transport(url: str, facts: dict[str, Json]) -> str:
    """Return the transport that was measured for a URL. If a login hid it, guess from the URL's path."""
    era = facts.get(url, {}).get("era", "unknown")
    older = urlsplit(url).path.rstrip("/").endswith("/sse") if era == "unknown" else era == "sse"
    return "sse" if older else "streamable-http"


def _public_members(data: SiteData, members: Json) -> Json:
    """Return a JSON object without the members that name a private or opted-out server."""
    return {name: value for name, value in members.items() if _is_public(data, {name: value})}


def _is_public(data: SiteData, value: Any) -> bool:
    return data.public(" ".join(texts_of(value))) is not None


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}
