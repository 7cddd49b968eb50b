"""Writes rows to ClickHouse, or keeps them on disk until it takes them.

A spool file is gzipped JSON Lines named `<table>.<time>-<pid>.v1.jsonl.gz`. Every table written this way
drops duplicates by key, so a file that is inserted twice does no harm.
"""

import fcntl
import gzip
import itertools
import logging
import os
import time
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from prometheus_client import Counter, Gauge

from muster_core.errors import StoreAway, StoreRefused
from muster_core.settings import Settings
from muster_core.store import Store, json_lines

SUFFIX = ".v1.jsonl.gz"
_INSERT_BYTES = 16 << 20
_REFUSALS_PER_TABLE = 20

_WAITING = Gauge("muster_spool_bytes", "Rows waiting on disk for ClickHouse.", multiprocess_mode="mostrecent")
_INSERT_ERRORS = Counter("muster_insert_errors", "Inserts that ClickHouse refused or did not answer.")
_LOST_ROWS = Counter("muster_lost_rows", "Rows that neither ClickHouse nor the spool could take.")

log = logging.getLogger(__name__)


class Spool:
    def __init__(self, store: Store, settings: Settings, role: str) -> None:
        self.store = store
        self.folder = settings.home / "spool" / role
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._limit = settings.spool_megabytes << 20

    def write(self, table: str, records: Iterable[object]) -> bool:
        """False if the rows are lost, because the store is away and the spool or the disk is full."""
        lines = json_lines(records)
        # While rows wait, the store is not tried: a server that hangs would hold up every batch.
        if lines and not self._files():
            try:
                self._send(table, lines)
                return True
            except (StoreAway, StoreRefused) as error:
                log.warning("Spooling rows in %s. %s", self.folder, error)
        if lines and not self._keep(table, gzip.compress(lines, compresslevel=3)):
            _LOST_ROWS.inc(lines.count(b"\n"))
            return False
        return True

    def size(self) -> int:
        total = 0
        for path in self._files():
            with suppress(FileNotFoundError):
                total += path.stat().st_size
        return total

    def drain(self) -> None:
        """Insert what waits, table by table. Raises the store's error if some of it still waits."""
        with (self.folder / "drain.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                self._drain_tables()
            finally:
                # Closing is not enough: a child that Celery forked meanwhile has the descriptor too.
                fcntl.flock(lock, fcntl.LOCK_UN)
                _WAITING.set(self.size())

    def _send(self, table: str, lines: bytes) -> None:
        with _INSERT_ERRORS.count_exceptions():
            self.store.insert_lines(table, lines)

    def _drain_tables(self) -> None:
        refusals = []
        # By name, a round's planned checks go before the row that announces its plan.
        for table, files in itertools.groupby(self._files(), lambda path: path.name.partition(".")[0]):
            try:
                self._drain_table(table, list(files))
            except StoreRefused as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]

    def _files(self) -> list[Path]:
        return sorted(self.folder.glob(f"*{SUFFIX}"))

    def _keep(self, table: str, packed: bytes) -> bool:
        if self.size() + len(packed) > self._limit:
            log.error("The spool is full, so rows for %s are lost. Raise MUSTER_SPOOL_MEGABYTES.", table)
            return False
        draft = self.folder / f"{table}.{time.time_ns()}-{os.getpid()}"
        try:
            with draft.open("wb") as file:
                file.write(packed)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(f"{draft}{SUFFIX}")
        except OSError as error:
            draft.unlink(missing_ok=True)
            log.error("Cannot write to the spool, so rows for %s are lost: %s", table, error)
            return False
        return True

    def _drain_table(self, table: str, files: list[Path]) -> None:
        group: dict[Path, bytes] = {}
        size = 0
        refusals: list[StoreRefused] = []
        for path in files:
            try:
                group[path] = gzip.decompress(path.read_bytes())
                size += len(group[path])
            except (gzip.BadGzipFile, EOFError, zlib.error):
                log.error("A spool file is damaged, and set aside: %s", path.rename(f"{path}.damaged"))
            if size >= _INSERT_BYTES or path == files[-1]:
                self._insert(table, group, refusals)
                group, size = {}, 0
        if refusals:
            raise refusals[0]

    def _insert(self, table: str, group: dict[Path, bytes], refusals: list[StoreRefused]) -> None:
        """A file that the store refuses stays, and holds up no other."""
        try:
            self._send(table, b"".join(group.values()))
        except StoreRefused as error:
            refusals.append(error)
            if len(refusals) > _REFUSALS_PER_TABLE:
                raise
            if len(group) > 1:
                for path, lines in group.items():
                    self._insert(table, {path: lines}, refusals)
            return
        for path in group:
            path.unlink()
