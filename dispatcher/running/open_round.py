"""A round with checks still to report, and how its regions have fared so far."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice

from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.region_watch import Baselines, RegionWatch
from dispatcher.running.settling import witness_of
from muster_core.catalog.endpoint import parse_address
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
        self._silence: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """By region and provider, the silent first checks less the others."""

    def begin(self, baselines: Baselines) -> None:
        self.watch = RegionWatch(self.regions, baselines)
        self.outlook = self.watch.outlook(())

    def note(self, region: str, check: PendingCheck, seen: CheckSummary, should_pass: bool) -> None:
        tally, measured = self.watch.tallies[region], seen.outcome != "unmeasured"
        if len(tally.witnesses) < 2:
            tally.witnesses.update(witness_of(seen, named=not parse_address(check.endpoint.host)))
        if check.attempt > 1:
            return
        tally.expected += should_pass
        tally.missed += should_pass and seen.outcome not in PASSING
        if not measured:
            return
        tally.checks += 1
        tally.silent += seen.silent
        if seen.reason and not seen.silent:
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
        while chunk := list(islice(rows, _ROWS_PER_INSERT)):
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
