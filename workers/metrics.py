"""Declares a worker's metrics, which are summed over its processes.

Import this module only after PROMETHEUS_MULTIPROC_DIR is set, or each process keeps its counts to itself.
"""

from collections.abc import Sequence

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.multiprocess import MultiProcessCollector

from muster_core.records.check import Check

_BUCKETS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20)

CHECKS = Counter(
    "muster_checks", "The number of checks made, including retries.", ["region", "outcome", "reason"]
)
PHASES = Histogram(
    "muster_check_phase_seconds",
    "The time that checks spent in each phase. The phases are dns, connect, tls, first_byte and total.",
    ["region", "phase"],
    buckets=_BUCKETS,
)
LAG = Histogram(
    "muster_loop_lag_seconds",
    "How long the worker's own load delayed its checks. Each batch adds the median of its passing checks.",
    ["region"],
    buckets=_BUCKETS,
)
REFUSED = Counter(
    "muster_refused_batches",
    "The number of batches that the worker refused because it does not know their job format.",
)

_PHASES = ("dns", "connect", "tls", "first_byte", "total")


def registry() -> CollectorRegistry:
    """Return a registry that sums the metrics of all the worker's processes."""
    summed = CollectorRegistry()
    MultiProcessCollector(summed)  # type: ignore[no-untyped-call]
    return summed


def count(region: str, checks: Sequence[Check], lag: float = 0) -> None:
    """Add the outcomes and timings of finished checks to the metrics, and the lag of their batch."""
    LAG.labels(region).observe(lag)
    for check in checks:
        CHECKS.labels(region, check.outcome, check.reason).inc()
    for phase in _PHASES:
        histogram = PHASES.labels(region, phase)
        for check in checks:
            if check.total_ms is not None and (ms := getattr(check, f"{phase}_ms")) is not None:
                histogram.observe(ms / 1000)
