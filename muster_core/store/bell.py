"""Tells the processes on this machine that the embedded store has been written to.

ClickHouse cannot tell a client of a change, and even its cheapest query takes milliseconds of CPU. The
embedded server therefore has a *bell*: an empty file, whose time of change every writer sets after a write.
The server gives its clients the file's path as the default of a setting. Any other server has no bell.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

FILE_NAME = "muster.bell"
SETTING = "log_comment"
"""The setting that holds the path. ClickHouse itself only copies this text into its logs."""


def ring(bell: Path) -> None:
    """Announce a write. A failure is ignored, because listeners also ask the store from time to time."""
    with suppress(OSError):
        # The kernel's own time for files moves in steps, so two writes could get the same time.
        os.utime(bell, ns=(time.time_ns(),) * 2)


def last_rung(bell: Path) -> int | None:
    """Return a number that changes with every ring, or None if this process cannot see the bell."""
    with suppress(OSError):
        return bell.stat().st_mtime_ns
    return None
