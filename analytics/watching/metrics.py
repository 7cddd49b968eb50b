"""Serves metrics for each server that MUSTER_WATCH names.

The servers' rows are read again only when the store has changed. Every refresh works out afresh whether a row
is stale, because that depends on the time.
"""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from typing import Any

from prometheus_client import Metric

from analytics.build.days import WINDOW_DAYS
from analytics.freshness import Freshness, last_analysed
from analytics.maintenance.uptime import own_uptimes_30d
from analytics.maintenance.windows import Window, read_windows
from muster_core.catalog.choosing import CHOSEN, read_choices, unmatched
from muster_core.errors import BadInput
from muster_core.runtime.metrics import ReadGauge
from muster_core.runtime.settings import Settings
from muster_core.store.changes import OnChange
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now

Row = dict[str, Any]

# Each gauge, with a function that takes its value from a row of listings.sql. None means no sample.
_SERIES: list[tuple[ReadGauge, Callable[[Row], float | None]]] = [
    (
        ReadGauge(
            "muster_endpoint_up",
            "This is 1 if the endpoint passed its last round, and 0 if it failed. It is absent while "
            "the endpoint is unmeasured or stale.",
            ["listing", "url"],
        ),
        lambda row: row["passed"] if row["current"] else None,
    ),
    (
        ReadGauge(
            "muster_endpoint_failed_rounds",
            "The number of rounds that the endpoint has failed since it last passed. Two make an "
            "outage. An unmeasured round leaves the number unchanged, and it is absent while the "
            "endpoint is stale. It is 0 from the start of a maintenance window until a round after it fails.",
            ["listing", "url"],
        ),
        lambda row: row["failed_rounds"] if row["fresh"] else None,
    ),
    (
        ReadGauge(
            "muster_endpoint_stale",
            "This is 1 if the endpoint has neither passed nor failed for three rounds, or for eight "
            "rounds in the slow tier, outside maintenance. Every watched listing has this metric.",
            ["listing", "url"],
        ),
        lambda row: row["stale"],
    ),
    (
        ReadGauge(
            "muster_endpoint_uptime_ratio",
            "The endpoint's uptime over up to 30 days, with maintenance counted.",
            ["listing", "url"],
        ),
        lambda row: row["uptime"],
    ),
    (
        ReadGauge(
            "muster_endpoint_latency_seconds",
            "How long the last round's whole check took. It is absent unless the endpoint passed that round.",
            ["listing", "url"],
        ),
        lambda row: row["latency"] if row["current"] else None,
    ),
    (
        ReadGauge(
            "muster_endpoint_certificate_expiry_timestamp_seconds",
            "When the endpoint's certificate expires. It is absent while the endpoint is stale.",
            ["listing", "url"],
        ),
        lambda row: row["certificate_expires_at"] if row["fresh"] else None,
    ),
    (
        ReadGauge(
            "muster_endpoint_tools_changed_timestamp_seconds",
            "When a round last found that the endpoint's tools had changed, if that was within 30 "
            "days. Changes that touch only digits are ignored.",
            ["listing", "url"],
        ),
        lambda row: row["tools_changed_at"],
    ),
]
# Few endpoints have these series at any time, so MUSTER_WATCH_LIMIT keeps no room for them.
_OCCASIONAL: list[tuple[ReadGauge, Callable[[Row], float | None]]] = [
    (
        ReadGauge(
            "muster_endpoint_login_failing_clients",
            "The number of official clients, out of four, whose users cannot log in to the endpoint. It is "
            "present only while the login is broken and the endpoint is not stale.",
            ["listing", "url"],
        ),
        lambda row: len(row["login_failing_clients"]) or None if row["fresh"] else None,
    ),
    (
        ReadGauge(
            "muster_endpoint_maintenance",
            "This is 1 during a maintenance window, and 0 after it. It is present only if the endpoint "
            "has had a window within 30 days.",
            ["listing", "url"],
        ),
        lambda row: row.get("maintenance"),
    ),
    (
        ReadGauge(
            "muster_endpoint_owner_uptime_ratio",
            "The endpoint's uptime over up to 30 days, with maintenance left out. It is present only if the "
            "endpoint has had a window in that time.",
            ["listing", "url"],
        ),
        lambda row: row.get("own_uptime"),
    ),
]
_NEEDED = ReadGauge(
    "muster_watch_series", "The number of series that the servers in MUSTER_WATCH can add to the metrics."
)
_LIMIT = ReadGauge("muster_watch_limit", "The number of series that MUSTER_WATCH_LIMIT allows.")
_UNMATCHED = ReadGauge(
    "muster_watch_unmatched_entries",
    "The number of entries in MUSTER_WATCH that match no endpoint that Muster checks.",
)
_COUNT = f"SELECT uniqExact(name, url) FROM ({CHOSEN}) WHERE live"
_READ_ANYWAY_SECONDS = 300

log = logging.getLogger(__name__)


