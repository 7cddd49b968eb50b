"""Repeats a task for as long as a process runs, and carries on when the task fails."""

import logging
import signal
import threading
from collections.abc import Callable

from redis import RedisError

from muster_core.errors import MusterError

log = logging.getLogger(__name__)


def stop_on_signal() -> threading.Event:
    """Return an event that is set when the process receives SIGTERM or Ctrl-C."""
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        # From a thread, since the handler may interrupt `stop.wait` while that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=stop.set).start())
    return stop


def log_failure(task: str, error: Exception) -> None:
    """Log that a task has failed.

    `muster up` shows the user any line with the fields `chore` and `failing`.
    """
    log.warning(
        "%s failed. %s",
        task,
        error,
        exc_info=not isinstance(error, MusterError | RedisError | OSError),
        extra={"chore": task, "failing": True},
    )


def log_recovery(task: str) -> None:
    log.info("%s works again.", task, extra={"chore": task, "failing": False})


def repeat(name: str, task: Callable[[], object], seconds: float, stop: threading.Event) -> None:
    """Run a task until stopped. One line is logged when it starts to fail, and one when it works again."""
    failing = False
    while not stop.is_set():
        try:
            task()
        except Exception as error:
            if not failing:
                log_failure(name, error)
            failing = True
        else:
            if failing:
                log_recovery(name)
            failing = False
        stop.wait(seconds)


def repeat_in_background(
    name: str, task: Callable[[], object], seconds: float, stop: threading.Event
) -> threading.Thread:
    thread = threading.Thread(target=repeat, args=(name, task, seconds, stop), name=name, daemon=True)
    thread.start()
    return thread
