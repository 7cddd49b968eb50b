"""A round with checks still to report, how its regions have fared so far, and where each next try goes."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from zlib import crc32

from more_itertools import chunked

from dispatcher.planning.hints import Hint, Hints
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.region_watch import Baselines, RegionWatch
from dispatcher.running.settling import (
    Outlook,
    has_failed,
    is_witnessed,
    try_of,
    witness_of,
)
from muster_core.catalog.endpoint import needs_resolver
from muster_core.records.check import PASSING
from muster_core.records.jobs import CheckSummary
from muster_core.records.plan import Plan, PlannedCheck
from muster_core.store.spool import Spool

_ROWS_PER_INSERT = 100_000


class OpenRound:
    def __init__(self, start: int, timing: Timing, regions: Regions, planned: int, sequence: int = 0) -> None:
        self.sequence = sequence
        self.start = start
        self.timing = timing
        self.regions = regions
        self.planned = planned
        self.open_checks = 0
        self.settled: list[PendingCheck] = []
        """Kept in case a region that they rest on turns out to be cut off."""
        self._reached_late: list[PendingCheck] = []
        self._silence: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By region and provider, the silent first checks less the others."""

    def begin(self, baselines: Baselines, live: Sequence[str]) -> None:
        self._watch = RegionWatch(self.regions, baselines)
        self._outlook = self._watch.outlook(live)

    def note(self, region: str, check: PendingCheck, seen: CheckSummary, hint: Hint, began: float) -> None:
        """Record a check's result. Call this before `Hint.learn`, which overwrites the previous one."""
        check.note_try(try_of(region, seen), began, hint, self.timing)
        if seen.outcome in PASSING and (len(check.tries) > 1 or region not in hint.reached_from):
            self._note_reach(region, check, hint)
        hint.key_worked |= seen.outcome == "up" and bool(check.endpoint.secret_url)
        self._tally(region, check, seen, should_pass=hint.passing is not False)

    def look_at_regions(self, live: Sequence[str]) -> list[PendingCheck]:
        """Returns the checks that were settled, and rest on a region that has turned out to be cut off."""
        before, self._outlook = self._outlook, self._watch.outlook(live)
        again: list[PendingCheck] = []
        if self._outlook.cut_off - before.cut_off:
            settled, self.settled = self.settled, []
            for check in settled:
                (again if self.region_for(check) else self.settled).append(check)
        return again

    def region_for(self, check: PendingCheck) -> str | None:
        """None if the endpoint's round takes no further try."""
        outlook = self._outlook.within(check.only_in)
        region = self._next_region(check, outlook)
        if check.only_in:
            check.last_region = {*outlook.live} <= {region, *(one.region for one in check.tries)}
        return region

    def _next_region(self, check: PendingCheck, outlook: Outlook) -> str | None:
        if not check.tries and check.region in outlook.live:
            return check.region
        regions = check.next_regions(outlook)
        turn = crc32(check.endpoint.url.encode()[::-1]) + self.start // 7
        return regions[turn % len(regions)] if regions else None

    def prepare_next_try(self, check: PendingCheck, hint: Hint) -> None:
        check.prepare_next_try(self._outlook.within(check.only_in), hint)

    def must_recover(self, check: PendingCheck, region: str) -> bool:
        """Whether the next try goes to the very region that may just have lost one through its own fault."""
        last = check.tries[-1]
        return last.region == region and (last.result == "lost" or not is_witnessed(last, self._outlook))

    def close(self, hints: Hints) -> None:
        """Only now is it known which regions' failures will count."""
        for check in self.settled:
            hint = hints[check.endpoint.url]
            if not hint.passing and not hint.failing_since and has_failed(check.tries, self._outlook):
                hint.failing_since = self.start
        for check in self._reached_late:
            # A region that lacks most of a list's names is in doubt, so a check's own witness is enough.
            unreached = [
                one
                for one in check.tries
                if one.unreached and (not one.lacks or has_failed((one,), self._outlook))
            ]
            hints[check.endpoint.url].note_reach((), [one.region for one in unreached])
        self.settled = []
        self._watch.close()

    def _note_reach(self, region: str, check: PendingCheck, hint: Hint) -> None:
        hint.note_reach([region])
        if any(one.waking and one.region == region for one in check.tries):
            return  # The server was asleep for this region too, so it was not hidden from the others.
        if any(one.unreached and one.region not in hint.reached_from for one in check.tries):
            self._reached_late.append(check)

    def _tally(self, region: str, check: PendingCheck, seen: CheckSummary, should_pass: bool) -> None:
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
        # No portal can reply over verified TLS, and many real servers ask for a login alike.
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
        start = datetime.fromtimestamp(self.start, UTC)
        rows = (
            PlannedCheck(one.endpoint.url, start, one.region, one.endpoint.host, one.endpoint.provider)
            for one in checks
        )
        for chunk in chunked(rows, _ROWS_PER_INSERT):
            spool.write("raw_planned_checks", chunk)
        self.store_closing(spool, self.timing.closes_at(self.start))

    def store_closing(self, spool: Spool, closes_at: float) -> None:
        plan = Plan(
            round=datetime.fromtimestamp(self.start, UTC),
            round_seconds=self.timing.round_seconds,
            planned=self.planned,
            sequence=self.sequence,
            closes_at=datetime.fromtimestamp(closes_at, UTC),
        )
        spool.write("raw_plans", [plan])
