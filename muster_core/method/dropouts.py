"""Tests whether so many providers went silent in one region that the fault is probably Muster's own.

A provider is a group of servers, normally those under one domain such as `example.com`. It drops out if its
servers passed last time and mostly give no answer in this round of checks. A few dropouts are normal, so the
count is compared with the same region's recent rounds, which are called its baseline.
"""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

BASELINE_ROUNDS = 96
MIN_DROPOUTS = 5
NEARLY_ALL = 0.9
MAX_CHANCE = 1e-5
DEVIATIONS = 5
MARGIN = 0.07
# A baseline starts as if 1 of 33 providers had dropped out, and as if 4 rounds had shown a wide spread.
_PRIOR_DROPOUTS, _PRIOR_PROVIDERS = 1, 33
_PRIOR_SPREAD, _PRIOR_ROUNDS = 0.5, 4

Baseline = Sequence[tuple[int, int]]
"""For each recent round, the number of providers tested and the number of dropouts among them."""


class Usual(NamedTuple):
    """Holds the share of providers (domains) that normally stop answering a region between two rounds.

    `rate` is that share, and `spread` says how much it varies between rounds of checks.
    """

    rate: float
    spread: float
    """The standard deviation of the rate's logarithm from round to round, beyond that of chance alone."""

    def limit(self, providers: int) -> float:
        """Return how many providers must stop answering at once to stand out from ordinary bad luck."""
        expected = providers * self.rate
        bad_round = expected * max(2, math.exp(DEVIATIONS * self.spread))
        # However wide the spread, a drop of this size always stands out.
        gross = max(3 * expected, expected + MARGIN * providers)
        return max(MIN_DROPOUTS, min(gross, bad_round + 2 * math.sqrt(bad_round)))

    def is_exceeded(self, providers: int, dropouts: int) -> bool:
        """Return whether so many providers stopped answering at once that our network is the likely cause.

        `dropouts` of the `providers` stopped. That count must reach `limit`, and be very unlikely by chance.
        """
        return (
            dropouts >= self.limit(providers) and binomial_tail(dropouts, providers, self.rate) < MAX_CHANCE
        )


def usual_of(baseline: Baseline) -> Usual:
    """Estimate what share of providers normally stop answering a region, and how much that share varies.

    `baseline` gives, for each recent round of checks, how many providers were tested and how many of them
    stopped answering.
    """
    providers, dropouts = (sum(round[part] for round in baseline) for part in (0, 1))
    rate = (dropouts + _PRIOR_DROPOUTS) / (providers + _PRIOR_PROVIDERS)
    # A round with few dropouts says little about the spread.
    weight = sum((count / (count + 4)) ** 2 for _, count in baseline)
    if not weight:
        return Usual(rate, _PRIOR_SPREAD)
    logs = [math.log((count + 0.5) / tested) for tested, count in baseline]
    seen = fmean([value**2 for value in logs]) - fmean(logs) ** 2
    beyond_chance = max(0, seen - fmean(1 / (count + 0.5) for _, count in baseline))
    variance = (weight * beyond_chance + _PRIOR_ROUNDS * _PRIOR_SPREAD**2) / (weight + _PRIOR_ROUNDS)
    return Usual(rate, math.sqrt(variance))


def binomial_tail(successes: int, trials: int, rate: float) -> float:
    """Return the probability of at least `successes` successes in `trials` trials with the given rate."""
    if successes == 0:
        return 1.0
    total = 0.0
    for count in range(successes, trials + 1):
        ways = math.lgamma(trials + 1) - math.lgamma(count + 1) - math.lgamma(trials - count + 1)
        total += (term := math.exp(ways + count * math.log(rate) + (trials - count) * math.log1p(-rate)))
        if count > trials * rate and term <= total * 1e-12:
            break
    return min(1.0, total)
