"""A round with checks still to report, and how its regions have fared so far."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import islice
from zlib import crc32

from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import Timing
from muster_core.records.plan import Plan, PlannedCheck
from muster_core.store.spool import Spool

_ROWS_PER_INSERT = 100_000
_TOLERATED_EXCESS = 0.1


class OpenRound:
    def __init__(self, start: int, timing: Timing, regions: Regions, planned: int, sequence: int = 0) -> None:
        self.sequence = sequence
        self.start = start
        self.timing = timing
        self.regions = regions
        self.planned = planned
        self.open_checks = 0
        self._tried: Counter[str] = Counter()
        self._missed: Counter[str] = Counter()

    def note(self, region: str, passed: bool) -> None:
        """Count a first check of an endpoint that was expected to pass."""
        self._tried[region] += 1
        self._missed[region] += not passed

    def confirming_region(self, check: PendingCheck, live: Sequence[str]) -> str:
        """Another region that looks healthy; failing that, whichever is doing best."""
        candidates = [region for region in self.regions.healthy if region in live] or live or [check.region]
        # Adding 10 tries keeps a region from looking unhealthy after its first few failures.
        missed = {region: self._missed[region] / (self._tried[region] + 10) for region in candidates}
        best = min(missed.values())
        others = [
            region
            for region in candidates
            if region != check.region and missed[region] <= best + _TOLERATED_EXCESS
        ] or [min(missed, key=missed.__getitem__)]
        return others[(crc32(check.endpoint.url.encode()[::-1]) + self.start // 7) % len(others)]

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
