"""Compares the batches in flight with the queues, to find those that are lost or stale."""

import logging
from collections import defaultdict
from collections.abc import Collection

from dispatcher import metrics
from dispatcher.running.schedule import InFlight, Schedule
from muster_core.broker.client import Broker

log = logging.getLogger(__name__)


def reconcile(
    schedule: Schedule, broker: Broker, regions: Collection[str], live: Collection[str], now: float
) -> None:
    by_region: defaultdict[str, list[InFlight]] = defaultdict(list)
    for flight in schedule.in_flight.values():
        by_region[flight.batch.region].append(flight)
    for region in {*regions, *by_region}:
        flights, depth = by_region[region], broker.queued(region)
        # A queue is served oldest first, so all but the newest `depth` batches have left it.
        taken = max(0, len(flights) - depth)
        for flight in flights[:taken]:
            flight.taken_at = flight.taken_at or now
            if now - flight.taken_at > flight.seconds:
                log.warning("A batch of %d checks was lost in region %s.", len(flight.checks), region)
                metrics.LOST.inc()
                schedule.give_up(flight.batch.id, now)
        queued = flights[taken:]
        while queued and all(job.deadline < now for job in queued[0].batch.jobs):
            schedule.give_up(queued.pop(0).batch.id, now)
        if len(queued) < depth:
            broker.keep_newest(region, len(queued))
        if region not in live:
            for flight in queued:
                schedule.confirm_elsewhere(flight, now)
