"""Gives each worker process one asyncio event loop, which runs on a background thread.

A process works on several batches of checks at once. They all share that loop, so a new batch need not wait
for the slowest server of an earlier one.
"""

import asyncio
import os
import threading
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import uvloop

from muster_core.records.jobs import Batch

PROCESS_PACE = 400
"""A process takes on at most this many checks a second."""
_LEAST_SHARE = 1 / 8
"""The shortest wait before a process takes another batch of checks, as a share of the last batch's span.

For example, after a batch whose checks are spread over 40 seconds, the process waits at least 5 seconds. The
wait keeps a process from starting a whole backlog of batches at once.
"""
_STEP_SECONDS = 0.05
_WORST_LAG_SECONDS = 0.02
_LEAST_PROGRESS = 0.1
_WAITING_THREADS = 64
"""This many threads make the loop's blocking calls to Redis, which may be on another continent."""

_Result = TypeVar("_Result")
_starting = threading.Lock()


def on_the_loop(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run a coroutine on this process's event loop and wait for its result. Call this from another thread."""
    with _starting:
        loop = _loop_of(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop).result()


async def make_room_for(batch: Batch) -> None:
    """Wait until this worker process can take another batch of checks, after it has started `batch`.

    When the event loop lags, the wait is longer, so that other workers take the next batches. A lagging loop
    would otherwise add its own delay to the servers' measured response times.
    """
    span = max((job.delay for job in batch.jobs), default=0)
    left = max(len(batch.jobs) / PROCESS_PACE, span * _LEAST_SHARE)
    while left > 0:
        due = time.monotonic() + _STEP_SECONDS
        await asyncio.sleep(_STEP_SECONDS)
        left -= _STEP_SECONDS * max(_LEAST_PROGRESS, 1 - (time.monotonic() - due) / _WORST_LAG_SECONDS)


@cache
def _loop_of(_pid: int) -> asyncio.AbstractEventLoop:
    """Start the event loop of a process.

    The cache is keyed by process id, because a fork loses the thread.
    """
    loop = uvloop.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_WAITING_THREADS))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
