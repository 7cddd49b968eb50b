"""Writes the logs of the processes that Muster starts, and rotates them so that they cannot fill the disk."""

import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import IO

LOG_BYTES = 5 << 20
OLDER_LOGS = 3
"""A full log becomes `NAME.1`, and the older ones move up to this number. The oldest is deleted."""
_LINE_BYTES = 1 << 20


class _LogFile(RotatingFileHandler):
    def handleError(self, record: logging.LogRecord) -> None:
        """Drop a line that cannot be written, as on a full disk."""


def logged_lines(pipe: IO[bytes], log: Path) -> Iterator[bytes]:
    """Append each line from the pipe to the log and yield it, until the pipe ends.

    The log is opened again for each line, so an operator may delete or move it at any time.
    """
    with pipe:
        while line := pipe.readline(_LINE_BYTES):
            # Latin-1 has one character for each byte, so the bytes are counted and written as they came.
            file = _LogFile(log, maxBytes=LOG_BYTES, backupCount=OLDER_LOGS, encoding="latin-1", delay=True)
            with suppress(OSError), closing(file):
                file.emit(logging.makeLogRecord({"msg": line.decode("latin-1").removesuffix("\n")}))
            yield line
