"""Applies the rules of analytics to a simulated fleet's checks, and compares the results with the truth."""

from dataclasses import dataclass

import numpy as np

from analytics.discounts.checks import Checks
from analytics.discounts.history import History
from analytics.discounts.verdicts import settle_round
from benchmarks.simulation import fleet
from benchmarks.simulation.faults import BadRegion
from benchmarks.simulation.fleet import SEEN, START, THROTTLED
from benchmarks.simulation.world import PLATFORM_SHARES, ROUND_SECONDS, ROUNDS_A_DAY, WORKING, World

NO_BAND = -1
_SILENT = np.array([seen.silent for seen in SEEN])
_WITNESSED = np.array([seen.witnessed for seen in SEEN])
_UNRESOLVED = np.array([seen.reason == "name_not_found" for seen in SEEN])


@dataclass
class Verdicts:
    """The number of passed rounds and of failed rounds of each endpoint."""

    passed: np.ndarray
    failed: np.ndarray

    @classmethod
    def empty(cls, shape):
        return cls(*np.zeros((2, shape.endpoints), int))

    def bands(self):
        total = self.passed + self.failed
        rank = (self.passed * 1000 < total * 999).astype(int) + (self.passed * 100 < total * 95)
        return np.where(total > 0, rank, NO_BAND)


class Score:
    """Collects one run's measured and true results.

    The arrays have a row for each round and a column for each region.
    """

    def __init__(self, world, faults):
        shape, self.world = world.shape, world
        self.kind = np.full((shape.rounds, shape.regions), "", object)
        """The kind of fault, or empty for a clean region-round."""
        self.partly = np.zeros(self.kind.shape, bool)
        """Whether a `BadRegion` fault began or ended during the round."""
        for place, fault in faults.items():
            self.kind[place] = fault.kind
            self.partly[place] = isinstance(fault, BadRegion) and fault.end - fault.begin < 1
        self.lied = np.zeros(self.kind.shape, bool)
        """Whether the region reported a pass for a server that was down."""
        self.accused = np.zeros(self.kind.shape, bool)
        """Whether the dispatcher held that the region had done so."""
        self.hit = np.zeros(self.kind.shape)
        """The share of providers that the fault silenced, among those that would have passed."""
        self.discounted = np.zeros(self.kind.shape, bool)
        self.measured, self.truth = Verdicts.empty(shape), Verdicts.empty(shape)
        self.wrong_fails = self.wrong_passes = self.checks = 0

    def add(self, seen, discounted, passed, failed):
        working, made = self.world.state[seen.number] == WORKING, seen.made
        self.truth.passed[seen.planned] += working[seen.planned]
        self.truth.failed[seen.planned] += ~working[seen.planned]
        self.measured.passed += passed
        self.measured.failed += failed
        self.wrong_fails += int(np.count_nonzero(failed & working))
        self.wrong_passes += int(np.count_nonzero(passed & ~working))
        self.lied[seen.number, made.region[(made.seen == WORKING) & ~working[made.endpoint]]] = True
        self.accused[seen.number, [*map(int, seen.lying)]] = True
        self.checks += len(made.endpoint)
        self.discounted[seen.number] = discounted
        for region in np.flatnonzero(self.kind[seen.number]):
            own = (made.region == region) & (made.attempt == 1) & (made.lost | (made.seen == WORKING))
            providers = self.world.provider[made.endpoint[own]]
            tested = np.bincount(providers)
            dropped = np.count_nonzero(2 * np.bincount(providers, made.lost[own]) > tested)
            self.hit[seen.number, region] = dropped / max(1, np.count_nonzero(tested))


def score(shape, scenario):
    world, faults = World(shape), scenario(shape)
    result, regions = Score(world, faults), [str(region) for region in range(shape.regions)]
    history = History(platforms=[*map(str, range(len(PLATFORM_SHARES)))])
    for seen in fleet.run(world, faults):
        time = START + seen.number * ROUND_SECONDS
        if seen.number % ROUNDS_A_DAY == 0:
            history.begin_day(
                time, *(np.arange(n, dtype=np.uint64) for n in (shape.endpoints, world.providers))
            )
        decisions = dict.fromkeys(seen.lying, "false_passes")
        settled = settle_round(history, time, _as_checks(world, seen.made), regions, decisions)
        result.add(
            seen, [bool(one.cause) for one in settled.regions.values()], settled.passed, settled.failed
        )
    return result


def _as_checks(world, made):
    """Convert simulated checks to the arrays that analytics reads.

    Only a reply reveals a server's platform.
    """
    silent, measured = _SILENT[made.seen], made.seen != THROTTLED
    return Checks(
        endpoint=made.endpoint,
        provider=world.provider[made.endpoint],
        region=made.region,
        attempt=made.attempt,
        reason=made.seen,
        platform=world.platform[made.endpoint] * (measured & ~silent),
        passed=made.seen == WORKING,
        failed=measured & (made.seen != WORKING),
        replied=measured & ~silent,
        silent=silent,
        unresolved=_UNRESOLVED[made.seen],
        named=np.ones_like(silent),
        witnessed=_WITNESSED[made.seen],
        plain_reply=np.zeros_like(made.endpoint),
        last_region=made.last_region.astype(bool),
        control_reply=np.zeros_like(made.endpoint),
        control_genuine=np.zeros_like(silent),
    )
