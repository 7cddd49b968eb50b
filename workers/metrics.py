"""A worker's metrics, summed over its processes. Import this only once PROMETHEUS_MULTIPROC_DIR is set."""

from collections import Counter as Tally
from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Gauge
from prometheus_client.multiprocess import MultiProcessCollector

from muster_core.check import Check

CHECKS = Counter("muster_checks", "Checks made.", ["region", "outcome", "reason"])
SPOOL = Gauge(
    "muster_spool_bytes", "Rows waiting on disk for ClickHouse.", multiprocess_mode="livemostrecent"
)


def registry() -> CollectorRegistry:
    summed = CollectorRegistry()
    MultiProcessCollector(summed)  # type: ignore[no-untyped-call]
    return summed


def count(checks: Sequence[Check]) -> None:
    for labels, number in Tally((check.region, check.outcome, check.reason) for check in checks).items():
        CHECKS.labels(*labels).inc(number)
