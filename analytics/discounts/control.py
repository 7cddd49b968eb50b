"""Uses the control URL, an address that should always answer, to show that our own network worked.

When many servers fail alike, other rules guess that the fault is ours, such as a lost connection or a captive
portal. If the control URL gave its normal reply at the same moments, that guess is overruled, and the
failures count against the servers.

A captive portal answers for the control URL too, so not every reply is normal. A reply is normal if the
region got the same one when nothing was in doubt, or if the worker saw that no portal would have sent it.
"""

from collections.abc import Mapping

import numpy as np

from analytics.discounts.checks import Checks, Mask, any_by
from analytics.discounts.history import FAILED, History, RegionHistory
from muster_core.method.dropouts import NEARLY_ALL


def vouched_checks(history: History, checks: Checks, own: Mapping[str, Mask]) -> Mask:
    """Select the checks during which our own network is known to have worked.

    The evidence is that the control URL, an address that should always answer, gave its normal reply. `own`
    selects each region's checks, by the region's name.
    """
    vouched = checks.control_genuine.copy()
    for name, mask in own.items():
        if usual := history.region(name).control_reply:
            vouched |= mask & (checks.control_reply == usual)
    return vouched


def is_cleared(history: History, checks: Checks, own: Mask, vouched: Mask) -> bool:
    """Say whether a region's many failures are real, and not a fault of its own network.

    The evidence is the control URL, an address that should always answer. `own` selects the region's checks,
    and `vouched` selects the checks during which the control URL answered normally. For nearly every
    suspicious first check, the control URL must have answered normally in this region, or in another region
    that saw the same endpoint fail. The answer is False if most of those endpoints work from other regions.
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
    """Remember how the control URL, which tests our own network, normally replies to this region.

    The normal reply is the commonest one during the checks that passed. Call this only for a round in which
    the region's network was not in doubt.
    """
    seen = counted.control_reply[counted.passed & (counted.control_reply > 0)]
    if len(seen):
        replies, counts = np.unique(seen, return_counts=True)
        region.control_reply = int(replies[counts.argmax()])
