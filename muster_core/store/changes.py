"""Lets a task that is repeated every few seconds skip its queries while the store has not changed.

ClickHouse spends 10 to 50 ms on planning a query over views, even if the tables are tiny. `OnChange` asks
first for the names of the tables' files (their parts), which is far cheaper, and which change with every
write. `Polled` saves even such a cheap query if the store announces its writes, as `bell.py` explains.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from typing import Generic, TypeVar

from muster_core.store.client import RowStore, Store

# A day's rows are not shown until `day_builds` names them, so that table stands for all the others.
_PARTS = """
SELECT sum(cityHash64(table, name)) FROM system.parts
WHERE database IN ({database:String}, {secret:String}) AND active
    AND (has({shown:Array(String)}, table) OR NOT match(table, {ignored:String}))
"""
_IGNORED = "^(day_|work_|analysis_claims)"
_CHECKS = "^raw_(checks|plans|planned_checks|tool_lists)$|^endpoint_addresses$"
_UNANNOUNCED_SECONDS = 30
_Answer = TypeVar("_Answer")


class Polled(Generic[_Answer]):
    """Wraps a function that reads the store, and repeats its last answer until a write is announced.

    An answer is kept for `seconds` at most, so that a hung store and a write by another program are noticed
    too. A failure is never kept, and neither is an answer from a store that does not announce its writes.
    """

    def __init__(
        self, store: RowStore, read: Callable[[], _Answer], seconds: float = _UNANNOUNCED_SECONDS
    ) -> None:
        self._store, self._read, self._seconds = store, read, seconds
        self._written: int | None = None
        self._kept_until = -math.inf
        self._answer: _Answer

    def __call__(self) -> _Answer:
        # This is read first, so that a write during the query has the query repeated.
        written, now = self._store.last_write(), time.monotonic()
        if written is None or written != self._written or now >= self._kept_until:
            self._answer = self._read()
            self._written, self._kept_until = written, now + self._seconds
        return self._answer


class OnChange:
    """Runs a task only if the store has been written to since the task last succeeded.

    New checks and plans count as a change only with `checks`, and a preview's outages only with `previews`.
    The task also runs when `seconds` have passed, since its result may depend on the time. The store's user
    must be allowed to read `system.parts`.
    """

    def __init__(self, store: Store, seconds: float, *, checks: bool = False, previews: bool = False) -> None:
        tables = {
            "database": store.database,
            "secret": store.secrets_database,
            "shown": ["day_builds", "day_outages"] if previews else ["day_builds"],
            "ignored": _IGNORED if checks else f"{_IGNORED}|{_CHECKS}",
        }
        self._parts, self._seconds = Polled(store, partial(store.value, _PARTS, **tables)), seconds
        self._done: object = None
        self._done_at = -math.inf

    def run(self, task: Callable[[], object], *inputs: object) -> None:
        """Run the task if it is due. A change to its other `inputs` makes it due too."""
        # This is read first, so that a write during the task makes it run again.
        began, parts = time.monotonic(), self._parts()
        if (parts, inputs) != self._done or began >= self._done_at + self._seconds:
            self._done = None
            task()
            self._done, self._done_at = (parts, inputs), began
