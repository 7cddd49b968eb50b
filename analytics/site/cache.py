"""Keeps the state of every endpoint in memory, until the store has something newer.

Looking one endpoint up in the catalog's views would take longer than all of a page's other queries. Each
request still asks the store whether anything has changed. So an opt-out takes effect at once, and visitors
get an error, and not old answers, while the store is unreachable.
"""

import threading
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import msgspec

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row
from analytics.freshness import Freshness, is_stale, last_analysed
from analytics.maintenance.windows import covering, read_windows
from analytics.privacy.reading import OPTED_OUT_URLS, WITHHELD_URLS, PublicStore, read_rule
from analytics.privacy.withholding import public_census
from analytics.simulated import is_simulated
from analytics.site.fulltext import TextIndex
from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.records.check import FAILING, PASSING, Outcome
from muster_core.store.client import Store, sql

FEW_ENDPOINTS = 500
"""A request may load or index this many endpoints itself. More than that are left to the background."""

_KEPT_BUILDS = """
SELECT count() FROM day_builds FINAL
WHERE build IN {builds:Array(UInt64)} OR replaces IN {builds:Array(UInt64)}
"""
_BEST_FIRST = ("up", "gated", "unmeasured", "degraded", "down")
PREVIEW_SQL = {"latest_preview": sql("analytics", "latest_preview")}
_Derived = TypeVar("_Derived")


class EndpointStatus(msgspec.Struct, gc=False):
    """Holds one endpoint's latest state and its uptime over 30 days.

    `state`, `reason` and `checked_at` come from its latest check that was measured and counted.
    """

    key: int
    """The hash of the URL. Tables use it to name the endpoint, as in the members of an outage."""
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
    uptime_low: float | None
    uptime_high: float | None
    retired_at: datetime | None
    unmeasured_reason: str
    """Why the endpoint neither passed nor failed its latest round. It is empty if it did either."""
    login_failing_clients: list[str]
    """The official clients whose users cannot log in. It is empty unless the login is known to be broken."""
    sessions_not_shared: bool
    """Whether the server's replicas do not know each other's sessions, so that clients fail at random."""
    maintenance_until: datetime | None = None
    """The end of the maintenance window that the endpoint is in, if it is in one."""

    @property
    def available(self) -> bool | None:
        """Say whether the endpoint last passed or failed, or return None if it is unmeasured or retired."""
        if self.retired_at:
            return None
        return True if self.state in PASSING else False if self.state in FAILING else None

    @property
    def works(self) -> bool:
        """Say whether the endpoint last passed, with neither a broken login nor lost sessions."""
        return bool(self.available) and not (self.login_failing_clients or self.sessions_not_shared)

    @property
    def is_new(self) -> bool:
        """Say whether the endpoint is still waiting for its first round."""
        return not (self.planned or self.checked_at or self.retired_at)


class Version(NamedTuple):
    """Holds two digests of the store: one of all that the site shows, and one that leaves out the figures."""

    whole: int
    without_figures: int


