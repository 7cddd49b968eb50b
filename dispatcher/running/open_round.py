"""Tracks a round that is in progress, and chooses the region for each of its tries."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from zlib import crc32

from more_itertools import chunked

from dispatcher.planning.hints import Hint, Hints
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.regions import FleetNow, Regions
from dispatcher.planning.timing import SECOND_ROUND_SECONDS, Timing
from dispatcher.running.false_passes import FalsePassWatch
from dispatcher.running.region_watch import Baselines, RegionWatch
from dispatcher.running.retries import (
    Outlook,
    has_failed,
    has_passed,
    is_witnessed,
    try_of,
    witness_of,
)
from muster_core.catalog.endpoint import needs_resolver
from muster_core.records.check import FAILING, PASSING
from muster_core.records.jobs import CheckSummary
from muster_core.records.plan import FalsePassDecision, Plan, PlannedCheck
from muster_core.store.spool import Spool

_ROWS_PER_INSERT = 100_000

log = logging.getLogger(__name__)


class OpenRound:
    """One round in progress, with its count of unfinished checks and a tally of each region's results."""

    def __init__(self, start: int, timing: Timing, regions: Regions, planned: int, sequence: int = 0) -> None:
        self.sequence = sequence
        self.start = start
        self.timing = timing
        self.regions = regions
        self.planned = planned
        self.open_checks = 0
        self.finished: list[PendingCheck] = []
        """The checks that need no further try, unless a region that made them turns out to be faulty."""
        self._newly_failing: set[str] = set()
        self._told_lying: set[str] = set()
        self._reached_late: list[PendingCheck] = []
        self._silence: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """For each region and provider, the unanswered first checks minus the answered ones."""

    def begin(self, baselines: Baselines, fleet: FleetNow) -> None:
        self._watch = RegionWatch(self.regions, baselines)
        self._false_passes = FalsePassWatch(baselines.reputations)
        self._fleet, self._outlook = fleet, self._watch.outlook(fleet.live, fleet.resting)

    @property
    def seconds(self) -> int:
        """The time from this round's start to the start of the next.

        A round of watched servers is cut short if one of them has begun to fail.
        """
        if self.timing.watched and self._newly_failing:
            return min(self.timing.round_seconds, SECOND_ROUND_SECONDS)
        return self.timing.round_seconds

    @property
    def lying(self) -> Mapping[str, str]:
        """The regions that have passed servers which were down, each with the evidence."""
        return self._false_passes.caught

    def note(self, region: str, check: PendingCheck, seen: CheckSummary, hint: Hint, began: float) -> None:
        """Record a check's result. Call this before `Hint.learn`, which overwrites the previous one."""
        one = try_of(region, seen)
        if check.tries and not check.last_region:
            one = one._replace(others_left=True)
        check.note_try(one, began, hint, self.timing)
        if seen.outcome in PASSING:
            self._newly_failing.discard(check.endpoint.url)
        elif seen.outcome in FAILING and hint.passing is not False:
            self._newly_failing.add(check.endpoint.url)
        if self.timing.watched and not hint.failing_since and has_failed((one,), self._outlook):
            # The next round can begin before this one closes, and analytics asks it for one failure fewer.
            # A surplus try there could pass after an outage has been told, and take it out of the figures.
            hint.failing_since = self.start
        self._false_passes.note(check, seen, self._outlook)
        if seen.outcome in PASSING and (len(check.tries) > 1 or region not in hint.reached_from):
            self._note_reach(region, check, hint)
        hint.key_worked |= seen.outcome == "up" and bool(check.endpoint.secret_url)
        self._tally(region, check, seen, should_pass=hint.passing is not False)

    def look_at_regions(self, fleet: FleetNow) -> list[PendingCheck]:
        """Reassess the regions' health, and return the finished checks that must be made again.

        These are the checks whose result came from a region that has since come to look faulty.
        """
        before, self._fleet = self._outlook, fleet
        suspected = self._false_passes.judge(self._watch.outlook(fleet.live, fleet.resting, self.lying))
        self._outlook = now = self._watch.outlook(fleet.live, fleet.resting, self.lying)._replace(
            suspected=suspected, walled=fleet.walled
        )
        again: list[PendingCheck] = []
        if now.cut_off - before.cut_off or now.suspected - before.suspected or now.walled - before.walled:
            finished, self.finished = self.finished, []
            for check in finished:
                (again if self.region_for(check) else self.finished).append(check)
        return again

    def region_for(self, check: PendingCheck) -> str | None:
        """Return the region for the check's next try, or None if no further try is needed."""
        outlook = self._outlook_for(check)
        region = self._next_region(check, outlook)
        if check.tries or check.only_in:
            check.last_region = {*outlook.live} <= {region, *(one.region for one in check.tries)}
        return region

    def _outlook_for(self, check: PendingCheck) -> Outlook:
        """Return the regions' health, narrowed to the regions that should make this check.

        Regions that may not check the endpoint are left out. So is a region that is resting, which means that
        it is overloaded or gets only 429s. A resting region still makes the check if no other region may. It
        also makes the further tries of an endpoint that has passed there and nowhere else.
        """
        outlook, fleet = self._outlook.within(check.only_in), self._fleet
        if fleet.partners and not check.endpoint.shareable:
            outlook = outlook.within(frozenset(outlook.live) - fleet.partners)
        if fleet.resting and (awake := frozenset(outlook.live).difference(fleet.resting)) - outlook.cut_off:
            reached = check.past.reached_from.intersection(outlook.live) if check.past else frozenset()
            outlook = outlook.within(reached if reached and not reached & awake else awake)
        return outlook

    def _next_region(self, check: PendingCheck, outlook: Outlook) -> str | None:
        if not check.tries and check.region in outlook.live:
            return check.region
        regions = check.next_regions(outlook)
        turn = crc32(check.endpoint.url.encode()[::-1]) + self.start // 7
        return regions[turn % len(regions)] if regions else None

    def prepare_next_try(self, check: PendingCheck, hint: Hint) -> None:
        check.prepare_next_try(self._outlook_for(check), hint)

    def must_recover(self, check: PendingCheck, region: str) -> bool:
        """Say whether the next try should wait, because a fault in `region` may have spoilt the last try."""
        last = check.tries[-1]
        return last.region == region and (last.result == "lost" or not is_witnessed(last, self._outlook))

    def close(self, hints: Hints) -> None:
        """Record the round's failures in `hints`, the dispatcher's memory of each endpoint.

        This waits until the round's end, because only then is it known which regions were faulty.
        """
        for check in self.finished:
            hint = hints[check.endpoint.url]
            if self.lying and check.past:
                hint.reached_from -= self.lying.keys() - check.past.reached_from
                if not self._passed_honestly(check) and has_failed(check.tries, self._outlook):
                    hint.passing = False  # The hint may have learned a pass before the region was caught.
            if hint.passing is False and has_passed(check.tries, self._outlook):
                hint.passing = True  # A second opinion failed, and the pass stands all the same.
            elif not hint.passing and not hint.failing_since and has_failed(check.tries, self._outlook):
                hint.failing_since = self.start
        for check in filter(self._passed_honestly, self._reached_late):
            # A region that cannot resolve most of a list's names is in doubt. Its try still counts here if
            # the worker confirmed its own network during that try.
            unreached = [
                one
                for one in check.tries
                if one.unreached and (not one.lacks or has_failed((one,), self._outlook))
            ]
            hints[check.endpoint.url].note_reach((), [one.region for one in unreached])
        self.finished = []
        self._watch.close()
        self._false_passes.close()

    def _passed_honestly(self, check: PendingCheck) -> bool:
        return any(one.result == "pass" and one.region not in self.lying for one in check.tries)

    def _note_reach(self, region: str, check: PendingCheck, hint: Hint) -> None:
        """Record that `region` reached the endpoint, and remember the check if another region could not."""
        hint.note_reach([region])
        if any(one.waking and one.region == region for one in check.tries):
            return  # The server was asleep for this region too, so it was not hidden from the others.
        if any(one.unreached and one.region not in hint.reached_from for one in check.tries):
            self._reached_late.append(check)

    def _tally(self, region: str, check: PendingCheck, seen: CheckSummary, should_pass: bool) -> None:
        """Add a check's result to its region's tally, from which `RegionWatch` detects a faulty region."""
        tally, measured = self._watch.tallies[region], seen.outcome != "unmeasured"
        if len(tally.witnesses) < 2:
            tally.witnesses.update(witness_of(seen, named=needs_resolver(check.endpoint.host)))
        if check.attempt > 1:
            return
        tally.expected += should_pass
        tally.missed += should_pass and seen.outcome not in PASSING
        if not measured:
            return
        tally.checks += 1
        tally.silent += seen.silent
        # Count only the replies that a captive portal or a firewall could have faked. Neither can reply over
        # verified TLS, where many real servers give the same reply, such as a request to log in.
        unverified = seen.reason == "connection_refused" or check.endpoint.url.startswith("http://")
        if seen.reason and not seen.silent and unverified:
            tally.reasons[seen.reason] += 1
        if should_pass:
            silence, provider = self._silence[region], check.endpoint.provider
            tally.dropouts -= silence[provider] > 0
            silence[provider] += 1 if seen.silent else -1
            tally.dropouts += silence[provider] > 0
            tally.providers = len(silence)

    def store_plan(self, spool: Spool, checks: Sequence[PendingCheck]) -> None:
        """Store which endpoints the round will check, and from where."""
        start = datetime.fromtimestamp(self.start, UTC)
        rows = (
            PlannedCheck(one.endpoint.url, start, one.region, one.endpoint.host, one.endpoint.provider)
            for one in checks
        )
        for chunk in chunked(rows, _ROWS_PER_INSERT):
            spool.write("raw_planned_checks", chunk)
        self.store_closing(spool, self.timing.closes_at(self.start))

    def store_lying(self, spool: Spool) -> None:
        """Record that a region's checks in this round do not count, if it has passed servers that are down.

        Each region is recorded once, and the operator can overrule the decision.
        """
        start = datetime.fromtimestamp(self.start, UTC)
        for region in self.lying.keys() - self._told_lying:
            self._told_lying.add(region)
            log.warning("The checks of region %s do not count in this round. %s.", region, self.lying[region])
            spool.write("round_decisions", [FalsePassDecision(start, region, self.lying[region], start)])

    def store_closing(self, spool: Spool, closes_at: float) -> None:
        """Store the round's row in `raw_plans`, with the time after which analytics may analyse the round."""
        plan = Plan(
            round=datetime.fromtimestamp(self.start, UTC),
            round_seconds=self.seconds,
            every=self.timing.every,
            planned=self.planned,
            sequence=self.sequence,
            closes_at=datetime.fromtimestamp(closes_at, UTC),
        )
        spool.write("raw_plans", [plan])
