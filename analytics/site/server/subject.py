"""Finds the listing or endpoint that a path names. The page, feed and badge all start here, so they agree."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote

from flask import request
from more_itertools import map_reduce
from werkzeug.exceptions import NotFound

from analytics.site.cache import EndpointStatus, SiteData, per_version
from analytics.site.visit import current_data, path_to, site

_MOST_PARAMETERS = 12


class Move(NamedTuple):
    """Records that a named entry in a list of servers had this URL for a time, and has it no longer."""

    listing: str
    url: str
    added_at: datetime
    dropped_at: datetime


class Subject(NamedTuple):
    """Holds what a page, feed or badge is about: one URL, or a named server (listing) with its URLs."""

    data: SiteData
    name: str
    endpoints: list[EndpointStatus]
    """The endpoints that the page is about, beginning with the one that works best just now."""
    asked: dict[str, str]
    """The request's query parameters, without those that are part of a pasted URL."""

    @property
    def is_listing(self) -> bool:
        return self.name != self.best.url

    @property
    def best(self) -> EndpointStatus:
        """Return the endpoint that works best just now, whose state the page shows for the whole server."""
        return self.endpoints[0]

    @property
    def lead(self) -> EndpointStatus:
        """Return the endpoint with the highest uptime, whose figures the page shows for the whole server."""
        return most_reliable(self.endpoints)

    @property
    def moves(self) -> list[Move]:
        """Return the former URLs of a named server, or the former names of a URL, the latest first."""
        return _moves(self.data).get((self.is_listing, self.name), [])

    @property
    def former(self) -> dict[str, Move]:
        """Return each former URL of a named server, with the period in which the server had that URL.

        The result is empty if the page is about a single URL.
        """
        return {move.url: move for move in self.moves} if self.is_listing else {}

    @property
    def urls(self) -> list[str]:
        """Return the current and former URLs of the server that the page is about."""
        return [*(endpoint.url for endpoint in self.endpoints), *self.former]


def most_reliable(endpoints: list[EndpointStatus]) -> EndpointStatus:
    """Return the endpoint with the highest uptime, whose figures stand for a server with several URLs."""
    return min(endpoints, key=lambda each: (each.uptime is None, -(each.uptime or 0), -each.passed, each.url))


def find_subject(path: str) -> Subject:
    """Return the listing or endpoint that the path names, or answer 404."""
    data, now = current_data(), site().clock()
    # If a URL was pasted into the path, its query has become the start of the request's query, and the site's
    # own parameters may follow. So try the possible splits, with the longest URL first.
    query = request.query_string.decode(errors="replace")
    parameters = query.split("&") if query else []
    for own in sorted({*range(len(parameters) + 1)[-_MOST_PARAMETERS:], 0}, reverse=True):
        for id in _spellings(data, path, "?" * bool(own) + "&".join(parameters[:own])):
            if endpoints := data.find(id, now):
                name = id if id in data.listings and id not in data.endpoints else endpoints[0].url
                return Subject(data, name, endpoints, dict(parse_qsl("&".join(parameters[own:]))))
    raise NotFound("This site shows no server with that name or URL.")


def _spellings(data: SiteData, path: str, query: str) -> Iterator[str]:
    """Yield each id that the path could mean.

    The site's own links escape an id, a pasted URL has its own escapes, and a proxy may merge double slashes.
    """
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
    """Return the ids that hold a double slash, by the form that they have after a proxy merges slashes."""
    ids = (id for id in (*data.endpoints, *data.listings) if "//" in id.replace("://", ":/", 1))
    return map_reduce(ids, _merged)


@per_version
def _moves(data: SiteData) -> dict[tuple[bool, str], list[Move]]:
    """Return the records of URLs that a named server once had, indexed both by name and by URL.

    The key is (True, name) or (False, URL).
    """
    moves: dict[tuple[bool, str], list[Move]] = {}
    for move in (Move(**row) for row in data.rows("moves")):
        if move.url in data.endpoints and move.listing in data.listings:
            moves.setdefault((True, move.listing), []).append(move)
            moves.setdefault((False, move.url), []).append(move)
    return moves
