"""Searches, filters and ranks the servers. The search page, the API and the MCP tool all call `search`."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import msgspec

from analytics import simulated
from analytics.site.cache import FEW_ENDPOINTS, EndpointStatus, SiteData, per_version
from analytics.site.directory import Group, directory
from analytics.site.fulltext import Source
from analytics.site.matching import Addresses, Matches
from analytics.site.server.cautions import failing_clients
from analytics.site.server.connection import is_on_the_web
from muster_core.catalog.masking import MASK
from muster_core.catalog.spelling import PUBLIC_SOURCES
from muster_core.records.findings.injection import SIGNS
from muster_core.records.findings.tools import APPS
from muster_core.store.client import sql

SORTS = {"best": "Best first", "uptime": "Highest uptime", "tools": "Most tools", "name": "Name"}
DECLARED_PUBLIC = {*PUBLIC_SOURCES, simulated.SOURCE}
"""The sources whose registry entries a published site may show."""

_CODES = [*SIGNS, *(app.code for app in APPS.values()), "review_incomplete", "some_clients_fail"]
_CLOUD_APPS = ("claude", "chatgpt")


class Query(NamedTuple):
    """Holds what a search asks for. The fields are named as the parameters of the page and the API."""

    q: str = ""
    works: bool = False
    no_login: bool = False
    app: str = ""
    state: str = ""
    band: str = ""
    dimension: str = ""
    value: str = ""
    sort: str = ""

    @property
    def is_filtered(self) -> bool:
        return self != Query(self.q, sort=self.sort)


class Facts(msgspec.Struct, gc=False):
    """Holds what the search knows of an endpoint besides its state.

    `description` is the publisher's text, and has not passed the privacy rule yet.
    """

    tool_hash: str = ""
    tool_count: int | None = None
    is_open: bool = False
    findings: list[str] = []
    clients_fail: bool = False
    is_on_the_web: bool = False
    description: str = ""
    deprecated: bool = False

    @property
    def has_injection(self) -> bool:
        return not SIGNS.keys().isdisjoint(self.findings)

    def suits(self, app: str) -> bool:
        """Say whether the app can connect, and all the tools were reviewed and it refuses none of them."""
        if self.clients_fail or (app in _CLOUD_APPS and not self.is_on_the_web):
            return False
        return bool(self.tool_hash) and {APPS[app].code, "review_incomplete"}.isdisjoint(self.findings)


class _Entry(NamedTuple):
    title: str
    description: str
    deprecated: bool
    needs_key: bool


class Results(NamedTuple):
    """Holds the endpoints that a search found, in order."""

    endpoints: list[EndpointStatus]
    matches: Matches
    groups: list[Group]
    filtered_out: int
    """How many more endpoints match the words, but not the filters."""
    partly: bool
    """Whether no endpoint has every word, so that these have only some."""
    names_only: bool
    """Whether descriptions and tools were not searched, because they are still being indexed."""


class Searchable:
    """Holds what every search needs of one version of the figures."""

    def __init__(self, data: SiteData) -> None:
        self.addresses = Addresses(data)
        rows = data.store.stream(sql("analytics.site", "search_facts"), codes=_CODES, **data.builds)
        seen = {}
        for url, tool_hash, tool_count, is_open, findings, clients, era, dual_era in rows:
            observed = {"findings": findings, "working_clients": clients, "era": era, "dual_era": dual_era}
            clients_fail = failing_clients(observed) != []
            on_the_web = bool(tool_hash) and is_on_the_web(url)
            seen[url] = Facts(tool_hash, tool_count, is_open, findings, clients_fail, on_the_web)
        self.facts = {url: seen.get(url) or Facts() for url in data.endpoints}
        query, public = sql("analytics.site", "descriptions"), [*DECLARED_PUBLIC]
        said = data.store.stream(query, published=data.is_published, public_sources=public)
        entries = {row[0]: _Entry(*row[1:]) for row in said}
        self.sources: dict[str, Source] = {}
        for url, endpoint in data.endpoints.items():
            facts, names = self.facts[url], data.names.get(url, [])
            if own := [entries[name] for name in names if name in entries]:
                entry = min(own, key=lambda each: (each.deprecated, not each.description))
                facts.description, facts.deprecated = entry.description, entry.deprecated
            needs_key = f"{MASK}-" in url or any(each.needs_key for each in own)
            facts.is_open &= endpoint.state != "gated" and not needs_key
            # A namespace such as `io.github.alice` says who published a server, and not what it does.
            about = [name.rpartition("/")[2] for name in names if name != url]
            about += [endpoint.provider.partition(".")[0], *(text for each in own for text in each[:2])]
            self.sources[url] = Source(tuple(about), facts.tool_hash)
        self.merit = {url: _merit(each, self.facts[url]) for url, each in data.endpoints.items()}
        self.by_merit = sorted(data.endpoints.values(), key=lambda each: -self.merit[each.url])


@per_version
def searchable(data: SiteData) -> Searchable:
    return Searchable(data)


def index_texts(data: SiteData, most: int | None = None, pause: Callable[[], None] | None = None) -> None:
    """Index the texts that are new in this version, unless more than `most` endpoints have such texts."""
    data.texts.update(searchable(data).sources, data.store, data.rule, most, pause)


def search(data: SiteData, query: Query, now: datetime) -> Results:
    """Return the endpoints that match the query's words and pass all of its filters, in its order."""
    known, grouped = searchable(data), directory(data)
    groups = grouped.groups(query.state, query.band, query.dimension, query.value)
    matches, partly, names_only = known.addresses.search(query.q), False, False
    if not query.q:
        matching = grouped.outages if query.state == "outage" and not query.sort else known.by_merit
    else:
        scores: dict[str, float] | None = {}
        if not matches.is_address:
            index_texts(data, FEW_ENDPOINTS)
            scores = data.texts.scores(query.q, data.rule)
            # The pieces of a name such as `example.com` say nothing by themselves.
            if not (scores or matches.fits) and len(query.q.split()) > 1:
                scores = data.texts.scores(query.q, data.rule, every_word=False)
                partly = bool(scores)
        names_only = scores is None
        matching = _ranked(data, matches, scores or {})
    found = grouped.within(matching, groups)
    if query.no_login:
        found = [each for each in found if known.facts[each.url].is_open]
    if query.app:
        found = [each for each in found if known.facts[each.url].suits(query.app)]
    if query.works:
        found = [each for each in found if works_now(data, each, now)]
    filtered_out = len(matching) - len(found) if query.q else 0
    return Results(_sorted(data, found, query.sort), matches, groups, filtered_out, partly, names_only)


