"""The dispatcher's metrics, and those that it passes on for workers which Prometheus cannot reach."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from operator import attrgetter

from prometheus_client import Counter, Gauge, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families
from redis import RedisError

from muster_core.broker.client import Broker, RegionLoad

LEADING = Gauge("muster_dispatcher_leading", "1 on the dispatcher that holds the lease.")
ROUNDS = Counter("muster_rounds_planned", "Rounds planned.")
PLANNED = Gauge("muster_planned_checks", "First checks planned in the current round.")
DEFERRED = Gauge("muster_deferred_endpoints", "Due endpoints that their host or address had no room for.")
THROTTLED = Gauge("muster_throttled_hosts", "Hosts that are visited more slowly after a 429.")
LOST = Counter("muster_lost_batches", "Batches that a worker took and did not report.")

_LOADS: list[tuple[str, str, Callable[[RegionLoad], float]]] = [
    ("muster_workers", "Live workers that take batches.", attrgetter("workers")),
    (
        "muster_refusing_workers",
        "Live workers that refuse the schema or the job format.",
        lambda load: len(load.refusals),
    ),
    ("muster_worker_processes", "Batches that the workers can run at once.", attrgetter("processes")),
    ("muster_busy_processes", "Batches that they are running.", attrgetter("busy")),
    ("muster_queued_batches", "Batches waiting for a worker.", attrgetter("queued")),
    ("muster_oldest_batch_age_seconds", "How long the oldest of them has waited.", attrgetter("waited")),
]


class RegionLoads:
    """Read from Redis at each scrape. Only the leader gives them, so that nothing is counted twice."""

    def __init__(
        self,
        broker: Broker,
        silence: float,
        leading: Callable[[], bool],
        expected: Callable[[], Collection[str]],
    ) -> None:
        self._broker = broker
        self._silence = silence
        self._leading = leading
        self._expected = expected

    def collect(self) -> Iterator[Metric]:
        with suppress(RedisError):
            loads = self._broker.loads(self._expected(), self._silence) if self._leading() else []
            for name, meaning, value_of in _LOADS:
                family = GaugeMetricFamily(name, meaning, labels=["region"])
                for load in loads:
                    family.add_metric([load.region], value_of(load))
                yield family


class WorkerRelay:
    """The metrics that live workers share through Redis, each with its `region` and `worker`."""

    def __init__(self, broker: Broker, silence: float, leading: Callable[[], bool]) -> None:
        self._broker = broker
        self._silence = silence
        self._leading = leading

    def collect(self) -> list[Metric]:
        families: dict[str, Metric] = {}
        with suppress(RedisError):
            for worker in self._broker.workers(self._silence) if self._leading() else []:
                origin = {"region": worker.region, "worker": worker.name}
                for family in text_string_to_metric_families(self._broker.shared_metrics(worker.name)):
                    merged = families.setdefault(
                        family.name, Metric(family.name, family.documentation, family.type)
                    )
                    merged.samples += [
                        sample._replace(labels=sample.labels | origin) for sample in family.samples
                    ]
        return list(families.values())
