"""Runs a scenario past four detectors, and holds what each does against the truth."""

from dataclasses import dataclass

import numpy as np

from analytics.discounts.history import History
from analytics.discounts.mass_failure import FirstChecks, judge_round
from benchmarks.simulation import fleet
from benchmarks.simulation.faults import SILENT
from benchmarks.simulation.world import ROUND_SECONDS, ROUNDS_A_DAY, World

START = 1_767_225_600  # 2026-01-01
DETECTORS = ("muster", "none", "fixed", "perfect")
FIXED_FAILURE_RATE = 0.3
NO_BAND = -1


@dataclass
class Tally:
    """What one detector did. `discounted` is over rounds and regions, the counts over endpoints."""

    discounted: np.ndarray
    passed: np.ndarray
    failed: np.ndarray
    blamed: int = 0
    """Fail verdicts that would have been a pass without our faults."""

    @classmethod
    def empty(cls, shape):
        return cls(np.zeros((shape.rounds, shape.regions), bool), *np.zeros((2, shape.endpoints), int))

    def bands(self):
        total = self.passed + self.failed
        rank = (self.passed * 1000 < total * 999).astype(int) + (self.passed * 100 < total * 95)
        return np.where(total > 0, rank, NO_BAND)


@dataclass
class Score:
    """The arrays are over rounds and regions."""

    kind: np.ndarray
    """The kind of fault, or empty for a clean region-round."""
    hit: np.ndarray
    """The share of the providers that would have passed which the fault made drop out."""
    tallies: dict
    truth: Tally

    def in_true_band(self, detector):
        return self.tallies[detector].bands() == self.truth.bands()


def score(shape, scenario):
    world, faults = World(shape), scenario(shape)
    size = (shape.rounds, shape.regions)
    tallies = {name: Tally.empty(shape) for name in DETECTORS}
    result = Score(np.full(size, "", object), np.zeros(size), tallies, Tally.empty(shape))
    history = History()
    for seen in fleet.run(world, faults):
        own = [seen.reported & (seen.region == region) for region in range(shape.regions)]
        for region in range(shape.regions):
            if fault := faults.get((seen.number, region)):
                result.kind[seen.number, region] = fault.kind
                result.hit[seen.number, region] = 0 if fault is SILENT else _hit(world, seen, own[region])
        judgements = _judge(history, world, seen, own)
        discounts = {
            "muster": [judgement.discounted for judgement in judgements],
            "none": [False] * shape.regions,
            "fixed": [(mask & ~seen.passed).sum() > FIXED_FAILURE_RATE * mask.sum() for mask in own],
            "perfect": [(mask & seen.lost).any() for mask in own],
        }
        set_aside = np.array([judgement.set_aside for judgement in judgements])
        for name, discounted in discounts.items():
            _count(tallies[name], world, seen, np.array(discounted), set_aside if name == "muster" else None)
        result.truth.passed += seen.planned & seen.truth
        result.truth.failed += seen.planned & ~seen.truth
    return result


def _judge(history, world, seen, own):
    """Muster's own test, given the checks directly."""
    time = START + seen.number * ROUND_SECONDS
    if seen.number % ROUNDS_A_DAY == 0:
        history.begin_day(
            time, *(np.arange(size, dtype=np.uint64) for size in (len(seen.passed), world.providers))
        )
    checks = {}
    for region, mask in enumerate(own):
        endpoints = np.flatnonzero(mask)
        passed = seen.passed[endpoints]
        checks[str(region)] = FirstChecks(endpoints, world.provider[endpoints], passed, replied=passed)
    return list(judge_round(history, time, checks, {}).values())


def _hit(world, seen, own):
    lost = np.bincount(world.provider[own & seen.lost], minlength=world.providers)
    passing = lost + np.bincount(world.provider[own & seen.passed], minlength=world.providers)
    return (2 * lost > passing).sum() / max(1, np.count_nonzero(passing))


def _count(tally, world, seen, discounted, set_aside):
    counts = seen.reported & ~discounted[seen.region]
    first, second = counts, counts & ~seen.passed & ~discounted[seen.confirming_region]
    if set_aside is not None and set_aside.any():
        first = first & ~set_aside[seen.region, world.provider]
        second = second & ~set_aside[seen.confirming_region, world.provider]
    passed = (first & seen.passed) | (second & seen.confirmed)
    failed = (first | second) & ~passed
    tally.discounted[seen.number] = discounted
    tally.passed += passed
    tally.failed += failed
    tally.blamed += int((failed & seen.truth).sum())
