"""The figures as metrics. They are read in the background, so that a busy store cannot fail a scrape."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from prometheus_client import REGISTRY, Metric
from prometheus_client.core import GaugeMetricFamily

from analytics.watching.metrics import WatchedServers
from muster_core.errors import MusterError
from muster_core.runtime.metrics import serving_metrics
from muster_core.runtime.repeating import repeat_in_background
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.store.schema import require_current

_STORE_SECONDS = 30
_READ_SECONDS = 10

_BANDS = "SELECT * FROM uptime_bands WHERE day = (SELECT max(day) FROM analysed_days)"
_SYNCS = """
SELECT toString(kind) AS kind, min(ifNull(toUnixTimestamp(synced_at), 0)) AS at FROM sources GROUP BY kind
"""

_OF_THE_LAST_ROUND = (
    ("muster_round_planned_checks", "First checks planned in the last analysed round.", "planned"),
    ("muster_round_coverage_ratio", "The share of them that passed or failed.", "coverage"),
    ("muster_round_discounted", "1 if the last analysed round is discounted.", "discounted"),
    ("muster_round_unwitnessed_checks", "Its checks that met silence without a witness.", "unwitnessed"),
    ("muster_discounted_rounds", "Rounds discounted in the 24 hours up to it.", "discounts"),
)


def last_round(store: Store) -> list[dict[str, Any]]:
    rows = store.rows(sql(__package__, "last_round"))
    return [row | {"coverage": row["measured"] / row["planned"]} for row in rows]


@contextmanager
def serving_figures(settings: Settings, store_url: str, stop: threading.Event) -> Iterator[None]:
    with Store(store_url, timeout=_STORE_SECONDS) as store:
        seconds = max(1, min(settings.round_seconds / 4, _READ_SECONDS))
        # Apart, so that trouble with the watched servers leaves the fleet's own metrics standing.
        figures, watched = _Figures(store), WatchedServers(store, settings)
        REGISTRY.register(figures)
        REGISTRY.register(watched)
        repeat_in_background("Reading the figures for metrics", figures.refresh, seconds, stop)
        repeat_in_background("Watching servers", watched.refresh, seconds, stop)
        with serving_metrics(settings, "analytics", lambda: require_current(store)):
            yield


class _Figures:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._latest: list[Metric] = []

    def collect(self) -> list[Metric]:
        return self._latest

    def refresh(self) -> None:
        try:
            self._latest = list(_read(self._store))
        except MusterError:
            self._latest = []
            raise


def _read(store: Store) -> Iterator[Metric]:
    regions = last_round(store)
    for name, meaning, column in _OF_THE_LAST_ROUND:
        yield _gauge(name, meaning, regions, ["region"], column)
    bands = store.rows(_BANDS)
    yield _gauge("muster_band_endpoints", "Endpoints in an uptime band.", bands, ["band"], "endpoints")
    yield _gauge("muster_band_ratio", "Their share of those with a band.", bands, ["band"], "share")
    yield _gauge("muster_band_window_days", "Days of the 30 that had rounds.", bands[:1], [], "window_days")
    shares = store.rows(sql(__package__, "headline_shares"))
    yield _gauge(
        "muster_census_ratio", "A share of endpoints.", shares, ["dimension", "value"], "endpoint_share"
    )
    syncs = store.rows(_SYNCS)
    yield _gauge("muster_sync_timestamp_seconds", "The oldest last sync of a source.", syncs, ["kind"], "at")


def _gauge(name: str, meaning: str, rows: list[dict[str, Any]], labels: Sequence[str], column: str) -> Metric:
    family = GaugeMetricFamily(name, meaning, labels=labels)
    for row in rows:
        if row[column] is not None:
            family.add_metric([row[label] for label in labels], float(row[column]))
    return family
