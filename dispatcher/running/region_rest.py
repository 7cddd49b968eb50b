"""Finds the regions that cannot make their checks just now, so that other regions make them. It does no I/O.

A region rests for a while if its workers are short of CPU, or if something on its way out answers 429 to
everything. A resting region gets only the checks that no other region may make. When its rest is over it
gets work again, which shows whether the trouble has passed.
"""

from collections import Counter, defaultdict
from collections.abc import Collection

from dispatcher.planning.timing import Timing
from muster_core.method.tries import REFUSED
from muster_core.records.jobs import MAX_HOLD_SECONDS, Batch, Report

OVERLOADED = "its workers are short of CPU or too few, so other regions make its checks: add workers"
WALLED = "everything answers 429 to it, so other regions make its checks: look for a proxy or a gateway there"
_THROTTLED_IN_A_ROW = 3
_OVERLOAD_SECONDS = 0.5
_LAGGING_IN_A_ROW = 2
_WINDOWS_OF_REST = 12


class RestingRegions:
    """Tracks the regions that are spared checks for a while, as they are overloaded or get only 429s."""

    def __init__(self, timing: Timing) -> None:
        self._seconds = _WINDOWS_OF_REST * timing.window
        self._rests: dict[str, tuple[float, str]] = {}
        self._lagging: Counter[str] = Counter()
        self._throttled: defaultdict[str, Counter[str]] = defaultdict(Counter)
        """For each region, the hosts that have answered it 429 since it last got any other reply."""
        self._singled_out: set[str] = set()
        """The regions that get 429 from a host which has meanwhile answered another region."""
        self._held_until: dict[tuple[str, str], float] = {}
        """For each region and host, the time at which the region's latest 429 stops mattering."""

    def at(self, now: float, live: Collection[str]) -> dict[str, str]:
        """Return the regions whose checks should go to other regions at `now`, each with the reason.

        The result is empty if that would leave no region to make the checks.
        """
        resting = {region: why for region, (until, why) in self._rests.items() if now < until}
        return resting if {*live} - resting.keys() else {}

    def is_walled(self, region: str, live: Collection[str]) -> bool:
        """Say whether the region's 429s come from its own network, and so must not stop other regions."""
        return self._gets_only_429(region) and not all(map(self._gets_only_429, live))

    def rest(self, region: str, why: str, now: float) -> None:
        self._rests[region] = (now + self._seconds, why)

    def note(self, batch: Batch, report: Report, now: float, live: Collection[str]) -> list[str]:
        """Look in a worker's report for signs that its region is overloaded or gets 429 for everything.

        Return the hosts whose pause after a 429 should be lifted, because the 429 came from the region's own
        network and not from the host.
        """
        region = batch.region
        self._lagging[region] = self._lagging[region] + 1 if report.lag > _OVERLOAD_SECONDS else 0
        if self._lagging[region] >= _LAGGING_IN_A_ROW:
            self.rest(region, OVERLOADED, now)
        answered = {
            job.host
            for job, seen in zip(batch.jobs, report.results, strict=True)
            if seen and seen.outcome != "unmeasured" and not seen.silent and seen.reason != REFUSED
        }
        throttled = report.throttled.keys() & {job.host for job in batch.jobs}
        self._held_until = {key: until for key, until in self._held_until.items() if now < until}
        self._held_until |= {(region, host): now + MAX_HOLD_SECONDS for host in throttled}
        self._singled_out |= {other for other, hosts in self._throttled.items() if answered & hosts.keys()}
        if answered:
            self._throttled.pop(region, None)
            self._singled_out.discard(region)
        elif throttled:
            self._throttled[region].update(throttled)
            if self.is_walled(region, live):
                self.rest(region, WALLED, now)
                return self._void_holds(region, live) if batch.shares_holds else []
        return []

    def _void_holds(self, region: str, live: Collection[str]) -> list[str]:
        """Return the hosts that were paused only because this region's own network answers 429 to everything.

        A host stays paused if a region without that fault got a 429 from it too.
        """
        walled = {other for other in live if self.is_walled(other, live)}
        real = {host for other, host in self._held_until if other not in walled}
        return [host for host in self._throttled[region] if host not in real]

    def _gets_only_429(self, region: str) -> bool:
        hosts = self._throttled.get(region, Counter())
        return (hosts.total() if region in self._singled_out else len(hosts)) >= _THROTTLED_IN_A_ROW
