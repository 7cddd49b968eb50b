"""What a visitor may ask, and how often. The site answers early by this; the dispatcher decides."""

import math
import re
from collections import deque

from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.errors import BadInput

WINDOW_SECONDS = 60
PER_VISITOR = 10
PER_ADDRESS = 12
OVERALL = 60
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
    """Counts the requests of the last minute. One that is refused counts for nothing."""

    def __init__(self) -> None:
        self._taken: deque[tuple[float, str]] = deque()

    def take(self, visitor: str, now: float) -> None:
        while self._taken and not 0 <= now - self._taken[0][0] < WINDOW_SECONDS:
            self._taken.popleft()
        own = [at for at, who in self._taken if who == visitor]
        if len(own) >= PER_VISITOR:
            raise Limited(
                f"You have asked {PER_VISITOR} times within a minute.", own[0] + WINDOW_SECONDS - now
            )
        if len(self._taken) >= OVERALL:
            raise Limited("The fleet is busy with other requests.", self._taken[0][0] + WINDOW_SECONDS - now)
        self._taken.append((now, visitor))


class Repeats:
    """The id under which each thing was lately asked for."""

    def __init__(self) -> None:
        self._asked: dict[object, tuple[float, str]] = {}

    def find(self, key: object, now: float) -> str | None:
        self._asked = {key: last for key, last in self._asked.items() if 0 <= now - last[0] < REPEAT_SECONDS}
        return self._asked[key][1] if key in self._asked else None

    def note(self, key: object, id: str, now: float) -> None:
        self._asked[key] = (now, id)

    def forget(self, key: object) -> None:
        self._asked.pop(key, None)
