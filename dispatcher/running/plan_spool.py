"""Keeps each round's list of planned checks in memory if neither ClickHouse nor the disk can take it.

That list, the plan, must not be lost. Without it, analytics ignores the round's checks and cannot tell that
any are missing.
"""

import gzip
import logging
import threading
from collections import deque
from contextlib import suppress

from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.spool import Spool

log = logging.getLogger(__name__)


class PlanSpool(Spool):
    def __init__(self, store: Store, settings: Settings) -> None:
        super().__init__(store, settings, "dispatcher")
        self._held: deque[tuple[str, bytes]] = deque()
        self._draining = threading.Lock()

    def size(self) -> int:
        return super().size() + sum(len(packed) for _, packed in self._held.copy())

    def drain(self) -> None:
        with self._draining:
            with suppress(OSError):
                while self._held:
                    super()._write_file(*self._held[0])
                    self._held.popleft()
            super().drain()
            # If the disk is still full, try ClickHouse directly, since it may use another disk.
            while self._held:
                table, packed = self._held[0]
                self.store.insert_lines(table, gzip.decompress(packed))
                self._held.popleft()

    def drain_at_exit(self) -> None:
        super().drain_at_exit()
        if self._held:
            log.error(
                "Some rounds' plans are lost, because neither ClickHouse nor the disk could store them "
                "before the dispatcher stopped. Those rounds will not count. Free some disk space, and "
                "check that ClickHouse is running."
            )

    def _has_backlog(self) -> bool:
        return bool(self._held) or super()._has_backlog()

    def _write_file(self, table: str, packed: bytes) -> None:
        # New rows queue behind those held in memory, so a plan is never stored before its entries.
        if not self._held:
            with suppress(OSError):
                super()._write_file(table, packed)
                return
        self._held.append((table, packed))