class WatchedServers:
    """Collects the watched servers' metrics for Prometheus. Call `refresh` regularly to update them."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._changes = OnChange(store, _READ_ANYWAY_SECONDS)
        self._version: int | None = None
        self._starts: list[datetime] = []
        self._rows: list[Row] = []
        self._windows: dict[str, Window] = {}
        """Each endpoint's latest maintenance window that has begun."""
        self._own_uptimes: dict[str, float | None] = {}
        self._series = 0
        self._unmatched: list[str] = []
        self._freshness: Freshness
        self._latest: list[Metric] = []

    def collect(self) -> list[Metric]:
        return self._latest

    def refresh(self, now: datetime | None = None) -> None:
        """Bring the metrics up to date with the store and the clock.

        If the servers need more series than MUSTER_WATCH_LIMIT allows, this raises an error and no server
        gets any. Metrics for only some servers would look as if all of them were being watched.
        """
        if not self._settings.watch:
            # With nothing to watch, a store that is away must not raise WatchStopped.
            self._latest = list(self._totals())
            return
        try:
            now = now or trusted_now(self._store)
            self._changes.run(lambda: self._read(now), sum(start <= now for start in self._starts))
            self._latest = [*self._totals(), *self._families(now)]
        except Exception:
            self._latest = []
            raise
        if self._series > self._settings.watch_limit:
            raise BadInput(
                f"MUSTER_WATCH takes {self._series:,} series, and MUSTER_WATCH_LIMIT allows "
                f"{self._settings.watch_limit:,}. No server has metrics or alerts until you watch fewer "
                "or raise the limit."
            )

    def _read(self, now: datetime) -> None:
        store = self._store
        version = store.value(
            sql(
                __package__,
                "version",
                of_the_site=sql("analytics.site", "version", latest_preview="SELECT 0"),
            ),
            now=now,
        )
        if version == self._version:
            return
        choices = read_choices(store, self._settings.watch)
        missing = unmatched(store, choices)
        for choice in sorted({*missing} - {*self._unmatched}):
            log.error("MUSTER_WATCH has %r, which stands for no endpoint that is checked.", choice)
        self._unmatched = missing
        self._series = len(_SERIES) * store.value(_COUNT, choices=choices)
        fits = self._series <= self._settings.watch_limit
        self._rows = store.rows(sql(__package__, "listings", chosen=CHOSEN), choices=choices) if fits else []
        last = last_analysed(store)
        self._freshness = Freshness(store, last["round_seconds"] if last else self._settings.round_seconds)
        recent = read_windows(store, now - timedelta(WINDOW_DAYS)).values()
        self._starts = [one.starts_at for windows in recent for one in windows]
        self._windows = {one.url: one for windows in recent for one in windows if one.starts_at <= now}
        day = store.value("SELECT max(day) FROM analysed_days")
        self._own_uptimes = own_uptimes_30d(store, day) if self._windows and last else {}
        self._version = version

    def _totals(self) -> Iterator[Metric]:
        yield _NEEDED.family(self._series)
        yield _LIMIT.family(self._settings.watch_limit)
        yield _UNMATCHED.family(len(self._unmatched))

    def _families(self, now: datetime) -> Iterator[Metric]:
        rows = [(_labels(row), row | self._age(row, now) | self._maintenance(row, now)) for row in self._rows]
        for gauge, value_of in [*_SERIES, *_OCCASIONAL]:
            family = gauge.family()
            for labels, row in rows:
                if (value := value_of(row)) is not None:
                    family.add_sample(gauge.name, labels, float(value))
            yield family

    def _age(self, row: Row, now: datetime) -> Row:
        """Return three flags that say how recently a watched server was measured.

        The server is `fresh` if it was measured recently, and `current` if in addition Muster has not failed
        to measure it since. It is `stale` if it is not fresh, unless it has only just been added.
        """
        fresh, new = (
            not self._freshness.is_stale(row["url"], row[moment], now, slow=row["slow"])
            for moment in ("measured_at", "added_at")
        )
        current = fresh and row["measured_at"] > row["unmeasured_at"]
        return {"fresh": fresh, "current": current, "stale": not (fresh or new)}

    def _maintenance(self, row: Row, now: datetime) -> Row:
        """Return the values that a server's latest maintenance window adds to its row, or changes in it.

        The figures lag behind the checks, so they can show a server as failing or unmeasured after a window
        although it came back in time. Only rounds after the window may therefore raise an alert.
        """
        if not (window := self._windows.get(row["url"])):
            return {}
        changes = {"maintenance": window.covers(now), "own_uptime": self._own_uptimes.get(row["url"])}
        if row["measured_at"] < window.ends_at:
            changes["failed_rounds"] = 0
        if not self._freshness.is_stale(row["url"], window.ends_at, now, slow=row["slow"]):
            changes["stale"] = False
        if window.covers(now) and (row["tools_changed_at"] or 0) >= window.starts_at.timestamp():
            # The alert lasts an hour from when Prometheus first sees the change, so it would be lost.
            changes["tools_changed_at"] = None
        return changes


def _labels(row: Row) -> dict[str, str]:
    """Return the labels of a row's series: the catalog's own labels, `listing` and `url`.

    If two sources give one label different values, the first value in the alphabet is used.
    """
    return dict(sorted(row["labels"], reverse=True)) | {"listing": row["listing"], "url": row["url"]}