class SiteData:
    """Holds a snapshot of the servers that the site may show, with their states and names.

    `version` changes whenever the database does, or a maintenance window begins or ends.
    Rows that are read through `store` have had the names of private and opted-out servers removed, and rows
    from `unfiltered` have not.
    """

    def __init__(self, store: Store, version: Version, hidden: str, now: datetime, texts: TextIndex) -> None:
        self.version, self.hidden, self.unfiltered, self.texts = version, hidden, store, texts
        self.rule = read_rule(store, hidden)
        self.public = self.rule.public
        self.store = PublicStore(store, self.rule)
        self.derived: dict[Callable[[SiteData], object], Any] = {}
        days = store.rows(sql("analytics.site", "days"), limit=WINDOW_DAYS)
        self.day: date | None = days[0]["day"] if days else None
        window = [row for row in days if (self.day - row["day"]).days < WINDOW_DAYS]
        builds = [row["build"] for row in window] or [0]
        measured = [row["build"] for row in window if row["rounds"]] or [0]
        self.builds = {
            "builds": builds,
            "latest": builds[0],
            "measured": measured[0],
            "two_days": measured[:2],
        }
        self.simulated = is_simulated(store)
        self.last_round = last_analysed(store)
        self._freshness = Freshness(store, self.last_round["round_seconds"]) if self.last_round else None
        self.window = self.rows("window")[0]
        self.endpoints = self._endpoints()
        if self.last_round:
            self._take_in_preview()
        self.maintenance = {url: some for url, some in read_windows(store).items() if url in self.endpoints}
        for url, windows in self.maintenance.items():
            if (current := covering(windows, now)) and not self.endpoints[url].retired_at:
                self.endpoints[url].maintenance_until = current.ends_at
        self.listings: dict[str, list[EndpointStatus]] = defaultdict(list)
        self.names: dict[str, list[str]] = defaultdict(list)
        for name, url, is_former in store.stream(sql("analytics.site", "listings")):
            if (endpoint := self.endpoints.get(url)) and (name == url or not self.rule.names_hidden(name)):
                self.listings[name].append(endpoint)
                # A former name still leads to the endpoint, so that links and badges keep working.
                if not is_former:
                    # `endpoint.url` equals `url`, but using it avoids keeping a second copy of the string.
                    self.names[endpoint.url].append(name)

    def _endpoints(self) -> dict[str, EndpointStatus]:
        """Return the endpoints that may be shown, in the order of their URLs."""
        query = sql("analytics.site", "endpoints", listed_spans=sql("analytics", "listed_spans"))
        rows = self.store.stream(query, **self.builds, hidden=self.hidden, published=self.is_published)
        # The URL of a proxy, for example, can hold a hidden endpoint's.
        return {row[1]: EndpointStatus(*row) for row in rows if not self.rule.names_hidden(row[1])}

    def _take_in_preview(self) -> None:
        """Give watched servers the states that the messages tell of, where the figures are still behind.

        A hung server keeps a round open for a minute, and the figures take in only closed rounds.
        """
        rows = self.store.stream(sql("analytics.site", "previewed", **PREVIEW_SQL))
        for url, state, reason, checked_at, outage_since in rows:
            each = self.endpoints.get(url)
            if each and not each.retired_at and (not each.checked_at or each.checked_at < checked_at):
                each.state, each.reason, each.unmeasured_reason = state, reason, ""
                each.checked_at, each.outage_since = checked_at, outage_since

    def rows(self, query: str, parts: dict[str, str] | None = None, /, **parameters: Any) -> list[Row]:
        """Run the site's SQL file that `query` names, on the same version of the figures as this snapshot."""
        return self.store.rows(
            sql("analytics.site", query, **parts or {}), **self.builds | parameters, hidden=self.hidden
        )

    @property
    def is_published(self) -> bool:
        return self.hidden == WITHHELD_URLS

    def census(self, day: date) -> list[Row]:
        if day == self.day:
            return _latest_census(self)
        return public_census(self.unfiltered, day, self.rule, self.hidden)

    def at(self, url: str) -> EndpointStatus | None:
        """Return the endpoint with that URL, however the URL is spelt, or None."""
        with suppress(BadUrl):
            return self.endpoints.get(normalise(url))
        return None

    def find(self, id: str, now: datetime) -> list[EndpointStatus]:
        """Return the endpoint with the URL `id`, or else those listed under the name `id`, best first."""
        if endpoint := self.at(id):
            return [endpoint]
        return self.best_first(self.listings.get(id, []), now)

    def best_first(self, endpoints: list[EndpointStatus], now: datetime) -> list[EndpointStatus]:
        """Sort endpoints so that listed and fresh ones come first, then better states, logins and uptime."""
        return sorted(
            endpoints,
            key=lambda each: (
                each.retired_at is not None,
                self.is_stale(each, now),
                _BEST_FIRST.index(each.state),
                len(each.login_failing_clients),
                each.sessions_not_shared,
                -(each.uptime or 0),
            ),
        )

    def is_stale(self, endpoint: EndpointStatus, now: datetime) -> bool:
        return now > self.fresh_until(endpoint)

    def fresh_until(self, endpoint: EndpointStatus) -> datetime:
        """Return the time after which the endpoint's state is too old to say what is true now."""
        if not (endpoint.checked_at and self._freshness):
            return datetime.min.replace(tzinfo=UTC)
        return self._freshness.fresh_until(endpoint.url, endpoint.checked_at, slow=endpoint.slow)

    def is_behind(self, now: datetime) -> bool:
        """Say whether the latest round is so old that the fleet or its analysis must have stopped."""
        last = self.last_round
        return not last or is_stale(last["round"], last["round_seconds"], now)


