"""Decides each endpoint's verdict for a round: pass, fail or neither. This is called settling the round.

One pass that counts is enough to pass. Failing takes up to three failures that count, depending on how the
endpoint did before, and usually needs a second region to agree. An endpoint with too few failures gets no
verdict, and the round does not affect its uptime.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from analytics.discounts.checks import Checks, Mask, any_by, count_by
from analytics.discounts.history import FAILED, PASSED, History
from analytics.discounts.regions import Judgement, judge_regions
from muster_core.method.tries import MOST_FAILURES, failures_needed, long_failure_seconds

_PLANNED_BY_METHOD_1 = 2


class Settled(NamedTuple):
    """Says which endpoints passed or failed one round, and which checks counted towards that."""

    regions: dict[str, Judgement]
    counts: Mask
    """For each check, whether it counts towards uptime.

    A failed check does not count if its endpoint had too few failures to fail the round.
    """
    passed: Mask
    failed: Mask
    """For each endpoint, whether it failed the round. An undecided endpoint neither passed nor failed."""


def settle_round(
    history: History,
    time: int,
    checks: Checks,
    regions: Sequence[str],
    decisions: Mapping[str, str],
    tries: int = MOST_FAILURES,
) -> Settled:
    """Decide whether each endpoint passed or failed one round, and add the results to `history`.

    Checks that were probably spoilt by a fault of our own are left out first. `tries` is the number of tries
    that the round allowed, and an endpoint never needs more failed checks than that to fail.
    """
    known, size = history.endpoints, len(history.endpoints)
    known["seen_at"][checks.endpoint] = time
    # A check without a reply learns the platform only from DNS, so it never replaces a known platform.
    unplaced = (checks.platform > 0) & (known["platform"][checks.endpoint] == 0) & checks.silent
    known["platform"][checks.endpoint[unplaced]] = checks.platform[unplaced]

    judgements, counts = judge_regions(history, time, checks, regions, decisions)
    if tries == _PLANNED_BY_METHOD_1:
        # Method 1 did not repeat a discounted first check. Counting a second try without its first would keep
        # passes and lose failures.
        discounted = np.array([name in judgements and bool(judgements[name].cause) for name in regions])
        counts &= any_by(checks.endpoint, (checks.attempt == 1) & ~discounted[checks.region], size)[
            checks.endpoint
        ]

    passed, failing = any_by(checks.endpoint, counts & checks.passed, size), counts & checks.failed
    failures = count_by(checks.endpoint, failing, size)
    for_long = (known["last"] == FAILED) & (
        known["failing_since"] <= time - long_failure_seconds(history.every)
    )
    all_silent = ~any_by(checks.endpoint, failing & ~checks.silent, size)
    needed = np.minimum(failures_needed(known["last"] == PASSED, for_long, all_silent), tries)
    failed = ~passed & (failures >= needed)
    if tries == MOST_FAILURES:
        failed &= for_long | _has_second_opinion(checks, counts, size)

    _remember(history, time, checks, counts, passed, ~passed & (failures > 0))
    return Settled(judgements, counts & (passed | failed)[checks.endpoint], passed, failed)


def _has_second_opinion(checks: Checks, counts: Mask, size: int) -> Mask:
    """Say for each endpoint whether enough regions have tried it for its failures to stand.

    That is so if two regions saw it fail, or if no working region that may check it is left to try.
    """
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
