"""`asyncio.timeout_at` at a fraction of its cost: a check sets several deadlines, and reaches hardly any.

Those that end in the same quarter of a second share one timer. It gives each that is left a timer of its own.
"""

import asyncio
from functools import lru_cache
from math import inf
from types import TracebackType
from typing import Self

_SHARING_SECONDS = 0.25
_NEARLY_NOW = 0.01
"""A loop may run a timer a little early."""


class Deadline:
    """Cancels its block at that time of the loop's clock, and raises `TimeoutError`."""

    __slots__ = ("_cancelling", "_sharing", "_task", "_timer", "expired", "when")

    def __init__(self, when: float) -> None:
        self.when = when
        self.expired = False
        self._sharing: set[Deadline] | None = None
        self._timer: asyncio.TimerHandle | None = None

    def __enter__(self) -> Self:
        task = asyncio.current_task()
        assert task is not None
        self._task, self._cancelling = task, task.cancelling()
        self._set()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._unset()
        if self.expired and self._task.uncancel() <= self._cancelling and kind is asyncio.CancelledError:
            raise TimeoutError from error

    def shorten(self, when: float) -> None:
        if when < self.when:
            self._unset()
            self.when = when
            self._set()

    def _set(self) -> None:
        if self.when == inf:
            return
        loop, shared_at = self._task.get_loop(), self.when // _SHARING_SECONDS * _SHARING_SECONDS
        if shared_at > loop.time() + _NEARLY_NOW:
            self._sharing = _sharing(loop, shared_at)
            self._sharing.add(self)
        else:
            self._set_own_timer()

    def _set_own_timer(self) -> None:
        self._timer = self._task.get_loop().call_at(self.when, self._expire)

    def _unset(self) -> None:
        if self._sharing:
            self._sharing.discard(self)
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _expire(self) -> None:
        self.expired = True
        self._task.cancel()


def after(seconds: float) -> Deadline:
    return Deadline(asyncio.get_running_loop().time() + seconds)


@lru_cache(maxsize=32)  # a set that drops out of the cache keeps its timer
def _sharing(loop: asyncio.AbstractEventLoop, moment: float) -> set[Deadline]:
    deadlines: set[Deadline] = set()

    def hand_out_timers() -> None:
        for deadline in deadlines:
            deadline._set_own_timer()

    loop.call_at(moment, hand_out_timers)
    return deadlines
