"""What the dispatcher remembers of each endpoint. It steers checks, and is never an observation."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from zlib import crc32

import msgspec

from muster_core.check import PASSING, Era
from muster_core.jobs import Seen
from muster_core.store import Store, sql

DAY = 86_400


class Hint(msgspec.Struct, gc=False):
    era: Era = "unknown"
    tool_hash: str | None = None
    passing: bool | None = None
    leaves_session: bool = False
    deep_at: int = 0
    planned_at: int = 0
    turns: int = 0
    """The rounds it was planned in. Rotating by round would pin the slow tier to one region."""

    def learn(self, seen: Seen, deep_at: int | None) -> None:
        if seen.leaves_session is not None:
            self.leaves_session = seen.leaves_session
        if seen.outcome == "unmeasured":
            return
        self.passing = seen.outcome in PASSING
        # A degraded modern server gives no hint, which would skip the very step that it fails at.
        if seen.era != "unknown" or seen.outcome == "degraded":
            self.era = seen.era
        self.tool_hash = seen.tool_hash or self.tool_hash
        self.deep_at = deep_at or self.deep_at


Hints = defaultdict[str, Hint]


def due_daily(key: str, last: float, now: float) -> bool:
    """True once a day, from a time of day that the key picks, so that daily work is spread over the day."""
    phase = crc32(key.encode()[::-1]) % DAY
    return (now - phase) // DAY > (last - phase) // DAY


def load_hints(store: Store, since: float, urls: Iterable[str] = ()) -> Hints:
    """The `urls` serve as keys, which saves keeping a second copy of each."""
    hints: Hints = defaultdict(Hint, ((url, Hint()) for url in urls))
    shared = cache(int)  # a million hints name only a few dozen rounds
    rows = store.stream(sql("dispatcher", "hints"), since=int(since))
    for url, era, *facts, deep_at, planned_at, turns in rows:
        hints[url] = Hint(sys.intern(era), *facts, shared(deep_at), shared(planned_at), turns)  # type: ignore[arg-type, call-arg]
    return hints
