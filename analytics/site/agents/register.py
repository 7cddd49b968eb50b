"""Lists the servers that the registry API offers, with their names and the time of their last change.

The servers' full entries are not held here. `records.py` loads them for one page at a time.
"""

import hashlib
import re
from bisect import bisect_left
from collections import defaultdict
from operator import attrgetter

import msgspec

from analytics.site.cache import EndpointStatus, SiteData, per_version
from analytics.site.search import DECLARED_PUBLIC
from muster_core.catalog.endpoint import host_of
from muster_core.catalog.masking import MASK
from muster_core.store.client import sql

NAMESPACE = "local.muster"
NO_VERSION = "0.0.0"

_NAME = re.compile(r"(?=.{3,200}\Z)[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+")
_PLAIN = re.compile(r"[a-zA-Z0-9][a-zA-Z0-9._-]{0,150}")
_HASHED = re.compile(r".*-[0-9a-f]{12}")
_NOT_PLAIN = re.compile(r"^https?://|[^a-zA-Z0-9._-]+")
_UNUSABLE = re.compile(rf"(?:{MASK}|opaque)-[0-9a-f]{{16}}")
_SUBMITTED = "submissions"
_BUILT = "SELECT day, toInt64(built_at) * 1000 FROM day_builds FINAL WHERE build IN {builds:Array(UInt64)}"
_OPT_OUTS = """
SELECT target, max(changed_ms) FROM (
    SELECT target, toUnixTimestamp64Milli(changed_at) AS changed_ms FROM raw_opt_outs
    UNION ALL SELECT url, toUnixTimestamp64Milli(changed_at) FROM raw_privacy
) GROUP BY target
"""


class Server(msgspec.Struct, gc=False):
    """Stands for one server in the registry API: a name with its URLs, or a single URL that has no name.

    `name` is its name in the registry API, and `id` is what the rest of the site calls it.
    """

    name: str
    id: str
    endpoints: list[EndpointStatus]
    deleted: bool
    changed_ms: int = 0
    """When the server last changed, in Unix milliseconds. It is never before the change was visible here."""
    version: str = NO_VERSION
    deprecated: bool = False
    source: str = ""
    """The source that holds the server's entry. It is empty if there is no entry that may be shown."""

    @property
    def working(self) -> list[EndpointStatus]:
        """Return the endpoints that passed their last check, and have no fault that keeps clients out.

        The check's age is ignored, so that the list does not become empty when Muster stops checking.
        """
        return [] if self.deleted else [each for each in self.endpoints if each.works]


def named(servers: list[Server], name: str) -> Server | None:
    """Return the server with that name from a list that is sorted by name, or None."""
    at = bisect_left(servers, name, key=attrgetter("name"))
    return servers[at] if at < len(servers) and servers[at].name == name else None


@per_version
def register(data: SiteData) -> list[Server]:
    """Return every server that the site's copy of the MCP registry API offers, sorted by name."""
    changed = _state_changes(data)
    sources: dict[str, str] = {}
    listed: dict[str, bool] = defaultdict(bool)
    spans = sql(__package__, "spans", listed_spans=sql("analytics", "listed_spans"))
    for listing, source, url, owned, dropped, changed_ms in data.store.stream(spans):
        listed[listing if owned else url] |= not dropped
        for id in (listing, url):
            changed[id] = max(changed[id], changed_ms)
        if owned:
            sources[listing] = source

    servers = _servers(data, listed, sources)
    for source, listing, version, status, changed_ms in data.store.stream(sql(__package__, "entry_heads")):
        if sources.get(listing) == source and (server := servers.get(listing)):
            server.changed_ms, server.deprecated = changed_ms, status == "deprecated"
            server.deleted |= status == "deleted"
            # As in the export, the details of another registry or of a file are the operator's own.
            if source in DECLARED_PUBLIC or not data.is_published:
                server.source, server.version = source, data.public(version) or NO_VERSION
    _add_opt_outs(data, changed)
    for server in servers.values():
        ids = [server.id, *(each.url for each in server.endpoints)]
        server.changed_ms = max(server.changed_ms, *(changed[id] for id in ids))
    return sorted(servers.values(), key=attrgetter("name"))


def _servers(data: SiteData, listed: dict[str, bool], sources: dict[str, str]) -> dict[str, Server]:
    """Return a `Server` for each name or URL in `listed` that has a URL which a client could use.

    A URL whose secret was replaced by a placeholder is left out. It would lead a client nowhere, and another
    Muster installation would report the server as down.
    """
    servers = {}
    for id, is_listed in listed.items():
        if id in sources:
            endpoints = data.listings.get(id, [])
        else:
            endpoints = [data.endpoints[id]] if id in data.endpoints else []
            is_listed = is_listed and not any(listed.get(name) for name in data.names.get(id, []))
        if endpoints := [each for each in endpoints if not _UNUSABLE.search(each.url)]:
            servers[id] = Server(_name_of(id, sources), id, endpoints, not is_listed)
    return servers


def _name_of(id: str, sources: dict[str, str]) -> str:
    """Return a server's name in the form `namespace/name`, which the registry API requires.

    An id that lacks that form is put in Muster's own namespace. So is a name that a visitor submitted, since
    clients take a namespace as proof of who published a server.
    """
    if _NAME.fullmatch(id) and sources.get(id) != _SUBMITTED:
        return id
    poses_as_hashed = sources.get(id) == _SUBMITTED and _HASHED.fullmatch(id)
    if (
        _PLAIN.fullmatch(id)
        and not poses_as_hashed
        and sources.get(f"{NAMESPACE}/{id}") in (None, _SUBMITTED)
    ):
        return f"{NAMESPACE}/{id}"
    words = _NOT_PLAIN.sub("-", id).strip("-.")[:80] or "server"
    return f"{NAMESPACE}/{words}-{hashlib.sha256(id.encode()).hexdigest()[:12]}"


def _state_changes(data: SiteData) -> dict[str, int]:
    """Return when each endpoint's state or broken login last changed, in Unix milliseconds.

    This is the time at which that day's statistics were computed, and not the time of the check, because only
    then did the change become visible on the site.
    """
    built = sorted(map(tuple, data.store.stream(_BUILT, **data.builds)))
    changed: dict[str, int] = defaultdict(int)
    if built:
        for url, day in data.store.stream(sql(__package__, "state_changes"), **data.builds):
            changed[url] = built[min(bisect_left(built, (day,)), len(built) - 1)][1]
    return changed


def _add_opt_outs(data: SiteData, changed: dict[str, int]) -> None:
    """Advance each server's time of last change in `changed` to when its opt-out began or ended."""
    if opt_outs := {target: changed_ms for target, changed_ms in data.store.stream(_OPT_OUTS)}:
        for name, url in data.store.stream("SELECT DISTINCT listing, url FROM listing_spans"):
            labels = host_of(url).split(".")
            for target in (url, *(".".join(labels[first:]) for first in range(len(labels)))):
                if target in opt_outs:
                    for id in (name, url):
                        changed[id] = max(changed[id], opt_outs[target])
