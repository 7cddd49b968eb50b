"""Sends each vetted job to every live region, and gathers the answers. Nothing is sent twice."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from dispatcher.rechecks.shares import MOST_WAIT_SECONDS, HostShares, RegionShares
from muster_core.broker.client import Broker, RegionLoad
from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.rechecks.records import Recheck, RegionCheck
from muster_core.records.jobs import Batch, Job, witness_seconds
from muster_core.runtime.settings import Settings

_MOST_JOBS = 10
_TURN_SECONDS = 10
_SPARE_SECONDS = 5
_BUSY = "The region had no process to spare. Try again shortly."


@dataclass
class _Open:
    recheck: Recheck
    job: Job
    start: float
    patience: float
    unsent: set[str]


@dataclass
class _Flight:
    batch: Batch
    sent_at: float
    taken: bool = False


class Running:
    def __init__(self, settings: Settings, broker: Broker) -> None:
        self.unsaved: dict[str, Recheck] = {}
        self._settings = settings
        self._queues, self._mailboxes = broker.queues, Mailboxes(broker.redis)
        self._hosts, self._regions = HostShares(), RegionShares()
        self._wait = MOST_WAIT_SECONDS + settings.check_timeout
        """For a process, which a batch may hold for as long as a server can hang."""
        self._open: dict[str, _Open] = {}
        self._flights: list[_Flight] = []

    @property
    def idle(self) -> bool:
        return not self._open and not self._flights

    def begin(self, job: Job, regions: Sequence[str], host_load: float, now: float) -> None:
        """Raises `Limited` if the host has no room for a visitor's job."""
        turns, timeout = len(regions) * job.host_gap, self._settings.check_timeout
        start = self._hosts.book(job.host, turns, host_load, now) if job.for_visitor else now
        patience = turns + _TURN_SECONDS
        # It may wait to be sent, and then again for a process.
        job.round, job.deadline = int(now), start + 2 * self._wait + _SPARE_SECONDS
        end = job.deadline + patience + 1.25 * timeout + 2 * witness_seconds(timeout)
        recheck = self.unsaved[job.recheck] = Recheck(
            id=job.recheck,
            asked_at=datetime.fromtimestamp(now, UTC),
            state="running",
            url=job.url,
            listed=not job.unlisted,
            ends_by=datetime.fromtimestamp(end, UTC),
            waiting_for=list(regions),
        )
        self._open[recheck.id] = _Open(recheck, job, start, patience, set(regions))

    def advance(self, loads: Sequence[RegionLoad], now: float) -> None:
        """`loads` are those of the live regions."""
        self._regions.watch(loads, now)
        for id, check in self._mailboxes.take_answers():
            self._answer(id, check, now)
        live = {load.region for load in loads}
        for id, one in list(self._open.items()):
            overdue = one.recheck.ends_by and now > one.recheck.ends_by.timestamp()
            for region in one.recheck.waiting_for:
                if overdue or region not in live:
                    self._answer(id, RegionCheck(region=region, note="The region stopped answering."), now)
                elif region in one.unsent and now > one.start + self._wait:
                    self._answer(id, RegionCheck(region=region, note=_BUSY), now)
        self._flights = [flight for flight in self._flights if self._follow(flight, now)]
        for load in loads:
            self._release(load, now)

    def _awaits(self, id: str, region: str) -> bool:
        return id in self._open and region in self._open[id].recheck.waiting_for

    def _answer(self, id: str, check: RegionCheck, now: float) -> None:
        if not self._awaits(id, check.region):
            return
        one = self._open[id]
        one.unsent.discard(check.region)
        one.recheck.add(check)
        self.unsaved[id] = one.recheck
        if check.retry_after is not None:
            self._hosts.hold(one.job.host, check.retry_after, now)
        if not one.recheck.waiting_for:
            del self._open[id]

    def _follow(self, flight: _Flight, now: float) -> bool:
        """False once it is over."""
        batch = flight.batch
        if not flight.taken and now > flight.sent_at + self._wait:
            # Withdrawn before its ticket expires, which would close the queue to the round's confirmations.
            if self._queues.take_ticket(batch):
                for job in batch.jobs:
                    self._answer(job.recheck, RegionCheck(region=batch.region, note=_BUSY), now)
                return False
            flight.taken = True
        if any(self._awaits(job.recheck, batch.region) for job in batch.jobs):
            return True
        if not flight.taken and not self._queues.take_ticket(batch):
            flight.taken = True
        if flight.taken and batch.jobs[0].for_visitor:
            self._regions.charge(batch.region, now - flight.sent_at, now)
        return False

    def _release(self, load: RegionLoad, now: float) -> None:
        due = [one for one in self._open.values() if load.region in one.unsent and now >= one.start]
        self._send(load.region, [one for one in due if not one.job.for_visitor], now)
        here = [flight.batch for flight in self._flights if flight.batch.region == load.region]
        if self._regions.has_room(load, sum(batch.jobs[0].for_visitor for batch in here), now):
            self._send(load.region, [one for one in due if one.job.for_visitor], now)

    def _send(self, region: str, due: list[_Open], now: float) -> None:
        if not (due := due[:_MOST_JOBS]):
            return
        batch = Batch(
            id=uuid.uuid4().hex,
            region=region,
            timeout=self._settings.check_timeout,
            patience=max(one.patience for one in due),
            host_gap=1 / self._settings.host_rate,
            jobs=[one.job for one in due],
        )
        if self._queues.send(batch):
            self._flights.append(_Flight(batch, now))
            for one in due:
                one.unsent.remove(region)
