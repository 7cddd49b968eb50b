"""Runs a `muster` command in a process that `top`, `ps -e` and `pgrep` show under a name of its own.

To start such a process afresh, run `python -m muster.local.named_command NAME COMMAND...`.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from muster.cli import main


def run_as(name: str, arguments: Sequence[str]) -> None:
    """Run the command and exit. The process keeps its old name if /proc is missing or read-only."""
    with suppress(OSError):
        Path("/proc/self/comm").write_text(name)
    main(arguments, prog_name="muster")


if __name__ == "__main__":
    run_as(sys.argv[1], sys.argv[2:])
