"""Runs a server for as long as any process uses it.

Users hold a shared lock on `users.lock`. The kernel drops a lock however its holder ends, so the server
never outlives its last user and never stops under one. A server that dies meanwhile is started again.

Run as `python -m muster.local.keeper COMMAND...` in the server's folder, with the locked `keeper.lock`
as standard input.
"""

import ctypes
import fcntl
import os
import signal
import subprocess
import sys
import time

USERS_LOCK = "users.lock"
_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.1
_QUICK_DEATH_SECONDS = 5
_QUICK_DEATHS = 3


def end_with_parent() -> None:
    """A `preexec_fn` that has Linux send the child SIGTERM when its parent is killed."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


def try_lock(descriptor: int) -> bool:
    """Take the exclusive lock if nobody else holds the file."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _keep(command: list[str]) -> None:
    # Once taken, the lock is held until this process ends, so a newcomer waits for a clean start.
    users = os.open(USERS_LOCK, os.O_RDONLY)
    quick_deaths = 0
    while quick_deaths < _QUICK_DEATHS:
        started = time.monotonic()
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, preexec_fn=end_with_parent) as server:
            while server.poll() is None:
                if try_lock(users):
                    server.terminate()
                    return
                time.sleep(_POLL_SECONDS)
        quick_deaths = quick_deaths + 1 if time.monotonic() - started < _QUICK_DEATH_SECONDS else 0


if __name__ == "__main__":
    _keep(sys.argv[1:])
    os.close(0)  # before the users' lock is freed, or a newcomer could join a server that is gone
