"""Runs a Redis for one home folder. It listens on loopback, requires a password and saves nothing to disk."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from muster.local.shared_server import Access, shared_server
from muster_core.errors import MusterError
from muster_core.runtime.files import write_whole

# `hz` is how often in a second Redis wakes for its own housekeeping.
_OPTIONS = 'save ""\nloglevel warning\nhz 2\n'


def redis_program() -> str:
    if program := shutil.which("redis-server"):
        return program
    raise MusterError(
        "redis-server is not on the PATH. Install it (`apt install redis-server` or `brew install redis`), "
        "set MUSTER_REDIS_URL, or use `muster scan`, which needs no Redis."
    )


@contextmanager
def local_redis(home: Path) -> Iterator[str]:
    """Start the Redis server in Muster's home folder unless it is running, and yield its URL."""
    folder = home / "redis"

    def configure(access: Access) -> list[str]:
        # The password goes in a file, since every user of the machine can see a command line.
        lines = f"bind 127.0.0.1\nport {access.port}\nrequirepass {access.password}\n{_OPTIONS}"
        write_whole(folder / "redis.conf", lines.encode())
        return [redis_program(), "redis.conf"]

    with shared_server(folder, configure) as access:
        yield f"redis://:{access.password}@127.0.0.1:{access.port}/0"
