"""A check's deadline, and how much of its time was lost on our side rather than the server's."""

import asyncio
from functools import cache

_TICK = 0.05


class LoopWatch:
    """Shared by all checks on an event loop: adds up how long it has stood still."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.loop = loop
        self.work_lock = asyncio.Lock()
        self.decompression_lock = asyncio.Lock()
        self._stalled = 0.0
        self._due = loop.time()
        self._tick()

    @property
    def stalled(self) -> float:
        late = self.loop.time() - self._due
        return self._stalled + (late if late > _TICK else 0)

    def _tick(self) -> None:
        self._stalled = self.stalled
        self._due = self.loop.time() + _TICK
        self.loop.call_later(_TICK, self._tick)


@cache
def _watch_of(loop: asyncio.AbstractEventLoop) -> LoopWatch:
    """A watch starts with its loop's first clock, and runs for as long as the loop does."""
    return LoopWatch(loop)


class Clock:
    def __init__(self, timeout: float, spent: float = 0, stalled: float = 0) -> None:
        """An earlier look-up has `spent` some of the time, during which the loop may have `stalled`."""
        self._watch = _watch_of(asyncio.get_running_loop())
        self.now = self._watch.loop.time
        self.timeout = timeout
        self.deadline = self.now() + timeout - spent
        self._stalled_before = self._watch.stalled - stalled
        self._queued = 0.0

    @property
    def remaining(self) -> float:
        return self.deadline - self.now()

    def renew(self) -> None:
        """Allow the whole timeout again, from now on."""
        self.deadline = self.now() + self.timeout

    def within(self, seconds: float) -> float:
        """The moment that many seconds from now, or the deadline if that is sooner."""
        return min(self.deadline, self.now() + seconds)

    @property
    def stalled(self) -> float:
        """How long the event loop has stood still during this clock's time."""
        return self._watch.stalled - self._stalled_before

    @property
    def held_up(self) -> bool:
        """Whether we lost so much of the check's time that running out of it proves nothing."""
        lost = max(self.stalled, self._queued)
        return lost > max(self.timeout / 10, min(self.timeout / 2, 1))

    async def let_others_run(self, *, to_expand: bool = False) -> None:
        """Call before costly work. Checks pass one by one, so that cheap checks run in between.

        Decompression has a queue of its own, as a few bytes can cost more than a whole honest reply.
        """
        started = self.now()
        try:
            async with self._watch.decompression_lock if to_expand else self._watch.work_lock:
                await asyncio.sleep(0)
        finally:
            self._queued += self.now() - started
