"""Starts a local Redis or ClickHouse that several commands can share, or joins one that is running.

`keeper.py` explains how the server is stopped when its last user has gone.
"""

import fcntl
import secrets
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from muster.local.keeper import SERVER_LOG, USERS_LOCK, try_lock
from muster_core.errors import MusterError
from muster_core.runtime.files import write_whole
from muster_core.text import printable

_START_SECONDS = 120
_POLL_SECONDS = 0.02
FULL_DISK_BYTES = 2 << 20
"""A disk with less free space than this counts as full, as ClickHouse reserves a MiB or more for an insert.
"""
_keepers: dict[Path, subprocess.Popen[bytes]] = {}
"""The keeper processes that this process started, so that it can wait for each one once it has stopped."""


class Access(msgspec.Struct):
    """Holds a local server's ports and passwords.

    They are saved between runs, so that a notebook or Grafana can keep using the same address while the ports
    stay free. A copy of the folder gets new ones, so that it can never log in to the original's server.
    """

    folder: str = ""
    """Identifies the folder for which the ports and passwords were made."""
    port: int = 0
    native_port: int = 0
    password: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))
    read_password: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))
    request_password: str = msgspec.field(default_factory=lambda: secrets.token_hex(16))


@contextmanager
def shared_server(folder: Path, configure: Callable[[Access], list[str]]) -> Iterator[Access]:
    """Start or join the server in `folder`, and yield its ports and passwords once it accepts connections.

    `configure` writes the server's files and returns its command line. On leaving, the last user waits until
    the server has stopped.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "turn.lock").open("a") as turn, (folder / USERS_LOCK).open("a") as users:
        try:
            fcntl.flock(turn, fcntl.LOCK_EX)
            fcntl.flock(users, fcntl.LOCK_SH)
            if not is_running(folder):
                _keepers[folder] = _start(folder, configure)
            access = _read_access(folder)
            _await_port(folder, access.port)
            fcntl.flock(turn, fcntl.LOCK_UN)
            yield access
        finally:
            fcntl.flock(turn, fcntl.LOCK_EX)
            fcntl.flock(users, fcntl.LOCK_UN)
            _await_stop_if_unused(folder, users.fileno())
            if folder in _keepers and not is_running(folder):
                _keepers.pop(folder).wait()


def is_running(folder: Path) -> bool:
    """Return whether the server in the folder is running, by testing the lock that its supervisor holds."""
    if not folder.is_dir():
        return False
    with (folder / "keeper.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False


def free_port(preferred: int = 0) -> int:
    """Return the preferred loopback port if it is free, or else any free port.

    A connection to the port is opened and closed, which sets the port aside for a minute (TCP's TIME_WAIT).
    A server can bind it by its number meanwhile, but Linux gives it to nobody else who asks for a free port.
    """
    try:
        listener = socket.create_server(("127.0.0.1", preferred))
    except OSError:
        listener = socket.create_server(("127.0.0.1", 0))
    with listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return int(listener.getsockname()[1])


def _read_access(folder: Path) -> Access:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode((folder / "access.json").read_bytes(), type=Access)
    return Access()


def _own_access(folder: Path) -> Access:
    """Return the saved ports and passwords if they were made for this very folder, and otherwise new ones."""
    saved, identity = _read_access(folder), f"{folder.stat().st_ino} {folder.resolve()}"
    if saved.folder:
        return saved if saved.folder == identity else Access(identity)
    # An earlier release did not record the folder. Only the read-only address is kept, for notebooks.
    return Access(identity, saved.port, saved.native_port, read_password=saved.read_password)


def _start(folder: Path, configure: Callable[[Access], list[str]]) -> subprocess.Popen[bytes]:
    """Choose the server's ports, write its files, and start the process that supervises it (`keeper.py`)."""
    access = _own_access(folder)
    access.port, access.native_port = free_port(access.port), free_port(access.native_port)
    command = configure(access)
    write_whole(folder / "access.json", msgspec.json.encode(access))
    # The keeper inherits the lock, so the lock is held for exactly as long as the keeper lives. The keeper
    # gets its own session so that Ctrl-C does not reach it, since the roles need the server while they stop.
    with (folder / "keeper.lock").open("a") as lock, (folder / SERVER_LOG).open("a") as log:
        log.truncate(0)
        fcntl.flock(lock, fcntl.LOCK_EX)
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "muster.local.keeper", *command],
            cwd=folder,
            stdin=lock,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def _await_port(folder: Path, port: int) -> None:
    """Wait until the server accepts connections, or raise an error that says why it did not start."""
    deadline = time.monotonic() + _START_SECONDS
    while is_running(folder) and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
            return
        time.sleep(_POLL_SECONDS)
    if shutil.disk_usage(folder).free < FULL_DISK_BYTES:  # On a full disk the log is empty too.
        raise MusterError(f"The local {folder.name} did not start: the disk of {folder} is full.")
    log = folder / SERVER_LOG
    last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
    raise MusterError(f"The local {folder.name} did not start: {printable(last_words)} (more in {log})")


def _await_stop_if_unused(folder: Path, users: int) -> None:
    """Wait for the server to stop if no other process uses it. Otherwise return at once."""
    # If the lock is taken, either other users hold it (shared) or the stopping keeper does (exclusive).
    # Asking for a shared lock returns at once in the first case, and waits for the keeper in the second.
    if try_lock(users):
        fcntl.flock(users, fcntl.LOCK_UN)
    else:
        fcntl.flock(users, fcntl.LOCK_SH)
        fcntl.flock(users, fcntl.LOCK_UN)
        return
    while is_running(folder):
        time.sleep(_POLL_SECONDS)