def per_version(derive: Callable[[SiteData], _Derived]) -> Callable[[SiteData], _Derived]:
    """Decorate a function of `SiteData` so that it runs once for each version of the data.

    The result is kept on the `SiteData`, so that both are freed together.
    """
    # Requests that arrive together wait for one result, instead of each working it out.
    lock = threading.Lock()

    @wraps(derive)
    def kept(data: SiteData) -> _Derived:
        derived = data.derived
        # Without this first look, a request would wait while the next version's result is worked out.
        if derive not in derived:
            with lock:
                if derive not in derived:
                    derived[derive] = derive(data)
        return cast(_Derived, derived[derive])

    return kept


@per_version
def _latest_census(data: SiteData) -> list[Row]:
    return public_census(data.unfiltered, data.day, data.rule, data.hidden) if data.day else []


class SiteCache:
    """Holds the site's in-memory snapshot of all servers, and reloads it when the database has changed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._hidden = WITHHELD_URLS
        self._texts = TextIndex()
        self._reads_ahead = False
        self._replaced: SiteData | None = None
        self.last: SiteData | None = None
        self.asked_at = 0.0
        """When `current` was last called, by `time.monotonic`."""
        self.clock: Callable[[], datetime] = lambda: datetime.now(UTC)

    def show_private(self, shown: bool) -> None:
        """Choose whether the operator's private endpoints are shown. Opted-out endpoints never are."""
        with self._lock:
            self._hidden, self.last = OPTED_OUT_URLS if shown else WITHHELD_URLS, None

    def current(self) -> SiteData:
        """Return data that matches the store as it is now, or whose figures `read_ahead` is replacing."""
        last, self.asked_at = self.last, time.monotonic()
        if last and ((version := self._version()) == last.version or self._can_wait(last, version)):
            return last
        with self._lock:
            # Ask again, or a request that waited for the lock could replace a newer version with an older
            # one.
            version = self._version()
            if not self.last or self.last.version != version:
                if self.last:
                    # Derived values refer back to their data. Breaking that cycle frees the memory at once.
                    self.last.derived = {}
                self.last = SiteData(self._store, version, self._hidden, self.clock(), self._texts)
            return self.last

    def read_ahead(self, prepare: Callable[[SiteData], object]) -> None:
        """Load what is new and call `prepare` on it. Call this every few seconds, from one thread.

        New figures for a long list take seconds to prepare, so visitors get the previous ones until then.
        """
        if self._replaced:
            # The requests that were reading it have ended by now.
            self._replaced.derived, self._replaced = {}, None
        self._reads_ahead = True
        try:
            last, version = self.last, self._version()
            if not (last and version != last.version and self._can_wait(last, version)):
                prepare(last if last and version == last.version else self.current())
                return
            prepare(data := SiteData(self._store, version, self._hidden, self.clock(), self._texts))
            with self._lock:
                if self.last is last:
                    self.last, self._replaced = data, last
        except Exception:
            self._reads_ahead = False
            raise

    def _can_wait(self, last: SiteData, version: Version) -> bool:
        """Say whether only the figures are new, and the store still has the ones that `last` reads."""
        return (
            self._reads_ahead
            and len(last.endpoints) > FEW_ENDPOINTS
            and version.without_figures == last.version.without_figures
            and self._store.value(_KEPT_BUILDS, **last.builds) == len(last.builds["builds"])
        )

    def _version(self) -> Version:
        with self._store.client() as client:
            # Make the connection read-only, in case the operator gave the site a user that may write.
            if client.server_settings["readonly"].value == "0":
                client.set_client_setting("readonly", 2)
        return Version(*self._store.value(sql("analytics.site", "version", **PREVIEW_SQL), now=self.clock()))
