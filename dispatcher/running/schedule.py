"""Decides when each planned check is sent to a worker, and whether its result calls for another try.

The dispatcher passes a round's checks to `Schedule.open`. It then calls `release` often, to get batches of
the checks that are due in the next few seconds (a window), and passes each worker's report to `absorb`.
`take_closed` returns the rounds that have ended. The schedule does no I/O, and the time is always passed in.

Every unfinished check is in exactly one place: waiting for its time, parked until its server's robots.txt has
been read for the first time, or in a batch that has been released.
"""

import heapq
import logging
from collections import defaultdict
from collections.abc import Collection, Hashable, Sequence

from dispatcher.catalog.robots import Robots
from dispatcher.planning.hints import Hints
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.regions import FleetNow
from dispatcher.planning.timing import BATCH_PACE, Timing
from dispatcher.running.backlog import Backlog
from dispatcher.running.batches import InFlight, Packer, deal
from dispatcher.running.open_round import OpenRound
from dispatcher.running.region_rest import RestingRegions
from dispatcher.running.region_watch import Baselines
from muster_core.broker.client import JoinedRegion
from muster_core.catalog.robots import robots_origin
from muster_core.records.check import PASSING
from muster_core.records.jobs import KINDS, Batch, CheckSummary, Job, Report

log = logging.getLogger(__name__)


