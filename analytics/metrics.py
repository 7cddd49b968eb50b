"""Serves the latest figures as metrics.

The figures are read from the store in the background, so that a busy store cannot make a scrape fail.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from prometheus_client import REGISTRY, Metric

from analytics.watching.metrics import WatchedServers
from muster_core.errors import MusterError
from muster_core.runtime.metrics import ReadGauge, serving_metrics
from muster_core.runtime.repeating import repeat_in_background
from muster_core.runtime.settings import Settings
from muster_core.store.changes import OnChange
from muster_core.store.client import Store, sql
from muster_core.store.schema import require_current

_STORE_SECONDS = 30
_READ_SECONDS = 10
_READ_ANYWAY_SECONDS = 300

_BANDS = "SELECT * FROM uptime_bands WHERE day = (SELECT max(day) FROM analysed_days)"
_SYNCS = """
SELECT toString(kind) AS kind, min(ifNull(toUnixTimestamp(synced_at), 0)) AS at FROM sources GROUP BY kind
"""

# Each gauge, by the column that holds its value.
_OF_THE_LAST_ROUND = {
    "planned": ReadGauge(
        "muster_round_planned_checks",
        "The number of checks planned in the last analysed round, without retries.",
        ["region"],
    ),
    "coverage": ReadGauge(
        "muster_round_coverage_ratio",
        "The share of the last analysed round's planned checks that passed or failed.",
        ["region"],
    ),
    "discounted": ReadGauge(
        "muster_round_discounted",
        "This is 1 if the region's last analysed round is discounted, which means that it is left "
        "out of the figures.",
        ["region"],
    ),
    "false_passes": ReadGauge(
        "muster_round_false_passes",
        "This is 1 if the region's last analysed round is discounted because the region passed servers "
        "that are down.",
        ["region"],
    ),
    "unwitnessed": ReadGauge(
        "muster_round_unwitnessed_checks",
        "The number of checks in the last analysed round that got no reply while nothing showed "
        "that Muster's own network worked.",
        ["region"],
    ),
    "discounts": ReadGauge(
        "muster_discounted_rounds",
        "The number of the region's rounds that were left out of the figures in the 24 hours up "
        "to the last analysed round.",
        ["region"],
    ),
}
_OF_THE_BANDS = {
    "endpoints": ReadGauge(
        "muster_band_endpoints", "The number of endpoints in each band (range) of 30-day uptime.", ["band"]
    ),
    "share": ReadGauge(
        "muster_band_ratio",
        "The share of endpoints in each uptime band, among the endpoints that have a band.",
        ["band"],
    ),
}
_WINDOW = ReadGauge(
    "muster_band_window_days",
    "How many of the last 30 days had rounds. While this number grows, the top band shrinks "
    "even if no server changes, because more days hold more failures.",
)
_CENSUS = ReadGauge(
    "muster_census_ratio",
    "The latest share of endpoints with each outcome, each era (generation of MCP) and each "
    "of the ten commonest protocol versions.",
    ["dimension", "value"],
)
_SYNCED = ReadGauge(
    "muster_sync_timestamp_seconds",
    "When a source of servers was last read completely. Among several sources of one kind, "
    "this is the oldest such time, or 0 if a source has never been read completely.",
    ["kind"],
)


def last_round(store: Store) -> list[dict[str, Any]]:
    """Return a row for each region that describes its last analysed round."""
    rows = store.rows(sql(__package__, "last_round"))
    return [row | {"coverage": row["measured"] / row["planned"]} for row in rows]


@contextmanager
def serving_figures(settings: Settings, store_url: str, stop: threading.Event) -> Iterator[None]:
    """Serve the analytics role's metrics, and keep them fresh, for as long as the `with` block runs."""
    with Store(store_url, timeout=_STORE_SECONDS) as store:
        seconds = max(1, min(settings.round_seconds / 4, _READ_SECONDS))
        # These refresh separately, so that an error with the watched servers spares the fleet's metrics.
        figures, watched = _Figures(store), WatchedServers(store, settings)
        REGISTRY.register(figures)
        REGISTRY.register(watched)
        repeat_in_background("Reading the figures for metrics", figures.refresh, seconds, stop)
        repeat_in_background("Watching servers", watched.refresh, seconds, stop)
        with serving_metrics(settings, "analytics", lambda: require_current(store)):
            yield


class _Figures:
    """Holds the metrics that were last read from the store, and none if that read failed."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._changes = OnChange(store, _READ_ANYWAY_SECONDS)
        self._latest: list[Metric] = []
        self._failing = False

    def collect(self) -> list[Metric]:
        return [] if self._failing else self._latest

    def refresh(self) -> None:
        try:
            self._changes.run(self._read)
        except MusterError:
            self._failing = True
            raise
        self._failing = False

    def _read(self) -> None:
        self._latest = list(_read(self._store))


def _read(store: Store) -> Iterator[Metric]:
    regions = [row | {"false_passes": row["cause"] == "false_passes"} for row in last_round(store)]
    for column, gauge in _OF_THE_LAST_ROUND.items():
        yield _filled(gauge, regions, column)
    bands = store.rows(_BANDS)
    for column, gauge in _OF_THE_BANDS.items():
        yield _filled(gauge, bands, column)
    yield _filled(_WINDOW, bands[:1], "window_days")
    yield _filled(_CENSUS, store.rows(sql(__package__, "headline_shares")), "endpoint_share")
    yield _filled(_SYNCED, store.rows(_SYNCS), "at")


def _filled(gauge: ReadGauge, rows: list[dict[str, Any]], column: str) -> Metric:
    """Return the gauge with a sample for each row in which `column` is not null."""
    family = gauge.family()
    for row in rows:
        if row[column] is not None:
            family.add_metric([row[label] for label in gauge.labels], float(row[column]))
    return family
