"""A few series for each watched listing. They are read when the store has news, and aged each time."""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from analytics.freshness import is_stale, last_analysed
from analytics.watching.choosing import CHOSEN, read_choices, unmatched
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now

Row = dict[str, Any]

# Each series with its meaning, and its value for a row of listings.sql. None leaves it out.
_SERIES: dict[str, tuple[str, Callable[[Row], float | None]]] = {
    "muster_endpoint_up": (
        "1 if its last round passed, 0 if it failed. Absent while unmeasured or stale.",
        lambda row: row["passed"] if row["current"] else None,
    ),
    "muster_endpoint_failed_rounds": (
        "Rounds that have failed since the last pass. Two are an outage.",
        lambda row: row["failed_rounds"] if row["fresh"] else None,
    ),
    "muster_endpoint_stale": ("1 if it has gone too long without a verdict.", lambda row: row["stale"]),
    "muster_endpoint_uptime_ratio": ("Its uptime over up to 30 days.", lambda row: row["uptime"]),
    "muster_endpoint_latency_seconds": (
        "The time of the whole check that passed in its last round.",
        lambda row: row["latency"] if row["current"] else None,
    ),
    "muster_endpoint_certificate_expiry_timestamp_seconds": (
        "When its certificate expires.",
        lambda row: row["certificate_expires_at"] if row["fresh"] else None,
    ),
    "muster_endpoint_tools_changed_timestamp_seconds": (
        "When the last round closed that found its tools changed in more than digits.",
        lambda row: row["tools_changed_at"],
    ),
}
_COUNT = f"SELECT uniqExact(name, url) FROM ({CHOSEN}) WHERE live"

log = logging.getLogger(__name__)


class WatchedServers:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._version: int | None = None
        self._rows: list[Row] = []
        self._series = 0
        self._unmatched: list[str] = []
        self._round_seconds = settings.round_seconds
        self._latest: list[Metric] = []

    def collect(self) -> list[Metric]:
        return self._latest

    def refresh(self, now: datetime | None = None) -> None:
        """Over the limit no server has a series, since a part of them would pass for all."""
        if not self._settings.watch:
            # With nothing to watch, a store that is away must not raise WatchStopped.
            self._latest = list(self._totals())
            return
        try:
            self._read()
            self._latest = [*self._totals(), *self._families(now or trusted_now(self._store))]
        except Exception:
            self._latest = []
            raise
        if self._series > self._settings.watch_limit:
            raise BadInput(
                f"MUSTER_WATCH takes {self._series:,} series, and MUSTER_WATCH_LIMIT allows "
                f"{self._settings.watch_limit:,}. No server has metrics or alerts until you watch fewer "
                "or raise the limit."
            )

    def _read(self) -> None:
        store = self._store
        version = store.value(sql(__package__, "version", of_the_site=sql("analytics.site", "version")))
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
        if last := last_analysed(store):
            _, self._round_seconds = last
        self._version = version

    def _totals(self) -> Iterator[Metric]:
        for name, meaning, count in (
            ("muster_watch_series", "The series that MUSTER_WATCH can take.", self._series),
            ("muster_watch_limit", "The most that it may take.", self._settings.watch_limit),
            ("muster_watch_unmatched_entries", "Its entries that match nothing.", len(self._unmatched)),
        ):
            yield GaugeMetricFamily(name, meaning, count)

    def _families(self, now: datetime) -> Iterator[Metric]:
        rows = [(_labels(row), row | self._age(row, now)) for row in self._rows]
        for name, (meaning, value_of) in _SERIES.items():
            family = Metric(name, meaning, "gauge")
            for labels, row in rows:
                if (value := value_of(row)) is not None:
                    family.add_sample(name, labels, float(value))
            yield family

    def _age(self, row: Row, now: datetime) -> Row:
        """A listing that has only just been added is not fresh, but neither is it stale."""
        fresh, new = (
            not is_stale(row[moment], self._round_seconds, now, slow=row["slow"])
            for moment in ("measured_at", "added_at")
        )
        current = fresh and row["measured_at"] > row["unmeasured_at"]
        return {"fresh": fresh, "current": current, "stale": not (fresh or new)}


def _labels(row: Row) -> dict[str, str]:
    """Where sources give one name two values, the first in the alphabet wins."""
    return dict(sorted(row["labels"], reverse=True)) | {"listing": row["listing"], "url": row["url"]}
