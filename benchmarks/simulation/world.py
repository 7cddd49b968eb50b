"""Simulates the servers and their real outages. Nothing here depends on the fleet or on its faults."""

from dataclasses import dataclass

import numpy as np

ROUND_SECONDS = 1800
ROUNDS_A_DAY = 48

WORKING, LOUD, SILENT = 0, 1, 2
DEAD, FLAKY, NEW, GATED, REGIONAL = 0.15, 0.05, 0.05, 0.25, 0.02
EVERYWHERE = -1
PLATFORM_SHARES = (0.45, 0.25, 0.08, 0.06, 0.05, 0.04, 0.03, 0.02, 0.02)
"""The share of providers on each hosting platform. The first share is for those on no known platform."""
SERVER_OUTAGES_A_DAY = 0.01
PROVIDER_OUTAGES_A_DAY = 0.005
SHARED_OUTAGES_A_DAY = 0.5
BACKGROUNDS = {"noisy": (0.01, 0.5), "quiet": (0.003, 0), "lossless": (0, 0)}
"""The mean chance that a check is lost on its way, and the spread of its logarithm by round and region."""


@dataclass(frozen=True)
class Shape:
    """The size, the length and the random seed of a simulation."""

    endpoints: int
    regions: int
    seed: int
    days: int = 30
    background: str = "noisy"
    dead: float = DEAD
    """The share of servers that never work."""
    deceptive: bool = False
    """Whether the servers make false passes hard to recognise.

    If so, no server has a certificate to prove that it gave the answer, all hosts of a provider answer
    alike, and some providers really work from only one region.
    """

    @property
    def rounds(self):
        return self.days * ROUNDS_A_DAY

    def random(self, *purpose):
        """Return a separate random generator for each purpose, so that changing one part leaves the others
        alone.
        """
        return np.random.default_rng([self.seed, self.endpoints, self.regions, *purpose])


class World:
    """The simulated servers, as arrays with one item for each endpoint.

    `state` holds the truth about each server, with a row for each round and a column for each endpoint.
    """

    def __init__(self, shape):
        self.shape = shape
        random, size = shape.random(0), shape.endpoints
        self.provider = _providers(size)
        self.providers = int(self.provider[-1]) + 1
        self.platform = random.choice(len(PLATFORM_SHARES), self.providers, p=PLATFORM_SHARES)[self.provider]
        self.turns = random.integers(shape.regions, size=size)
        """Where each endpoint stands in its rotation through the regions at the start."""
        self.gated = random.random(size) < GATED
        self.joins = np.where(random.random(size) < NEW, random.integers(shape.rounds, size=size), 0)
        mean, spread = BACKGROUNDS[shape.background]
        self.background = mean * random.lognormal(-(spread**2) / 2, spread, (shape.rounds, shape.regions))

        kind, manner = random.random(size), random.choice([LOUD, SILENT], size).astype(np.uint8)
        self.dead, flaky = kind < shape.dead, np.flatnonzero(kind > 1 - FLAKY)
        self.state = np.tile(manner * self.dead, (shape.rounds, 1))
        flakiness = np.exp(random.uniform(np.log(0.02), np.log(0.4), len(flaky)))
        self.state[:, flaky] = manner[flaky] * (random.random((shape.rounds, len(flaky))) < flakiness)
        for endpoint in random.integers(size, size=random.poisson(size * shape.days * SERVER_OUTAGES_A_DAY)):
            self._fail(random, [endpoint])
        # Besides those that chance picks, each of the five largest goes down once in ten days.
        outages = random.poisson(self.providers * shape.days * PROVIDER_OUTAGES_A_DAY)
        for provider in [
            *random.integers(self.providers, size=outages),
            *[*range(5)] * max(1, shape.days // 10),
        ]:
            self._fail(random, np.arange(*np.searchsorted(self.provider, [provider, provider + 1])))

        self.only_from = self._homes()[self.provider]
        """The only region that can reach each endpoint, or `EVERYWHERE`."""

        self.shared_outage = np.zeros(shape.rounds, bool)
        for number in range(round(shape.days * SHARED_OUTAGES_A_DAY)):
            # In turn: a platform goes silent, a platform answers errors, and 12% of all providers do.
            hit = self.platform == random.integers(1, len(PLATFORM_SHARES))
            if number % 3 == 2:
                hit = (random.random(self.providers) < 0.12)[self.provider]
            self.shared_outage[self._fail(random, np.flatnonzero(hit), LOUD if number % 3 else SILENT)] = (
                hit.any()
            )

    def _homes(self):
        """Return the only region that can reach each provider, or `EVERYWHERE`.

        The providers with such a region include the smallest that has three hosts, because three hosts
        that answer alike in one region look just like the work of a lying resolver.
        """
        homes, random = np.full(self.providers, EVERYWHERE), self.shape.random(4)
        if self.shape.deceptive:
            regional = [
                *np.flatnonzero(np.bincount(self.provider) >= 3)[-1:],
                *random.choice(self.providers, max(1, round(REGIONAL * self.providers)), replace=False),
            ]
            homes[regional] = random.integers(self.shape.regions, size=len(regional))
        return homes

    def _fail(self, random, endpoints, manner=None):
        """Give the endpoints an outage, and return its rounds. The median is two hours, and 5% last over a
        day.
        """
        start = random.integers(self.shape.rounds)
        stretch = slice(start, start + max(1, round(random.lognormal(np.log(4), 1.5))))
        self.state[stretch, endpoints] = manner or random.choice([LOUD, SILENT])
        return stretch


def _providers(endpoints):
    """Return each endpoint's provider, with the providers sized as in the public registry.

    The largest has an eighth of the endpoints, the k-th has 6% / k, and about half of the endpoints have
    their own.
    """
    sizes = [max(1, round(0.124 * endpoints))]
    while (size := round(0.06 * endpoints / (len(sizes) + 1))) >= 2:
        sizes.append(size)
    sizes += [1] * (endpoints - sum(sizes))
    return np.repeat(np.arange(len(sizes)), sizes)
