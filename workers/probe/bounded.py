"""Bounds a block in time, and notes on its step what went wrong in it."""

import time
from types import TracebackType

from workers.probe.deadline import Deadline
from workers.probe.failure import Failure, failure_of
from workers.probe.step import Step

_TIMEOUTS = {
    "dns": "resolver_unreachable",
    "connect": "connect_timeout",
    "tls": "tls_timeout",
    "reply": "read_timeout",
}


class Bounded:
    def __init__(self, step: Step, until: float) -> None:
        self._step = step
        self._deadline = Deadline(until)
        self._started = time.perf_counter()

    def __enter__(self) -> Deadline:
        return self._deadline.__enter__()

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> bool:
        step = self._step
        step.elapsed_ms = (step.elapsed_ms or 0) + round((time.perf_counter() - self._started) * 1000)
        try:
            self._deadline.__exit__(kind, error, trace)
        except TimeoutError as timeout:
            self._note(timeout)
            return True
        if error is None or not isinstance(error, Failure | OSError):
            return False
        self._note(error)
        return True

    def _note(self, error: Exception) -> None:
        step = self._step
        failure = Failure(_TIMEOUTS[step.waiting_for]) if self._deadline.expired else failure_of(error)
        unreadable = step.failure and step.failure.reason == "invalid_json"
        if not (unreadable and failure.reason in ("empty_response", "read_timeout")):
            step.failure = failure
