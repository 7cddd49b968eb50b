"""The dispatcher's metrics, and those that it passes on for workers which Prometheus cannot reach."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Counter, Gauge, Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.parser import text_string_to_metric_families
from redis import RedisError

from muster_core.broker.client import Broker

LEADING = Gauge("muster_dispatcher_leading", "1 on the dispatcher that holds the lease.")
ROUNDS = Counter("muster_rounds_planned", "Rounds planned.")
PLANNED = Gauge("muster_planned_checks", "First checks planned in the current round.")
DEFERRED = Gauge("muster_deferred_endpoints", "Due endpoints that their host or address had no room for.")
THROTTLED = Gauge("muster_throttled_hosts", "Hosts that are visited more slowly after a 429.")
LOST = Counter("muster_lost_batches", "Batches that a worker took and did not report.")

_LOADS = [
    ("muster_workers", "Live workers that take batches.", "workers"),
    ("muster_refusing_workers", "Live workers that refuse the schema or the job format.", "refusing"),
    ("muster_worker_processes", "The workers' processes.", "processes"),
    ("muster_busy_processes", "Those that can take no batch just now.", "busy"),
    ("muster_queued_batches", "Batches waiting for a worker.", "queued"),
    ("muster_oldest_batch_age_seconds", "How long the oldest of them has waited.", "waited"),
]


@dataclass(eq=False)
class _FromRedis:
    """Read at each scrape. Only the leader gives them, so that nothing is counted twice."""

    broker: Broker
    silence: float
    leading: Callable[[], bool]


@dataclass(eq=False)
class RegionLoads(_FromRedis):
    expected: Callable[[], Collection[str]]

    def collect(self) -> Iterator[Metric]:
        with suppress(RedisError):
            loads = self.broker.loads(self.expected(), self.silence) if self.leading() else []
            for name, meaning, field in _LOADS:
                family = GaugeMetricFamily(name, meaning, labels=["region"])
                for load in loads:
                    family.add_metric([load.region], getattr(load, field))
                yield family


class WorkerRelay(_FromRedis):
    """The metrics that live workers share through Redis, each with its `region` and `worker`."""

    def collect(self) -> list[Metric]:
        families: dict[str, Metric] = {}
        with suppress(RedisError):
            for worker in self.broker.workers(self.silence) if self.leading() else []:
                origin = {"region": worker.region, "worker": worker.name}
                for family in text_string_to_metric_families(self.broker.shared_metrics(worker.name)):
                    merged = families.setdefault(
                        family.name, Metric(family.name, family.documentation, family.type)
                    )
                    merged.samples += [
                        sample._replace(labels=sample.labels | origin) for sample in family.samples
                    ]
        return list(families.values())
