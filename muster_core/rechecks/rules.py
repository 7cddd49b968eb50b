"""What a visitor may ask, and how often. The site answers early by this; the dispatcher decides."""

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
"""Within this time, a URL's last result answers for it."""

HAS_SECRET = (
    "That URL seems to hold a key or a password, and the fleet takes none with a request. "
    "Run `muster check URL` on your own machine, which sends it only to that server."
)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9 ._-]{0,79}")


class Limited(BadInput):
    def __init__(self, cause: str, seconds: float) -> None:
        self.seconds = max(1, math.ceil(seconds))
        super().__init__(f"{cause} Try again in {self.seconds} s.")


def checkable(text: str) -> str:
    try:
        # Twice, since its host may grow past the limit when it is spelt in ASCII.
        return normalise(normalise(text))
    except BadUrl as error:
        raise BadInput(f"Cannot check that: {error}.") from None


def listing_name(text: str) -> str:
    """Without a slash it passes for no registry's name or URL, and in ASCII for no look-alike."""
    name = " ".join(text.split())
    if name and not _NAME.fullmatch(name):
        raise BadInput("A name has up to 80 ASCII letters, digits, spaces, dots, hyphens and underscores.")
    return name


class Allowance:
    """Counts visitors' requests. A minute begins with its first request, and a refusal is not counted."""

    def __init__(self) -> None:
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    def take(self, visitor: str) -> None:
        quotas = (
            (
                PER_VISITOR,
                f"visitor {visitor}",
                f"You have asked {PER_VISITOR.amount} times within a minute.",
            ),
            (OVERALL, "everyone", "The fleet is busy with other requests."),
        )
        for limit, key, cause in quotas:
            if not self._limiter.test(limit, key):
                raise Limited(cause, self._limiter.get_window_stats(limit, key).reset_time - time.time())
        for limit, key, _ in quotas:
            self._limiter.hit(limit, key)
