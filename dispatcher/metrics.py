"""Declares the dispatcher's metrics, and passes on the metrics of workers that Prometheus cannot reach."""

import logging
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from prometheus_client import Counter, Gauge, Metric
from prometheus_client.parser import text_string_to_metric_families
from redis import RedisError

from muster_core.broker.client import Broker, Heartbeat
from muster_core.runtime.metrics import ReadGauge

LEADING = Gauge(
    "muster_dispatcher_leading", "This is 1 on the dispatcher that leads the fleet, and 0 on a standby."
)
ROUNDS = Counter("muster_rounds_planned", "The number of rounds that this dispatcher has planned.")
PLANNED = Gauge(
    "muster_planned_checks", "The number of checks planned in the current round, without retries."
)
DEFERRED = Gauge(
    "muster_deferred_endpoints",
    "The number of endpoints that were due but were left out of the round, because the rate "
    "limit of their host or address had no room for them.",
)
THROTTLED = Gauge(
    "muster_throttled_hosts", "The number of hosts that are checked more slowly because they answered 429."
)
LOST = Counter("muster_lost_batches", "The number of batches that a worker took and never reported on.")

# Each gauge, by the field of a region's load that holds its value.
_LOADS = {
    "workers": ReadGauge(
        "muster_workers",
        "The number of live workers that take batches. It is 0 for an expected region that has none.",
        ["region"],
    ),
    "refusing": ReadGauge(
        "muster_refusing_workers",
        "The number of live workers that refuse to work because the store's schema or the job "
        "format does not match their release.",
        ["region"],
    ),
    "processes": ReadGauge(
        "muster_worker_processes", "The number of processes in the region's workers.", ["region"]
    ),
    "busy": ReadGauge(
        "muster_busy_processes",
        "The number of worker processes that cannot take another batch at the moment.",
        ["region"],
    ),
    "queued": ReadGauge(
        "muster_queued_batches",
        "The number of batches that are waiting for a worker, in the region's normal and urgent queues.",
        ["region"],
    ),
    "waited": ReadGauge(
        "muster_oldest_batch_age_seconds",
        "How long the oldest batch in the region's queues has waited.",
        ["region"],
    ),
}

log = logging.getLogger(__name__)


@dataclass(eq=False)
class _FromRedis:
    """Collects metrics by reading Redis at each scrape.

    Only the leading dispatcher reports these metrics, so that nothing is counted twice.
    """

    broker: Broker
    silence: float
    leading: Callable[[], bool]


@dataclass(eq=False)
class RegionLoads(_FromRedis):
    """Reports each region's workers and queues."""

    expected: Callable[[], Collection[str]]

    def collect(self) -> Iterator[Metric]:
        with suppress(RedisError):
            loads = self.broker.loads(self.expected(), self.silence) if self.leading() else []
            for field, gauge in _LOADS.items():
                family = gauge.family()
                for load in loads:
                    family.add_metric([load.region], getattr(load, field))
                yield family


class WorkerRelay(_FromRedis):
    """Reports the metrics that live workers share through Redis, adding `region` and `worker` labels."""

    def collect(self) -> list[Metric]:
        families: dict[str, Metric] = {}
        with suppress(RedisError):
            for worker in self.broker.workers(self.silence) if self.leading() else []:
                origin = {"region": worker.region, "worker": worker.name}
                for family in self._families_of(worker):
                    merged = families.setdefault(
                        family.name, Metric(family.name, family.documentation, family.type)
                    )
                    merged.samples += [
                        sample._replace(labels=sample.labels | origin) for sample in family.samples
                    ]
        return list(families.values())

    def _families_of(self, worker: Heartbeat) -> list[Metric]:
        try:
            return [*text_string_to_metric_families(self.broker.shared_metrics(worker))]
        except (ValueError, IndexError):
            log.warning("Skipped the malformed metrics of worker %r.", worker.name)
            return []
