"""Lets `muster restore` pause a running fleet or database server while it exchanges the data.

Two locks in a folder do this. Whoever works there holds `working.lock`, and lets go of it when another
process takes `pause.lock`. The kernel drops a lock however its process ends, so the work goes on even if the
restore is killed.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PAUSE, _WORKING = "pause.lock", "working.lock"


@contextmanager
def held(path: Path, kind: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Wait for a file's lock, and hold it for the `with` block. The file is created if it is missing."""
    descriptor = os.open(path, os.O_RDONLY | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, kind)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def working(folder: Path) -> Iterator[None]:
    """Wait until no pause is in force. Leave the `with` block soon after `pause_wanted` returns True."""
    with held(folder / _PAUSE, fcntl.LOCK_SH):
        pass
    with held(folder / _WORKING, fcntl.LOCK_SH):
        yield


def pause_wanted(folder: Path) -> bool:
    """Return whether another process has asked for a pause, or is using one."""
    with suppress(FileNotFoundError):
        try:
            with held(folder / _PAUSE, fcntl.LOCK_SH | fcntl.LOCK_NB):
                pass
        except BlockingIOError:
            return True
    return False


@contextmanager
def paused(folder: Path) -> Iterator[None]:
    """Ask whoever works in the folder to pause, wait until they have, and let them go on afterwards."""
    with held(folder / _PAUSE), held(folder / _WORKING):
        yield
