"""The servers, and what really happens to them. Nothing here depends on the fleet or its faults."""

from dataclasses import dataclass

import numpy as np

ROUND_SECONDS = 1800
ROUNDS_A_DAY = 48

DEAD, FLAKY, NEW, GATED = 0.15, 0.05, 0.05, 0.25
SIGMA = 0.5
SERVER_OUTAGES_A_DAY = 0.01
PROVIDER_OUTAGES_A_DAY = 0.005


@dataclass(frozen=True)
class Shape:
    endpoints: int
    regions: int
    seed: int
    days: int = 30
    background: float = 0.01
    """The mean chance that a check of a working server fails."""
    provider_outages: bool = True

    @property
    def rounds(self):
        return self.days * ROUNDS_A_DAY

    def random(self, *purpose):
        """Each purpose has its own stream, so that leaving one thing out changes no other."""
        return np.random.default_rng([self.seed, self.endpoints, self.regions, *purpose])


class World:
    """The arrays are over endpoints; `working` is over rounds and endpoints."""

    def __init__(self, shape):
        self.shape = shape
        random, size = shape.random(0), shape.endpoints
        self.provider = _providers(size)
        self.providers = int(self.provider[-1]) + 1
        self.first_region = random.integers(shape.regions, size=size)
        self.gated = random.random(size) < GATED
        self.joins = np.where(random.random(size) < NEW, random.integers(shape.rounds, size=size), 0)
        kind = random.random(size)
        self.dead = kind < DEAD
        self.flakiness = np.where(
            kind > 1 - FLAKY, np.exp(random.uniform(np.log(0.02), np.log(0.4), size)), 0
        )
        self.background = shape.background * random.lognormal(
            -(SIGMA**2) / 2, SIGMA, (shape.rounds, shape.regions)
        )

        self.working = np.tile(~self.dead, (shape.rounds, 1))
        for endpoint in random.integers(size, size=round(size * shape.days * SERVER_OUTAGES_A_DAY)):
            self.working[self._stretch(random), endpoint] = False
        if shape.provider_outages:
            # Besides those that chance picks, each of the five largest goes down once in ten days.
            picked = random.integers(
                self.providers, size=round(self.providers * shape.days * PROVIDER_OUTAGES_A_DAY)
            )
            for provider in [*picked, *list(range(5)) * max(1, shape.days // 10)]:
                hosted = slice(*np.searchsorted(self.provider, [provider, provider + 1]))
                self.working[self._stretch(random), hosted] = False

    def _stretch(self, random):
        """An outage lasts two hours at the median, and one in twenty lasts over a day."""
        start = random.integers(self.shape.rounds)
        return slice(start, start + max(1, round(random.lognormal(np.log(4), 1.5))))


def _providers(endpoints):
    """As in the public registry: the largest has an eighth, the k-th has 6%/k, and about half are alone."""
    sizes = [round(0.124 * endpoints)]
    while (size := round(0.06 * endpoints / (len(sizes) + 1))) >= 2:
        sizes.append(size)
    sizes += [1] * (endpoints - sum(sizes))
    return np.repeat(np.arange(len(sizes)), sizes)
