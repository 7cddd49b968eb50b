"""What `status` and `regions` know of the fleet, from Redis and the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from dispatcher.regions import expected_regions, troubled_regions
from muster.local.shared_server import is_running
from muster.services import open_broker
from muster_core.broker import Broker
from muster_core.settings import Settings
from muster_core.store import Store

_SILENCE_SECONDS = 10


class RegionHealth(NamedTuple):
    region: str
    workers: int
    processes: int
    busy: int
    queued: int
    spool_bytes: int
    troubled: bool

    @property
    def state(self) -> str:
        if not self.workers:
            return "no workers"
        if self.troubled:
            return "its last two rounds were discounted or unmeasured"
        if self.queued > self.processes:
            return "falling behind: add workers"
        return "ok"


@contextmanager
def running_broker(settings: Settings) -> Iterator[Broker | None]:
    """None where the fleet is this home's own and is not running."""
    if not settings.redis_url and not is_running(settings.home / "redis"):
        yield None
        return
    with open_broker(settings) as broker:
        yield broker


def survey_regions(store: Store, broker: Broker | None) -> list[RegionHealth]:
    alive = broker.workers(_SILENCE_SECONDS) if broker else []
    troubled = troubled_regions(store)
    regions = []
    for region in sorted(expected_regions(store) | {worker.region for worker in alive}):
        workers = [worker for worker in alive if worker.region == region]
        regions.append(
            RegionHealth(
                region,
                workers=len(workers),
                processes=sum(worker.processes for worker in workers),
                busy=sum(worker.busy for worker in workers),
                queued=broker.queued(region) if broker else 0,
                spool_bytes=sum(worker.spool_bytes for worker in workers),
                troubled=region in troubled,
            )
        )
    return regions
