"""A check's deadline, and how much of its time was lost on our side rather than the server's."""

import asyncio
import time
from typing import ClassVar

_TICK = 0.05


class LoopWatch:
    """Shared by all checks on an event loop: adds up how long it has stood still."""

    _running: ClassVar[dict[asyncio.AbstractEventLoop, "LoopWatch"]] = {}

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.turnstile = asyncio.Lock()
        self.expansion_turnstile = asyncio.Lock()
        self._users = 0
        self._stalled = 0.0
        self._sleepers: list[asyncio.Future[None]] = []
        self._due = self.loop.time()
        self._tick()

    @classmethod
    def join(cls) -> "LoopWatch":
        """The running loop's. Call `close` once for each."""
        loop = asyncio.get_running_loop()
        watch = cls._running[loop] = cls._running.get(loop) or cls()
        watch._users += 1
        return watch

    def close(self) -> None:
        self._users -= 1
        if not self._users:
            self._timer.cancel()
            del self._running[self.loop]

    @property
    def stalled(self) -> float:
        late = self.loop.time() - self._due
        return self._stalled + (late if late > _TICK else 0)

    def next_tick(self) -> asyncio.Future[None]:
        self._sleepers.append(self.loop.create_future())
        return self._sleepers[-1]

    def _tick(self) -> None:
        for sleeper in self._sleepers:
            if not sleeper.cancelled():
                sleeper.set_result(None)
        self._sleepers.clear()
        self._stalled = self.stalled
        self._due = self.loop.time() + _TICK
        self._timer = self.loop.call_later(_TICK, self._tick)


class Clock:
    def __init__(self, watch: LoopWatch, timeout: float, spent: float = 0, stalled: float = 0) -> None:
        """An earlier look-up has `spent` some of the time, during which the loop may have `stalled`."""
        self.now = watch.loop.time
        self.timeout = timeout
        self.deadline = self.now() + timeout - spent
        self._watch = watch
        self._stalled_before = watch.stalled - stalled
        self._queued = 0.0
        self.rested = 0.0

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
    def held_up(self) -> bool:
        """Whether we lost so much of the check's time that running out of it proves nothing."""
        lost = max(self._watch.stalled - self._stalled_before, self._queued)
        return lost > max(self.timeout / 10, min(self.timeout / 2, 1))

    async def join_others(self) -> None:
        """Checks that go on together run the same code in a row, while it is in the processor's caches."""
        started = time.perf_counter()
        await self._watch.next_tick()
        self.rested += time.perf_counter() - started

    async def take_turn(self, *, to_expand: bool = False) -> None:
        """Call before costly work. Checks pass one by one, so that cheap checks run in between.

        Decompression has a queue of its own, as a few bytes can cost more than a whole honest reply.
        """
        started = self.now()
        try:
            async with self._watch.expansion_turnstile if to_expand else self._watch.turnstile:
                await asyncio.sleep(0)
        finally:
            self._queued += self.now() - started
