"""Checks the world round by round, as the dispatcher and workers would, with and without our faults."""

from typing import NamedTuple

import numpy as np

from benchmarks.simulation.faults import SILENT

# As in the dispatcher, a region gets no confirmations once it has missed this much more than the best.
TOLERATED_EXCESS = 0.1


class Round(NamedTuple):
    """The arrays are over endpoints. A first check that was reported and failed has a confirmation."""

    number: int
    planned: np.ndarray
    reported: np.ndarray
    region: np.ndarray
    passed: np.ndarray
    confirming_region: np.ndarray
    confirmed: np.ndarray
    moment: np.ndarray
    lost: np.ndarray
    """First checks that would have passed but for our fault."""
    truth: np.ndarray
    """Whether the verdict would be `pass` with no fault of ours."""


def run(world, faults):
    shape = world.shape
    everyone = np.arange(shape.endpoints)
    for number in range(shape.rounds):
        first_luck, second_luck, moment, choice = shape.random(1, number).random((4, shape.endpoints))
        region = (world.first_region + number) % shape.regions
        planned = world.joins <= number
        missed = np.zeros((shape.regions, shape.endpoints), bool)
        silent = np.zeros(shape.regions, bool)
        for place in range(shape.regions):
            if fault := faults.get((number, place)):
                silent[place] = fault is SILENT
                missed[place] = fault.hits(world, moment)

        def passes(luck, place, number=number):
            return world.working[number] & (luck >= world.flakiness + world.background[number, place])

        would_pass = passes(first_luck, region)
        reported = planned & ~silent[region]
        passed = reported & would_pass & ~missed[region, everyone]
        usual = (region + 1 + (choice * (shape.regions - 1)).astype(int)) % shape.regions
        confirming = usual
        if missed.any() and shape.regions > 1:
            confirming = _healthy_region(shape, usual, region, moment, reported & ~world.dead, passed, silent)
        confirmed = reported & ~passed & passes(second_luck, confirming) & ~missed[confirming, everyone]
        lost = reported & would_pass & ~passed
        truth = would_pass | passes(second_luck, usual)
        yield Round(number, planned, reported, region, passed, confirming, confirmed, moment, lost, truth)


def _healthy_region(shape, usual, region, moment, expected, passed, silent):
    """Another region that has looked healthy so far in this round; failing that, the one doing best."""
    order = np.argsort(moment)
    missing = np.empty((shape.regions, shape.endpoints))
    for place in range(shape.regions):
        tried = (expected & (region == place))[order]
        missing[place, order] = np.cumsum(tried & ~passed[order]) / (np.cumsum(tried) + 10)
    missing[silent] = np.inf
    healthy = missing <= missing.min(axis=0) + TOLERATED_EXCESS
    everyone = np.arange(shape.endpoints)
    chosen = missing.argmin(axis=0)
    for step in reversed(range(shape.regions)):
        candidate = (usual + step) % shape.regions
        chosen = np.where(healthy[candidate, everyone] & (candidate != region), candidate, chosen)
    return chosen
