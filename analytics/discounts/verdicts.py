"""Settles a round for each endpoint, from the checks that count."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from analytics.discounts.checks import Checks, Mask, any_by, count_by
from analytics.discounts.history import FAILED, PASSED, History
from analytics.discounts.regions import Judgement, judge_regions
from muster_core.method.tries import DAY, MOST_FAILURES, failures_needed

_PLANNED_BY_METHOD_1 = 2


class Settled(NamedTuple):
    regions: dict[str, Judgement]
    counts: Mask
    """Over checks. The failures of an endpoint whose round is not settled are left out."""
    passed: Mask
    failed: Mask
    """The verdicts, over endpoints."""


def settle_round(
    history: History,
    time: int,
    checks: Checks,
    regions: Sequence[str],
    decisions: Mapping[str, bool],
    tries: int = MOST_FAILURES,
) -> Settled:
    """`tries` is from the round's plan: no more failures can be asked for than were meant to be made."""
    known, size = history.endpoints, len(history.endpoints)
    known["seen_at"][checks.endpoint] = time
    # Silence shows the platform only by DNS, which knows less than a reply.
    unplaced = (checks.platform > 0) & (known["platform"][checks.endpoint] == 0) & checks.silent
    known["platform"][checks.endpoint[unplaced]] = checks.platform[unplaced]

    judgements, counts = judge_regions(history, time, checks, regions, decisions)
    if tries == _PLANNED_BY_METHOD_1:
        # Nothing was made again then, so a confirmation alone would keep passes and lose failures.
        discounted = np.array([name in judgements and bool(judgements[name].cause) for name in regions])
        counts &= any_by(checks.endpoint, (checks.attempt == 1) & ~discounted[checks.region], size)[
            checks.endpoint
        ]

    passed, failing = any_by(checks.endpoint, counts & checks.passed, size), counts & checks.failed
    failures = count_by(checks.endpoint, failing, size)
    for_a_day = (known["last"] == FAILED) & (known["failing_since"] <= time - DAY)
    all_silent = ~any_by(checks.endpoint, failing & ~checks.silent, size)
    needed = np.minimum(failures_needed(known["last"] == PASSED, for_a_day, all_silent), tries)
    failed = ~passed & (failures >= needed)
    if tries == MOST_FAILURES:
        failed &= for_a_day | _has_second_opinion(checks, counts, size)

    _remember(history, time, checks, counts, passed, ~passed & (failures > 0))
    return Settled(judgements, counts & (passed | failed)[checks.endpoint], passed, failed)


def _has_second_opinion(checks: Checks, counts: Mask, size: int) -> Mask:
    """Two regions saw it fail, or each working region has tried: then the others cannot measure it."""
    failed_in, untried = np.zeros(size, int), np.zeros(size, bool)
    for region in np.flatnonzero(np.bincount(checks.region[counts])):
        own = checks.region == region
        failed_in += any_by(checks.endpoint, own & counts & checks.failed, size)
        untried |= ~any_by(checks.endpoint, own, size)
    return (failed_in >= 2) | ~untried | any_by(checks.endpoint, checks.last_region, size)


def _remember(history: History, time: int, checks: Checks, counts: Mask, passed: Mask, failing: Mask) -> None:
    known = history.endpoints
    known["failing_since"][failing & (known["last"] != FAILED)] = time
    known["last"][failing] = FAILED
    known["last"][passed], known["passed_at"][passed] = PASSED, time
    replied = counts & checks.replied
    known["platform"][checks.endpoint[replied]] = checks.platform[replied]
    known["plain_reply"][checks.endpoint[replied]] = checks.plain_reply[replied]
