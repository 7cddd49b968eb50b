"""A worker's metrics, summed over its processes. Import this only once PROMETHEUS_MULTIPROC_DIR is set."""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.multiprocess import MultiProcessCollector

from muster_core.records.check import Check

_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20)

CHECKS = Counter("muster_checks", "Checks made.", ["region", "outcome", "reason"])
PHASES = Histogram(
    "muster_check_phase_seconds",
    "The time that checks spent in each phase.",
    ["region", "phase"],
    buckets=_BUCKETS,
)
REFUSED = Counter("muster_refused_batches", "Batches in a job format that this release does not know.")

_PHASES = ("dns", "connect", "tls", "first_byte", "total")


def registry() -> CollectorRegistry:
    summed = CollectorRegistry()
    MultiProcessCollector(summed)  # type: ignore[no-untyped-call]
    return summed


def count(region: str, checks: Sequence[Check]) -> None:
    for check in checks:
        CHECKS.labels(region, check.outcome, check.reason).inc()
    for phase in _PHASES:
        histogram = PHASES.labels(region, phase)
        for check in checks:
            if (ms := getattr(check, f"{phase}_ms")) is not None:
                histogram.observe(ms / 1000)
