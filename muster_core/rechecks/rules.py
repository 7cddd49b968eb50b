"""Limits which URLs a visitor of the site may have checked or submit, and how often.

The site applies these rules so that it can refuse at once. The dispatcher applies them again, and has the
last word.
"""

import math
import re
import time

from limits import RateLimitItemPerMinute
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.errors import BadInput

PER_VISITOR = RateLimitItemPerMinute(10)
PER_ADDRESS = RateLimitItemPerMinute(12)
OVERALL = RateLimitItemPerMinute(60)
REPEAT_SECONDS = 30
"""A visitor who asks for a URL within this many seconds of its last recheck is shown that recheck."""

HAS_SECRET = (
    "That URL seems to hold a key or a password, so it was not checked. Run `muster check URL` on "
    "your own machine instead, which sends the key only to that server."
)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ._-]{0,79}")


class Limited(BadInput):
    """A request was refused because of a rate limit, and can be made again after `seconds`."""

    def __init__(self, cause: str, seconds: float) -> None:
        self.seconds = max(1, math.ceil(seconds))
        super().__init__(f"{cause} Try again in {self.seconds} s.")


def checkable(text: str) -> str:
    """Return the normalised URL, or raise `BadInput` with a message for the person who asked."""
    try:
        # Normalise twice, because converting the host to ASCII can push the URL over the length limit.
        return normalise(normalise(text))
    except BadUrl as error:
        raise BadInput(f"Cannot check that: {error}.") from None


def listing_name(text: str) -> str:
    """Return the tidied name for a submitted URL, or raise `BadInput`.

    Slashes are refused so that the name cannot imitate a registry name or a URL, and only ASCII is allowed so
    that it cannot imitate another name with look-alike letters.
    """
    name = " ".join(text.split())
    if name and not _NAME.fullmatch(name):
        raise BadInput(
            "That name cannot be used. Use up to 80 ASCII letters, digits, spaces, dots, hyphens and "
            "underscores, and start with a letter or a digit."
        )
    return name


class Allowance:
    """Limits the requests per minute, for each visitor and for all visitors together.

    A minute starts with its first request, and refused requests are not counted.
    """

    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def take(self, visitor: str) -> None:
        """Count one request from the visitor, or raise `Limited`."""
        quotas = (
            (
                PER_VISITOR,
                f"visitor {visitor}",
                f"You have made {PER_VISITOR.amount} requests within a minute, which is the limit.",
            ),
            (OVERALL, "everyone", "Too many people are asking for checks just now."),
        )
        for limit, key, cause in quotas:
            if not self._limiter.test(limit, key):
                raise Limited(cause, self._limiter.get_window_stats(limit, key).reset_time - time.time())
        for limit, key, _ in quotas:
            self._limiter.hit(limit, key)
