"""Limits the time that one request may take, and stores any timeout or error on the request's record."""

import asyncio
import time
from types import TracebackType
from typing import Self

from workers.probe.steps.failure import Failure, failure_of
from workers.probe.steps.step import Step

_TIMEOUTS = {
    "dns": "resolver_unreachable",
    "connect": "connect_timeout",
    "tls": "tls_timeout",
    "reply": "read_timeout",
}


class StepTimeout:
    """Cancels an `async with` block at the time `until`.

    A timeout, a `Failure` or a network error in the block is stored in `step.failure` and is not raised.
    """

    def __init__(self, step: Step, until: float) -> None:
        self._step = step
        self._until = until
        self._timeout = asyncio.timeout_at(until)
        self._started = time.perf_counter()

    async def __aenter__(self) -> Self:
        await self._timeout.__aenter__()
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        step = self._step
        step.elapsed_ms = (step.elapsed_ms or 0) + round((time.perf_counter() - self._started) * 1000)
        try:
            await self._timeout.__aexit__(kind, error, trace)
        except TimeoutError as timeout:
            error = timeout
        if error is None or not isinstance(error, Failure | OSError):
            return False
        self._note(error)
        return True

    def shorten(self, until: float) -> None:
        """End the block by `until`, unless it has to end sooner already."""
        if until < self._until and not self._timeout.expired():
            self._until = until
            self._timeout.reschedule(until)

    def _note(self, error: Exception) -> None:
        """Store the error as the reason why the request failed.

        If the request already failed on invalid JSON, a later timeout or end of the stream does not replace
        that reason.
        """
        step = self._step
        failure = Failure(_TIMEOUTS[step.waiting_for]) if self._timeout.expired() else failure_of(error)
        unreadable = step.failure and step.failure.reason == "invalid_json"
        if not (unreadable and failure.reason in ("empty_response", "read_timeout")):
            step.failure = failure
