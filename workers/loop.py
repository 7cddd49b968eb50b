"""A process's one event loop, on a thread of its own. Batches overlap on it, so none waits out another."""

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
"""The most checks a second that a process takes on."""
_LEAST_SHARE = 1 / 8
"""Of a process, while a batch's checks are starting. It keeps a backlog from going all at once."""
_STEP_SECONDS = 0.05
_WORST_LAG_SECONDS = 0.02
_LEAST_PROGRESS = 0.1
_WAITING_THREADS = 64
"""For calls to Redis, which may be far away."""

_Result = TypeVar("_Result")
_starting = threading.Lock()


def on_the_loop(work: Coroutine[Any, Any, _Result]) -> _Result:
    """From any other thread."""
    with _starting:
        loop = _loop_of(os.getpid())
    return asyncio.run_coroutine_threadsafe(work, loop).result()


async def make_room_for(batch: Batch) -> None:
    """Returns when the process can take another.

    A loop's lag is added to servers' timings. So it makes time count for less, and batches stay in the queue.
    """
    span = max((job.delay for job in batch.jobs), default=0)
    left = max(len(batch.jobs) / PROCESS_PACE, span * _LEAST_SHARE)
    while left > 0:
        due = time.monotonic() + _STEP_SECONDS
        await asyncio.sleep(_STEP_SECONDS)
        left -= _STEP_SECONDS * max(_LEAST_PROGRESS, 1 - (time.monotonic() - due) / _WORST_LAG_SECONDS)


@cache
def _loop_of(_pid: int) -> asyncio.AbstractEventLoop:
    loop = uvloop.new_event_loop()
    loop.set_default_executor(ThreadPoolExecutor(_WAITING_THREADS))
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop
