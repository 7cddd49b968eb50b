"""Applies the rules of analytics to a simulated fleet's checks, and compares the results with the truth."""

from dataclasses import dataclass

import numpy as np

from analytics.discounts.checks import Checks
from analytics.discounts.history import History
from analytics.discounts.verdicts import settle_round
from benchmarks.simulation import fleet
from benchmarks.simulation.fleet import SEEN, START
from benchmarks.simulation.world import PLATFORM_SHARES, ROUND_SECONDS, ROUNDS_A_DAY, SILENT, WORKING, World

NO_BAND = -1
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

    The arrays `kind`, `hit` and `discounted` have a row for each round and a column for each region.
    """

    def __init__(self, world, faults):
        shape, self.world = world.shape, world
        self.kind = np.full((shape.rounds, shape.regions), "", object)
        """The kind of fault, or empty for a clean region-round."""
        for place, fault in faults.items():
            self.kind[place] = fault.kind
        self.hit = np.zeros(self.kind.shape)
        """The share of providers that the fault silenced, among those that would have passed."""
        self.discounted = np.zeros(self.kind.shape, bool)
        self.measured, self.truth = Verdicts.empty(shape), Verdicts.empty(shape)
        self.wrong_fails = self.checks = 0

    def add(self, seen, discounted, passed, failed):
        working, made = self.world.state[seen.number] == WORKING, seen.made
        self.truth.passed[seen.planned] += working[seen.planned]
        self.truth.failed[seen.planned] += ~working[seen.planned]
        self.measured.passed += passed
        self.measured.failed += failed
        self.wrong_fails += int(np.count_nonzero(failed & working))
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
        settled = settle_round(history, time, _as_checks(world, seen.made), regions, {})
        result.add(
            seen, [bool(one.cause) for one in settled.regions.values()], settled.passed, settled.failed
        )
    return result


def _as_checks(world, made):
    """Convert simulated checks to the arrays that analytics reads.

    Only a reply reveals a server's platform.
    """
    silent = made.seen >= SILENT
    return Checks(
        endpoint=made.endpoint,
        provider=world.provider[made.endpoint],
        region=made.region,
        attempt=made.attempt,
        reason=made.seen,
        platform=world.platform[made.endpoint] * ~silent,
        passed=made.seen == WORKING,
        failed=made.seen != WORKING,
        replied=~silent,
        silent=silent,
        unresolved=_UNRESOLVED[made.seen],
        named=np.ones_like(silent),
        witnessed=_WITNESSED[made.seen],
        plain_reply=np.zeros_like(made.endpoint),
        last_region=made.last_region.astype(bool),
        control_reply=np.zeros_like(made.endpoint),
        control_genuine=np.zeros_like(silent),
    )
