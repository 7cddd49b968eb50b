"""Keeps a check's deadline, and measures how much of its time was lost on our side.

All the checks of a process share one event loop. If that loop is blocked, a check can run out of time
although the server was quick, and the server must not be blamed for that.
"""

import asyncio
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

_TICK = 0.05
_USUAL_LATENESS = 0.01
"""The timers of an idle event loop are never later than this."""


class LoopWatch:
    """Adds up the time for which an event loop has been blocked.

    All the checks on the loop share one watch. It rests once their deadlines have passed, so that an idle
    worker does not keep waking.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.work_lock = asyncio.Lock()
        self.decompression_lock = asyncio.Lock()
        self._stalled = self._lag = 0.0
        self._due, self._needed_until = math.inf, 0.0

    def run_until(self, deadline: float) -> None:
        """Keep measuring at least until a second after the deadline, when its check has been judged."""
        self._needed_until = max(self._needed_until, deadline + 1)
        if self._due == math.inf:
            self._tick()

    @property
    def stalled(self) -> float:
        late = self.loop.time() - self._due
        return self._stalled + (late if late > _TICK else 0)

    @property
    def lag(self) -> float:
        """Return the total seconds by which the event loop has run late.

        Unlike `stalled`, this includes short delays, of 10 to 50 ms.
        """
        late = self.loop.time() - self._due
        return self._lag + (late if late > _USUAL_LATENESS else 0)

    def _tick(self) -> None:
        self._stalled, self._lag = self.stalled, self.lag
        now = self.loop.time()
        if now > self._needed_until:
            self._due = math.inf
        else:
            self._due = now + _TICK
            self.loop.call_later(_TICK, self._tick)


@cache
def _watch_of(loop: asyncio.AbstractEventLoop) -> LoopWatch:
    """Return the one object that measures how long this event loop is blocked, creating it on first use."""
    return LoopWatch(loop)


class Clock:
    """Tracks the deadline of one check, in the event loop's time."""

    def __init__(self, timeout: float, spent: float = 0, stalled: float = 0) -> None:
        """Start the clock.

        If the host name was resolved beforehand, `spent` is the time that took, and `stalled` is how much of
        that time the event loop was blocked.
        """
        self._watch = _watch_of(asyncio.get_running_loop())
        self.now = self._watch.loop.time
        self.timeout = timeout
        self.deadline = self.now() + timeout - spent
        self._stalled_before = self._watch.stalled - stalled
        self._lag_before = self._watch.lag - stalled
        self._queued = 0.0
        self.untimed_seconds = 0.0

    @property
    def deadline(self) -> float:
        return self._deadline

    @deadline.setter
    def deadline(self, deadline: float) -> None:
        self._deadline = deadline
        self._watch.run_until(deadline)

    @property
    def remaining(self) -> float:
        return self._deadline - self.now()

    def renew(self) -> None:
        """Allow the whole timeout again, from now on."""
        self.deadline = self.now() + self.timeout

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Leave the block out of the check's total time, because it says nothing about the server's speed.

        The deadline still applies.
        """
        started = self.now()
        try:
            yield
        finally:
            self.untimed_seconds += self.now() - started

    def within(self, seconds: float) -> float:
        """Return the time that is `seconds` from now, or the deadline if that is sooner."""
        return min(self.deadline, self.now() + seconds)

    @property
    def stalled(self) -> float:
        """Return how long the event loop has been blocked since this clock started."""
        return self._watch.stalled - self._stalled_before

    @property
    def lag(self) -> float:
        """Return about how much the event loop's load has added to the time since this clock started."""
        return self._watch.lag - self._lag_before

    @property
    def held_up(self) -> bool:
        """Return whether we lost so much of the check's time that a timeout says nothing about the server."""
        lost = max(self.stalled, self._queued)
        return lost > max(self.timeout / 10, min(self.timeout / 2, 1))

    async def let_others_run(self, *, to_expand: bool = False) -> None:
        """Let other checks run before this one does costly work, such as parsing a large reply.

        Checks that call this go on one at a time, so cheap checks run in between. Decompression (`to_expand`)
        has its own queue, because a few compressed bytes can cost more than a whole ordinary reply.
        """
        started = self.now()
        try:
            async with self._watch.decompression_lock if to_expand else self._watch.work_lock:
                await asyncio.sleep(0)
        finally:
            self._queued += self.now() - started
