"""Defines the faults of Muster's own network that the simulation injects.

A scenario is a function that returns a mapping from (round, region) to the fault in that region and round.
"""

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


NO_WORKERS = Fault("no workers")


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


SCENARIOS = {scenario.__name__: scenario for scenario in (clean, sudden, unreachable, ramp, noisy_ramp)}
