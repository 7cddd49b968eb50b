"""Writes rows to ClickHouse, and keeps them on disk while ClickHouse is unavailable.

The spool is a folder of rows that are waiting to be stored. `Spool.write` tries ClickHouse first, and writes
a file if that fails. `Spool.drain` is called regularly to insert the files. Rows are lost only if the spool
or its disk is full as well.

A spool file is gzipped JSON Lines, named `<table>.<time>-<pid>.v1.jsonl.gz`. Every spooled table drops
duplicate rows, so inserting a file twice does no harm.
"""

import fcntl
import gzip
import logging
import os
import shlex
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from prometheus_client import Counter, Gauge

from muster_core.errors import MusterError, StoreAway, StoreRefused
from muster_core.runtime.files import write_whole
from muster_core.runtime.repeating import log_failure, log_recovery
from muster_core.runtime.settings import Settings
from muster_core.store.client import RowStore, json_lines
from muster_core.store.draining import SET_ASIDE, drain_files

SUFFIX = ".v1.jsonl.gz"
_STORING = "Storing rows"
_ROUNDS_TO_TELL_OF_LOSS = 2
_REST_FACTOR = 100
"""After measuring the spool's size, wait this many times as long before measuring again.

Adding up thousands of files would otherwise slow down the checks that are running.
"""

_WAITING = Gauge(
    "muster_spool_bytes",
    "The size of the rows that wait on disk for ClickHouse.",
    multiprocess_mode="mostrecent",
)
_SET_ASIDE = Gauge(
    "muster_spool_set_aside_files",
    "The number of spool files whose rows cannot be stored.",
    multiprocess_mode="mostrecent",
)
_INSERT_ERRORS = Counter("muster_insert_errors", "Inserts that ClickHouse refused or did not answer.")
_LOST_ROWS = Counter("muster_lost_rows", "Rows that neither ClickHouse nor the spool could take.")

log = logging.getLogger(__name__)


class Spool:
    """Writes rows to ClickHouse, or to a folder on disk (the spool) while ClickHouse is unavailable.

    Each kind of process, such as the workers, has a folder of its own.
    """

    def __init__(self, store: RowStore, settings: Settings, role: str) -> None:
        self.store = store
        self.folder = settings.home / "spool" / role
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self.lost_rows = 0
        self._limit = settings.spool_megabytes << 20
        self._known_size, self._measure_at = 0, 0.0
        self._failing = False
        self._logged_set_aside = 0

    def write(self, table: str, records: Iterable[object]) -> bool:
        """Insert the rows into ClickHouse, or else save them to disk. Return False if both failed."""
        lines = json_lines(records)
        # While rows wait, the store is not tried: a server that hangs would hold up every batch.
        if lines and not self._has_backlog() and self._send(table, lines):
            return True
        if lines and not self._write_to_disk(table, gzip.compress(lines, compresslevel=3)):
            self.lost_rows += (rows := lines.count(b"\n"))
            _LOST_ROWS.inc(rows)
            return False
        return True

    def size(self) -> int:
        """Return the size in bytes of the files that are waiting on disk to be inserted into ClickHouse.

        Files that were set aside because they can never be inserted do not count towards the limit on that
        size.
        """
        total = 0
        for path in _files(self.folder):
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def set_aside_notice(self) -> str:
        """Return a message about the files that could not be stored, or "" if there are none."""
        aside = self.folder / SET_ASIDE
        if not (count := len(_files(aside))):
            return ""
        return (
            f"{count:,} spool {'file is' if count == 1 else 'files are'} set aside on "
            f"{socket.gethostname()}, with rows that cannot be stored. "
            f"To try again: mv {shlex.quote(str(aside))}/* {shlex.quote(str(self.folder))}"
        )

    def drain(self) -> None:
        """Insert the waiting files into ClickHouse.

        Raises the store's error if some cannot be inserted yet.
        """
        with (self.folder / "drain.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                files = _files(self.folder)
                with _INSERT_ERRORS.count_exceptions(MusterError):
                    drain_files(self.store, files)
            finally:
                # Unlock explicitly, because a child that Celery forked meanwhile may keep the file open.
                fcntl.flock(lock, fcntl.LOCK_UN)
                self._update_metrics()
        self._measure_at = 0
        if files and not self._has_backlog():
            self._recovered()

    def drain_at_exit(self) -> None:
        try:
            self.drain()
        except (MusterError, OSError) as error:
            log.warning(
                "Some rows could not be stored before stopping. They wait in %s, and will be stored after "
                "the next start. %s",
                self.folder,
                error,
            )

    def _has_backlog(self) -> bool:
        with suppress(FileNotFoundError), os.scandir(self.folder) as entries:
            return any(entry.name.endswith(SUFFIX) for entry in entries)
        return False

    def _update_metrics(self) -> None:
        """Update the metrics on rows waiting on disk, and log an error if more files proved unusable."""
        set_aside = len(_files(self.folder / SET_ASIDE))
        _WAITING.set(self.size())
        _SET_ASIDE.set(set_aside)
        if set_aside > self._logged_set_aside:
            log.error(self.set_aside_notice())
        self._logged_set_aside = set_aside

    def _send(self, table: str, lines: bytes) -> bool:
        try:
            self.store.insert_lines(table, lines)
        except (StoreAway, StoreRefused) as error:
            _INSERT_ERRORS.inc()
            self._failing = True
            log_failure(_STORING, error)
            return False
        if self._failing:
            self._recovered()
        return True

    def _recovered(self) -> None:
        self._failing = False
        log_recovery(_STORING)

    def _write_to_disk(self, table: str, packed: bytes) -> bool:
        """Write compressed rows to a spool file. Return False if the spool or the disk is full."""
        if (started := time.monotonic()) >= self._measure_at:
            self._known_size = self.size()
            self._measure_at = started + _REST_FACTOR * (time.monotonic() - started)
        if self._known_size + len(packed) > self._limit:
            log.error(
                "The spool is full, so rows for %s are lost. Get ClickHouse working again so that the "
                "spool can empty, or raise MUSTER_SPOOL_MEGABYTES.",
                table,
            )
            return False
        try:
            self._write_file(table, packed)
        except OSError as error:
            log.error(
                "Cannot write to %s, so rows for %s are lost: %s. Check the free space and the "
                "permissions of that folder.",
                self.folder,
                table,
                error.strerror,
            )
            return False
        self._known_size += len(packed)
        return True

    def _write_file(self, table: str, packed: bytes) -> None:
        write_whole(self.folder / f"{table}.{time.time_ns()}-{os.getpid()}{SUFFIX}", packed)


class RecentLoss:
    """Warns of rows that could not be saved, until two rounds of checks have passed with no more loss."""

    def __init__(self, round_seconds: int) -> None:
        self._seconds = _ROUNDS_TO_TELL_OF_LOSS * round_seconds
        self._total = self._forgotten = 0
        self._until = 0.0

    def notice(self, total: int, now: float) -> str:
        """Return a message about rows that recently could not be saved, or "" if there are none.

        `total` counts all rows that this process has lost.
        """
        if total > self._total:
            self._total, self._until = total, now + self._seconds
        if now >= self._until:
            self._forgotten = total
            return ""
        count = total - self._forgotten
        return (
            f"{count:,} {'row was' if count == 1 else 'rows were'} lost: ClickHouse was not taking rows, "
            "and the spool or its disk was full."
        )


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"*{SUFFIX}"))
