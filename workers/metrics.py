"""A worker's metrics, summed over its processes. Import this only once PROMETHEUS_MULTIPROC_DIR is set."""

from bisect import bisect_left
from collections import Counter as Tally
from collections.abc import Sequence
from operator import attrgetter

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
    for labels, number in Tally((check.outcome, check.reason) for check in checks).items():
        CHECKS.labels(region, *labels).inc(number)
    for phase in _PHASES:
        histogram = PHASES.labels(region, phase)
        times = [ms / 1000 for ms in map(attrgetter(f"{phase}_ms"), checks) if ms is not None]
        # `observe` takes one value, and writes to the shared file twice for it.
        histogram._sum.inc(sum(times))
        for bucket, number in Tally(bisect_left(_BUCKETS, seconds) for seconds in times).items():
            histogram._buckets[bucket].inc(number)
