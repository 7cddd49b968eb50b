"""Keeps a local Redis or ClickHouse running for as long as any process uses it.

Each process that uses the server holds a shared lock on `users.lock`. The kernel drops that lock however the
process ends, so the keeper stops the server exactly when its last user has gone. If the server dies before
then, the keeper starts it again. It also stops the server for as long as a restore asks for a pause, and
writes the server's output to a log that rotates.

Run this as `python -m muster.local.keeper COMMAND...` in the server's folder, with the locked file
`keeper.lock` as standard input.
"""

import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from muster.local.log_files import logged_lines
from muster.local.pausing import pause_wanted, working
from muster_core.store import bell

USERS_LOCK = "users.lock"
SERVER_LOG = "server.log"
_LOG_END_SECONDS = 5
_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.5
_QUICK_DEATH_SECONDS = 5
_QUICK_DEATHS = 3


def end_with_parent() -> None:
    """Have Linux send this process SIGTERM when its parent dies. Pass this as a child's `preexec_fn`."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def try_lock(descriptor: int) -> bool:
    """Take the file's exclusive lock without waiting, and return whether that worked."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _running(command: list[str]) -> Iterator[subprocess.Popen[bytes]]:
    """Run the server for the `with` block, and copy its output to its log."""
    reading, writing = os.pipe()
    server = subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=writing, stderr=writing, preexec_fn=end_with_parent
    )
    os.close(writing)
    lines = logged_lines(os.fdopen(reading, "rb"), Path(SERVER_LOG))
    copying = threading.Thread(target=deque, args=(lines, 0), daemon=True)
    copying.start()
    try:
        yield server
    finally:
        server.terminate()
        server.wait()
        bell.ring(Path(bell.FILE_NAME))  # The store's listeners then find it gone, or restored.
        copying.join(_LOG_END_SECONDS)


def _keep(command: list[str]) -> None:
    """Run the server until it has no users left, or until it has died soon after starting several times."""
    # Once the keeper gets the users' lock, it holds the lock until it exits. A new user therefore waits
    # until the old server has gone, and then starts a new one.
    users = os.open(USERS_LOCK, os.O_RDONLY)
    in_use = threading.Thread(target=fcntl.flock, args=(users, fcntl.LOCK_EX), daemon=True)
    in_use.start()
    quick_deaths = 0
    while quick_deaths < _QUICK_DEATHS:
        with working(Path()), _running(command) as server:
            started = time.monotonic()
            while server.poll() is None and not pause_wanted(Path()):
                in_use.join(_POLL_SECONDS)
                if not in_use.is_alive():
                    return
            died_quickly = server.poll() is not None and time.monotonic() - started < _QUICK_DEATH_SECONDS
        quick_deaths = quick_deaths + 1 if died_quickly else 0


if __name__ == "__main__":
    _keep(sys.argv[1:])
    # Release keeper.lock before the users' lock, or a new user could join a server that has gone.
    os.close(0)
