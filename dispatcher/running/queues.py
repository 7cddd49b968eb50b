"""Follows up the batches that the dispatcher has released, until a worker reports on them."""

import logging
from collections.abc import Collection, Sequence
from math import inf

from dispatcher import metrics
from dispatcher.running.batches import InFlight
from dispatcher.running.region_rest import OVERLOADED
from dispatcher.running.schedule import Schedule
from muster_core.broker.queues import Queues, queues_of

log = logging.getLogger(__name__)


def reconcile(
    schedules: Sequence[Schedule], queues: Queues, regions: Collection[str], live: Collection[str], now: float
) -> None:
    """Compare the schedules' unreported batches with the queues in Redis, and act on each difference.

    A batch that a queue refused earlier is sent again. A batch that has expired, that waits in a region with
    no worker, or that a worker has held too long is given up, so that the schedule can send its checks again.
    """
    in_use = {flight.batch.region for schedule in schedules for flight in schedule.in_flight.values()}
    names = queues_of(*{*regions, *live, *in_use})
    expired = {id for name in names for id in queues.purge_expired(name)}
    waiting = queues.waiting(*names)
    for schedule in schedules:
        _follow_up(schedule, queues, expired, waiting, live, now)


def _follow_up(
    schedule: Schedule,
    queues: Queues,
    expired: set[str],
    waiting: Collection[str],
    live: Collection[str],
    now: float,
) -> None:
    """Act on one schedule's batches, given the ids of those that have `expired` or are still `waiting`."""
    flights, timing = list(schedule.in_flight.values()), schedule.timing
    schedule.backlogged = {flight.batch.region for flight in flights if flight.batch.id in waiting}
    overloaded = _overloaded(schedule, [one for one in flights if one.batch.id in waiting], live, now)
    for flight in flights:
        batch = flight.batch
        stranded = bool(live) and batch.region not in live
        if batch.id in expired or (not batch.sent_at and (stranded or batch.expires_at < now)):
            schedule.give_up(batch.id, now, started=False)
        elif not batch.sent_at or batch.id in waiting:
            flight.taken_at = None  # a worker that stops puts back what it has not started
            if not batch.sent_at:
                queues.send(batch)
            if stranded or batch.region in overloaded:
                queues.expire(batch)  # it is purged at the next look, and its checks go to other regions
        elif not flight.taken_at:
            flight.taken_at = now
        elif now - flight.taken_at > min(timing.batch_seconds, timing.silence if stranded else inf):
            log.warning(
                "A batch of %d checks was lost in region %s, because no worker reported on it in time. "
                "Checks that are lost for the first time are sent again. If this keeps happening, read "
                "that region's worker logs.",
                len(flight.checks),
                batch.region,
            )
            metrics.LOST.inc()
            # Take the ticket, so that a frozen worker cannot start the batch later.
            queues.take_ticket(batch)
            schedule.give_up(batch.id, now, cut_off=stranded)


def _overloaded(schedule: Schedule, waiting: list[InFlight], live: Collection[str], now: float) -> set[str]:
    """Return the regions whose batches have waited too long while another region has room.

    Each is also marked as resting, which sends its checks to other regions for a while.
    """
    if not {*live} - {*schedule.backlogged} - schedule.rests.at(now, live).keys():
        return set()
    regions = {one.batch.region for one in waiting if now - one.packed_at > schedule.timing.patience}
    for region in regions:
        schedule.rests.rest(region, OVERLOADED, now)
    return regions
