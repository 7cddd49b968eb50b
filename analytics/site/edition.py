"""What the site knows of every endpoint, held in memory until the store has something newer.

Each request asks the store whether it has. So an opt-out takes effect at once, and a store that is away is
never papered over with old answers.
"""

import threading
from collections import defaultdict
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import Any

import msgspec

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row
from analytics.privacy.withholding import public_census, text_filter
from analytics.simulated import is_simulated
from analytics.site.tallies import Tallies, Tally
from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.records.check import FAILING, PASSING, Outcome
from muster_core.records.plan import SLOW_TIER_ROUNDS
from muster_core.store.client import Store, sql

# The next check can come late in the next round, and is analysed when that closes.
_FRESH_ROUNDS = 3
_SLOW_FRESH_ROUNDS = _FRESH_ROUNDS + SLOW_TIER_ROUNDS - 1
_GRACE = timedelta(minutes=1)
_BEST_FIRST = ("up", "gated", "unmeasured", "degraded", "down")


class EndpointStatus(msgspec.Struct, gc=False):
    """`state`, `reason` and `checked_at` are those of the latest counted, measured check."""

    url: str
    provider: str
    slow: bool
    state: Outcome
    reason: str
    checked_at: datetime | None
    outage_since: datetime | None
    uptime: float | None
    band: str | None
    provisional: bool
    planned: int
    passed: int
    failed: int
    first_try_uptime: float | None
    coverage: float
    days_observed: int

    @property
    def available(self) -> bool | None:
        return True if self.state in PASSING else False if self.state in FAILING else None


class Edition:
    """`builds` has (day, build, whether it has rounds) for the latest days, the latest first."""

    def __init__(self, store: Store, builds: list[tuple[date, int, bool]], known: dict[int, Tallies]) -> None:
        self.store = store
        self.day = builds[0][0] if builds else None
        window = [entry for entry in builds if (builds[0][0] - entry[0]).days < WINDOW_DAYS]
        measured = [build for _, build, with_rounds in window if with_rounds] or [0]
        self._builds = {
            "builds": [build for _, build, _ in window] or [0],
            "latest": window[0][1] if window else 0,
            "measured": measured[0],
            "two_days": measured[:2],
        }
        self._days = {build: day for day, build, _ in window}
        self.tallies = {build: known.get(build) or Tallies(store, build) for build in self._days}
        self.simulated = is_simulated(store)
        self.last_round: Row | None = next(iter(self.rows("last_round")), None)
        self.window = self.rows("window")[0]
        self.discounted = set(self.window["discounted_rounds"])
        self.public = text_filter(store)
        self.endpoints = {
            row[0]: EndpointStatus(*row)
            for row in store.stream(sql("analytics.site", "endpoints"), **self._builds)
        }
        self.listings: dict[str, list[EndpointStatus]] = defaultdict(list)
        self.names: dict[str, list[str]] = defaultdict(list)
        for name, url in store.stream(sql("analytics.site", "listings")):
            if url in self.endpoints:
                self.listings[name].append(self.endpoints[url])
                self.names[url].append(name)

    def rows(self, query: str, **parameters: Any) -> list[Row]:
        """Run one of the site's queries on this edition's builds."""
        return self.store.rows(sql("analytics.site", query), **self._builds | parameters)

    def history(self, url: str) -> list[tuple[date, int, Tally]]:
        """Each day with its build and the endpoint's counts, the latest first."""
        return [(day, build, self.tallies[build].of(url)) for build, day in self._days.items()]

    def outages(self, urls: list[str]) -> list[Row]:
        """An outage has a row on each day that it touches, and the last of them says all."""
        builds = set()
        for url in urls:
            seen = {0}
            for _, build, tally in self.history(url):
                if tally.outages > 1 or tally.outage_start not in seen:
                    builds.add(build)
                seen.add(tally.outage_start)
        return self.rows("outages", urls=urls, builds=list(builds)) if builds else []

    def census(self, day: date) -> list[Row]:
        return public_census(self.store, day)

    def find(self, id: str, now: datetime) -> list[EndpointStatus]:
        """The endpoint with that URL, or else the endpoints of the listing with that name, the best first."""
        with suppress(BadUrl):
            if endpoint := self.endpoints.get(normalise(id)):
                return [endpoint]
        return sorted(
            self.listings.get(id, []),
            key=lambda each: (self.is_stale(each, now), _BEST_FIRST.index(each.state), -(each.uptime or 0)),
        )

    def search(self, text: str) -> list[EndpointStatus]:
        """The endpoints that have every word in their URL, provider or listings."""
        found = self._searchable
        for word in set(text.casefold().split()):
            found = [entry for entry in found if word in entry[0]]
        return [endpoint for _, endpoint in found]

    def is_stale(self, endpoint: EndpointStatus, now: datetime) -> bool:
        return self._older(endpoint.checked_at, _SLOW_FRESH_ROUNDS if endpoint.slow else _FRESH_ROUNDS, now)

    def is_behind(self, now: datetime) -> bool:
        """Whether the fleet or its analysis has stopped."""
        return self._older(self.last_round["round"] if self.last_round else None, _FRESH_ROUNDS, now)

    def _older(self, moment: datetime | None, rounds: int, now: datetime) -> bool:
        if not (moment and self.last_round):
            return True
        return now - moment > timedelta(seconds=rounds * self.last_round["round_seconds"]) + _GRACE

    @cached_property
    def _searchable(self) -> list[tuple[str, EndpointStatus]]:
        return [
            (" ".join([url, endpoint.provider, *self.names.get(url, [])]).casefold(), endpoint)
            for url, endpoint in self.endpoints.items()
        ]


class Editions:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._version: Row | None = None
        self.last: Edition | None = None

    def current(self) -> Edition:
        with self._store.client() as client:
            # For an operator who has given the site a user that may write.
            if client.server_settings["readonly"].value == "0":
                client.set_client_setting("readonly", 2)
        version = self._store.rows(sql("analytics.site", "edition"), days=WINDOW_DAYS)[0]
        with self._lock:
            if not self.last or version != self._version:
                known = self.last.tallies if self.last else {}
                self.last, self._version = Edition(self._store, version["builds"], known), version
            return self.last
