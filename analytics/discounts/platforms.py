"""Finds a platform that has failed under many providers, while others work."""

import numpy as np

from analytics.discounts.checks import Mask, Numbers, commonest_by
from analytics.discounts.history import History
from muster_core.method.dropouts import MIN_DROPOUTS

LEAST_SHARE = 0.25
TIMES_THE_REST = 3
MOST_AT_ONCE = 3
"""Platforms run on each other, so a few may fail together. More is no platform's doing."""


def platforms_of(history: History, endpoints: Numbers, providers: Numbers) -> Numbers:
    """Over providers: the commonest that is known among these endpoints of theirs."""
    platform = history.endpoints["platform"][endpoints]
    known = platform > 0
    return commonest_by(providers[known], platform[known], history.platforms, len(history.provider_keys))


def failing_platforms(platform: Numbers, failed: Mask) -> Numbers:
    """Both arrays are over the providers that should have worked. Platform 0 stands for none known."""
    total = np.bincount(platform, minlength=1)
    lost = np.bincount(platform[failed], minlength=len(total))
    down = (lost >= MIN_DROPOUTS) & (lost >= LEAST_SHARE * total)
    down[0] = False
    others, others_lost = total[~down].sum(), lost[~down].sum()
    if down.sum() > MOST_AT_ONCE or 2 * others_lost >= others:
        return np.zeros(0, np.intp)
    return np.flatnonzero(down & (lost * (others + 1) >= TIMES_THE_REST * (others_lost + 0.5) * total))
