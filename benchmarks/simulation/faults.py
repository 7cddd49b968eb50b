"""Defines the faults of Muster's own network that the simulation injects.

A scenario is a function that returns a mapping from (round, region) to the fault in that region and round.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.simulation.world import ROUNDS_A_DAY as DAY


class Fault(NamedTuple):
    kind: str
    share: float = 1
    """The share of providers that cannot be reached or, with `timed`, the share of the round that is
    affected.
    """
    pick: int = 0
    """Selects the affected providers. Faults with the same `pick` affect the same providers."""
    timed: bool = False
    reason: str = "connect_timeout"

    @property
    def spares_witnesses(self):
        """Whether the worker's test of its own DNS succeeds, as it does unless the fault is total."""
        return self.share < 1

    def hits(self, world, endpoints, moment):
        """Return which checks the fault spoils, given when in the round each check is made."""
        random = world.shape.random(3, self.pick)
        if self.timed:
            begin = random.uniform(0, 1 - self.share)
            return (begin <= moment) & (moment < begin + self.share)
        return (random.random(world.providers) < self.share)[world.provider[endpoints]]


class BadRegion(NamedTuple):
    """A fault that decides the result of a region's every check, from `begin` to `end` of the round."""

    kind: str
    begin: float = 0
    end: float = 1

    def covers(self, moment):
        return (self.begin <= moment) & (moment < self.end)


NO_WORKERS = Fault("no workers")
ALL_NAMES, LISTED_NAMES, ONLY_PASSES = LIES = ("all_names", "listed_names", "only_passes")
STOPS, GATEWAY = "stops", "gateway_429"
_SPELL_EVERY = 16
_SPELL_ROUNDS = (1, 3, 8)


def clean(shape):
    return {}


def sudden(shape):
    """Inject sudden faults of every kind into a tenth of each region's rounds, plus three fixed ones."""
    random, faults = shape.random(2), {}
    for number in range(shape.rounds):
        for region in range(shape.regions):
            pick = number * shape.regions + region
            share = float(np.exp(random.uniform(np.log(0.02), np.log(0.8))))
            kinds = [
                Fault("blackout"),
                Fault("partial loss", share, pick),
                Fault("partial loss", share, pick),
                # Names that are still cached go on working.
                Fault("resolver failure", random.uniform(0.3, 1), pick, reason="name_not_found"),
                Fault("minutes within a round", share, pick, timed=True),
            ]
            if random.random() < 0.09:
                faults[number, region] = kinds[random.integers(len(kinds))]
        if random.random() < 0.01:
            fault = Fault("all regions at once", random.uniform(0.1, 1), number)
            faults |= {(number, region): fault for region in range(shape.regions)}
    third = shape.rounds // 3
    long = min(3 * DAY, third)
    faults |= {(third + later, 0): Fault("blackout of three days") for later in range(long)}
    faults |= {(2 * third + later, shape.regions - 1): NO_WORKERS for later in range(long // 6)}
    faults[0, 0] = Fault("the very first round")
    return faults


def unreachable(shape):
    """Make 3% of providers permanently unreachable from the first region."""
    return {(number, 0): Fault("never reached", 0.03) for number in range(shape.rounds)}


def ramp(shape):
    """Make the first region lose more and more providers, starting a third of the way in, up to 30% in two
    days.
    """
    begin = shape.rounds // 3
    return {(begin + later, 0): Fault("ramp", 0.3 * (later + 1) / (2 * DAY)) for later in range(2 * DAY)}


def noisy_ramp(shape):
    """Inject the same fault as `ramp`, but lose different providers in each round."""
    return {(number, region): fault._replace(pick=number) for (number, region), fault in ramp(shape).items()}


def spells(kind, shape):
    """Give one region after another a spell of a `BadRegion` fault, every eight hours.

    A spell begins in mid-round, lasts for one, three or eight more whole rounds, and ends in mid-round.
    """
    random, faults = shape.random(2), {}
    for spell, first in enumerate(range(_SPELL_EVERY // 2, shape.rounds, _SPELL_EVERY)):
        region, last = spell % shape.regions, first + 1 + int(random.choice(_SPELL_ROUNDS))
        faults |= {(number, region): BadRegion(kind) for number in range(first, last)}
        faults[first, region] = BadRegion(kind, begin=random.random())
        faults[last, region] = BadRegion(kind, end=random.random())
    return {place: fault for place, fault in faults.items() if place[0] < shape.rounds}


def stops(shape):
    """In every fourth round, stop one region's workers for the rest of the round."""
    random = shape.random(2)
    return {
        (number, number // 4 % shape.regions): BadRegion(STOPS, begin=random.random())
        for number in range(3, shape.rounds, 4)
    }


BAD_REGIONS = {kind: partial(spells, kind) for kind in (*LIES, GATEWAY)} | {STOPS: stops}
SCENARIOS = {scenario.__name__: scenario for scenario in (clean, sudden, unreachable, ramp, noisy_ramp)}
SCENARIOS |= BAD_REGIONS
