"""Lets the control URL overrule the guesses that a region's failures are our own fault.

The tests for a mass failure and for a portal see only that many servers failed alike. If the operator's
control URL gave its normal reply at the same moments, our network worked, and the failures are the servers'.

A portal answers for the control URL too, so not every reply is normal. A reply is normal if it is the one
that the region last got in an untroubled round, or if the worker saw that no portal would have sent it.
"""

from collections.abc import Mapping

import numpy as np

from analytics.discounts.checks import Checks, Mask, any_by
from analytics.discounts.history import FAILED, History, RegionHistory
from muster_core.method.dropouts import NEARLY_ALL


def vouched_checks(history: History, checks: Checks, own: Mapping[str, Mask]) -> Mask:
    """Select the checks during which the control URL gave its normal reply.

    `own` selects each region's checks, by the region's name.
    """
    vouched = checks.control_genuine.copy()
    for name, mask in own.items():
        if usual := history.region(name).control_reply:
            vouched |= mask & (checks.control_reply == usual)
    return vouched


def is_cleared(history: History, checks: Checks, own: Mask, vouched: Mask) -> bool:
    """Say whether the control URL shows that a region is not to blame for its failures.

    `own` selects the region's checks. Nearly all of its suspicious first checks must be confirmed: the
    control URL answered normally either in this region, or in another region that saw the same endpoint fail.
    A region is not cleared if most of the servers that it lost answer other regions.
    """
    size, suspect = len(history.endpoints), checks.silent | (checks.plain_reply > 0)
    doubted = own & suspect & (checks.attempt == 1)
    # Servers that were dead already say little about this round.
    if (news := doubted & (history.endpoints["last"][checks.endpoint] != FAILED)).any():
        doubted = news
    if not doubted.any():
        return False
    fails_elsewhere = any_by(checks.endpoint, ~own & vouched & checks.failed, size)[checks.endpoint]
    works_elsewhere = any_by(checks.endpoint, ~own & checks.passed & ~suspect, size)[checks.endpoint]
    confirmed = vouched | (checks.failed & fails_elsewhere)
    return bool(confirmed[doubted].mean() >= NEARLY_ALL and works_elsewhere[doubted].mean() <= 0.5)


def learn_normal_reply(region: RegionHistory, counted: Checks) -> None:
    """Remember the control URL's commonest reply during the checks that passed, as the region's normal reply.

    Call this only for a round that raised no doubt.
    """
    seen = counted.control_reply[counted.passed & (counted.control_reply > 0)]
    if len(seen):
        replies, counts = np.unique(seen, return_counts=True)
        region.control_reply = int(replies[counts.argmax()])