class Schedule:
    """Holds the unfinished checks of all open rounds that have the given timing.

    A schedule for watched servers is made `beside` the ordinary one, and shares what that knows of the
    regions.
    """

    def __init__(
        self, timing: Timing, hints: Hints, host_gap: float, robots: Robots, beside: "Schedule | None" = None
    ) -> None:
        self.timing = timing
        self.hints = hints
        self.host_gap = host_gap
        self.robots = robots
        self.rounds: dict[int, OpenRound] = {}
        self.in_flight: dict[str, InFlight] = {}
        self.backlogged: Collection[str] = ()
        """The regions in which a batch is waiting for a free worker process."""
        self.joined: dict[str, JoinedRegion] = beside.joined if beside else {}
        """The remote regions that have been given a join token.

        None is ever removed, so a region that someone else runs gets no private checks even if Redis is
        emptied.
        """
        self.rests: RestingRegions = beside.rests if beside else RestingRegions(timing)
        self.baselines = Baselines()
        self._packer = Packer(hints, host_gap, robots, self.joined)
        self._backlog = Backlog(host_gap)
        self._waiting: list[PendingCheck] = []
        self._parked: defaultdict[str, list[tuple[PendingCheck, float]]] = defaultdict(list)
        """The checks that wait for each origin's robots.txt, each with its delay within a batch."""
        self._horizon = 0.0
        self._fleet = FleetNow()

    def open(self, round: OpenRound, checks: Sequence[PendingCheck], now: float) -> None:
        self.rounds[round.start] = round
        round.begin(self.baselines, self._fleet)
        round.open_checks += len(checks)
        self._waiting += checks
        heapq.heapify(self._waiting)
        self._backlog.begin_round((check.endpoint.host for check in checks), now)
        self._horizon = min(self._horizon, now)

    def release(self, now: float, live: Sequence[str]) -> list[Batch]:
        """Return batches of the checks that are due in the next few seconds, for the regions in `live`.

        Call this often. While earlier batches are running, it returns nothing until the seconds that they
        cover have passed.
        """
        if self._fleet_at(now, live) != self._fleet:
            self._look_at_regions(now, live)
        if now < self._horizon and self.in_flight:
            return []
        self._unpark(now)
        if not self._waiting:
            return []
        self._postpone_after_stall(now)
        due = self._take_due(now, now + self.timing.window)
        if not due:
            return []
        self._horizon = now + self.timing.window
        shares = deal(due, now, self._group_of)
        flights = [self._packer.pack(region, checks, self.timing, now) for region, checks in shares]
        for flight in flights:
            flight.batch.shares_holds = flight.batch.region not in self._fleet.walled
        self.in_flight |= {flight.batch.id: flight for flight in flights}
        return [flight.batch for flight in flights]

    def absorb(self, report: Report, now: float) -> list[str]:
        """Record a worker's report on a batch, and schedule any further tries.

        Return the hosts whose pause after a 429 should be lifted, because the 429 came from the region's own
        network. The report is ignored if its batch has already reported or has been given up, or if it does
        not match that batch.
        """
        flight = self.in_flight.get(report.batch)
        if not flight:
            return []
        if not report.fits(flight.batch):
            log.warning("Skipped a report that does not fit its batch in region %s.", flight.batch.region)
            return []
        del self.in_flight[report.batch]
        region = flight.batch.region
        void_holds = self.rests.note(flight.batch, report, now, self._fleet.live)
        results = list(zip(flight.checks, flight.batch.jobs, report.results, strict=True))
        # Record all results first, because one check's success can show that another's failure is not our
        # fault.
        for check, job, seen in results:
            if seen and (round := self.rounds.get(check.round)):
                round.note(region, check, seen, self.hints[job.url], flight.start_of(job))
        self._look_at_regions(now, self._fleet.live)
        # What a faulty region saw of robots.txt and of addresses did not come from the servers.
        faulty = region in self._fleet.walled or any(region in round.lying for round in self.rounds.values())
        for index, (check, job, seen) in enumerate(results):
            addresses = report.addresses[index] if report.addresses and not faulty else []
            if job.read_robots:
                self.robots.finish_reading(job.url, {} if faulty else report.robots, bool(seen), now)
            if seen:
                self._learn(check, job, seen, now)
            elif not KINDS[check.kind].checks:
                self._finish(check)
            else:
                due = self._next_window(check, now + self.timing.pause, job.delay)
                self._wait(check, self._backlog.join(job, addresses, due))
            if addresses:
                self.hints[job.url].address = self._backlog.most_crowded(addresses)
        return void_holds

    def give_up(self, batch: str, now: float, started: bool = True, cut_off: bool = False) -> None:
        """Stop waiting for a batch, and schedule its checks again.

        If a worker had `started` the batch, each check is repeated only once, because it may be what killed
        the worker.

        A region that is `cut_off` from the centre may still send its rows later. The checks then get a new
        attempt number, because the store keeps only one row for each attempt.
        """
        flight = self.in_flight.pop(batch)
        for check, job in zip(flight.checks, flight.batch.jobs, strict=True):
            if job.read_robots:
                self.robots.finish_reading(job.url, {}, False, now)
            if check.redone and started:
                self._finish(check)
            else:
                check.redone |= started
                check.attempt += cut_off
                self._retry(check, now, job.delay)

    def take_closed(self, now: float) -> list[OpenRound]:
        """Remove and return the rounds whose checks have all finished, or whose time is up.

        Rounds of watched servers close in order, because analytics continues from the last that has closed.
        """
        closed = []
        for round in [*self.rounds.values()]:
            if not round.open_checks or now >= self.timing.closes_at(round.start):
                closed.append(self.rounds.pop(round.start))
                round.close(self.hints)
            elif self.timing.watched:
                break
        return closed

    def _group_of(self, region: str, check: PendingCheck) -> Hashable:
        """Return a value that is equal for checks which may share a batch.

        A batch reports only when its slowest check has ended. Watched servers that pass, that fail at once
        and that time out are therefore kept apart, so that a hung server delays no news of another. In a
        region with a backlog, urgent checks such as confirmations are kept apart, so that they skip the
        queue.
        """
        if self.timing.watched:
            hint = self.hints[check.endpoint.url]
            return hint.passing is False, hint.waking
        return region in self.backlogged and KINDS[check.kind].urgent

    def _postpone_after_stall(self, now: float) -> None:
        """Delay all waiting checks if the dispatcher has fallen behind, to avoid sending a burst."""
        late = now - self._waiting[0].due
        burst = late * len(self._waiting) / self.timing.round_seconds
        if late > 2 * self.timing.window or (late > 1 and burst > 2 * BATCH_PACE):
            for check in self._waiting:
                check.due += late

    def _take_due(self, now: float, horizon: float) -> list[tuple[str, PendingCheck]]:
        """Remove the checks that are due before `horizon`, and return each with the region to make it."""
        due = []
        while self._waiting and self._waiting[0].due < horizon:
            check = heapq.heappop(self._waiting)
            origin, wanted_at = robots_origin(check.endpoint.url), max(check.due, now)
            kind, deadline = KINDS[check.kind], self.timing.deadline(check.round, check.kind)
            unwanted = (
                self.robots.forbid(check.endpoint) if kind.checks else not self.robots.is_due(origin, now)
            )
            if unwanted or check.round not in self.rounds or wanted_at > deadline:
                self._finish(check, keep=check.kind == "late")
            elif not (region := self.rounds[check.round].region_for(check)):
                self._finish(check, keep=True)
            elif self.robots.is_awaited(origin, now):
                self._parked[origin].append((check, max(0, check.due - now)))
            else:
                may_read = kind.rereads_robots or self.robots.never_read(origin)
                seconds = horizon - now + self.timing.batch_seconds
                check.read_robots = may_read and self.robots.start_reading(origin, now, seconds)
                due.append((region, check))
        return due

    def _unpark(self, now: float) -> None:
        """Put back in line the checks that no longer have to wait for robots.txt."""
        for origin in [origin for origin in self._parked if not self.robots.is_awaited(origin, now)]:
            for check, delay in self._parked.pop(origin):
                self._wait(check, now + delay)

    def _fleet_at(self, now: float, live: Sequence[str]) -> FleetNow:
        partners = frozenset(name for name, region in self.joined.items() if region.partner)
        walled = frozenset(name for name in live if self.rests.is_walled(name, live))
        return FleetNow(live, partners, self.rests.at(now, live), walled)

    def _look_at_regions(self, now: float, live: Sequence[str]) -> None:
        """Schedule again the checks from any region that has come to look faulty, over the time left."""
        self._fleet = self._fleet_at(now, live)
        for round in self.rounds.values():
            again = round.look_at_regions(self._fleet)
            span = min(self.timing.span(len(again)), (round.start + self.timing.round_seconds - now) / 2)
            round.open_checks += len(again)
            for position, check in enumerate(again):
                self._try_again(round, check, now, max(0, span) * position / len(again))

    def _learn(self, check: PendingCheck, job: Job, seen: CheckSummary, now: float) -> None:
        """Remember what a result showed about its endpoint, then schedule another try or end the check."""
        round = self.rounds.get(check.round)
        region = round.region_for(check) if round else None
        # A first check that fails leaves the deep check to the next try.
        deep = job.deep and (seen.outcome in PASSING or check.attempt > 1 or not region)
        if not (round and check.tries[-1].region in round.lying):
            self.hints[job.url].learn(seen, check.round, deep)
        if round and region:
            self._try_again(round, check, now, job.delay, round.must_recover(check, region))
        else:
            self._finish(check, keep=True)

    def _try_again(
        self, round: OpenRound, check: PendingCheck, now: float, delay: float, recovers: bool = False
    ) -> None:
        """Schedule the check's next try.

        With `recovers`, the wait is longer, so that a fault in the region's own network has time to pass.
        """
        round.prepare_next_try(check, self.hints[check.endpoint.url])
        if check.kind == "late" and check.tries[-1].result != "lost":
            # Late tries need no extra delay, because they inherit the spacing of the first tries.
            self._retry(check, max(now + self.timing.pause, min(check.late_at, self._latest(check))), 0)
        else:
            self._retry(check, now + (self.timing.recovery if recovers else self.timing.pause), delay)

    def _retry(self, check: PendingCheck, earliest: float, delay: float) -> None:
        self._wait(check, self._next_window(check, earliest, delay))

    def _next_window(self, check: PendingCheck, earliest: float, delay: float) -> float:
        """Return a time for a retry, `delay` seconds into a period for which no batch has been sent yet.

        Each check keeps the delay that it had in its last batch, so that the retries do not all start at
        once.
        """
        return max(earliest, min(max(earliest, self._horizon) + delay, self._latest(check)))

    def _latest(self, check: PendingCheck) -> float:
        """Return the latest time for which a try can be scheduled and still start before its deadline."""
        return self.timing.deadline(check.round, check.kind) - self.timing.window

    def _wait(self, check: PendingCheck, due: float) -> None:
        check.due = due
        heapq.heappush(self._waiting, check)

    def _finish(self, check: PendingCheck, *, keep: bool = False) -> None:
        """Count the check as finished.

        With `keep`, its tries stand as the endpoint's result for the round.
        """
        if round := self.rounds.get(check.round):
            round.open_checks -= 1
            if keep:
                round.finished.append(check)
