"""Finds a hosting platform that has failed, while servers elsewhere work.

When a platform goes down, many unrelated providers fail at once, which looks like a fault of our own network.
But that outage is real and must count. A platform is taken to have failed if a large share of its providers
fail, and that share is several times the share among the other providers.
"""

import numpy as np

from analytics.discounts.checks import Mask, Numbers, commonest_by
from analytics.discounts.history import History
from muster_core.method.dropouts import MIN_DROPOUTS

LEAST_SHARE = 0.25
TIMES_THE_REST = 3
MOST_AT_ONCE = 3
"""A few platforms may fail together, since some run on others. If more fail, no platform is blamed."""


def platforms_of(history: History, endpoints: Numbers, providers: Numbers) -> Numbers:
    """Return the hosting platform on which each provider has most of the given endpoints.

    A platform is given as its index in `history.platforms`, and 0 means that none is known.
    """
    platform = history.endpoints["platform"][endpoints]
    known = platform > 0
    return commonest_by(providers[known], platform[known], history.platforms, len(history.provider_keys))


def failing_platforms(platform: Numbers, failed: Mask) -> Numbers:
    """Return the ids of the hosting platforms on which far more providers failed than elsewhere.

    Both arrays have one element for each provider that should have worked. Platform 0 means unknown.
    """
    total = np.bincount(platform, minlength=1)
    lost = np.bincount(platform[failed], minlength=len(total))
    down = (lost >= MIN_DROPOUTS) & (lost >= LEAST_SHARE * total)
    down[0] = False
    others, others_lost = total[~down].sum(), lost[~down].sum()
    if down.sum() > MOST_AT_ONCE or 2 * others_lost >= others:
        return np.zeros(0, np.intp)
    return np.flatnonzero(down & (lost * (others + 1) >= TIMES_THE_REST * (others_lost + 0.5) * total))