def works_now(data: SiteData, endpoint: EndpointStatus, now: datetime) -> bool:
    return endpoint.works and not endpoint.maintenance_until and not data.is_stale(endpoint, now)


def _merit(endpoint: EndpointStatus, facts: Facts) -> float:
    """Return how far an endpoint can be relied on, from 0 to 1. Its relevance is multiplied by this."""
    if endpoint.retired_at:
        return 0.01
    # A server that passes but does not work is worth less than one that has not been measured.
    state = 1 if endpoint.works else {None: 0.5, True: 0.25, False: 0.1}[endpoint.available]
    # The lower end of the interval keeps a few lucky checks from beating a long record.
    uptime = endpoint.uptime_low if endpoint.uptime_low is not None else endpoint.uptime or 0
    doubts = facts.has_injection + facts.deprecated
    return float(state * (0.4 + 0.6 * uptime**2) * 0.4**doubts)


def _ranked(data: SiteData, matches: Matches, scores: dict[str, float]) -> list[EndpointStatus]:
    """Order the matches by relevance times merit, after those whose own name or address was typed."""
    merit, best = searchable(data).merit, max(scores.values(), default=1)
    # The index may be a version ahead or behind, so only this version says which endpoints may be shown.
    relevance = {url: score / best for url, score in scores.items() if url in merit}
    for url, fit in matches.fits.items():
        # Among servers whose words fit about as well, the closer name comes first.
        relevance[url] = max(relevance.get(url, 0), fit) + fit / 3
    order = sorted(relevance, key=lambda url: -relevance[url] * merit[url])
    exact = sorted(matches.exact, key=lambda url: (-matches.fits[url], -merit[url]))
    return [data.endpoints[url] for url in dict.fromkeys(exact + order)]


def _sorted(data: SiteData, found: list[EndpointStatus], sort: str) -> list[EndpointStatus]:
    """Sort the endpoints as asked. Equal ones stay in their order, which has the best first."""
    facts = searchable(data).facts
    keys: dict[str, Any] = {
        "uptime": lambda each: 1 if each.uptime is None or each.retired_at else -each.uptime,
        "tools": lambda each: -(facts[each.url].tool_count or 0),
        "name": lambda each: (data.names.get(each.url) or [each.url])[0].casefold(),
    }
    return sorted(found, key=keys[sort]) if sort in keys else found
