"""Lets a task that is repeated every few seconds skip its queries while the store has not changed.

ClickHouse spends 10 to 50 ms on planning a query over views, even if the tables are tiny. Asking for the
names of the tables' files (their parts) is far cheaper, and those names change with every write.
"""

import math
import time
from collections.abc import Callable

from muster_core.store.client import Store

# A day's rows are not shown until `day_builds` names them, so that table stands for all the others.
_PARTS = """
SELECT sum(cityHash64(table, name)) FROM system.parts
WHERE database IN ({database:String}, {secret:String}) AND active
    AND (has({shown:Array(String)}, table) OR NOT match(table, {ignored:String}))
"""
_IGNORED = "^(day_|work_|analysis_claims)"
_CHECKS = "^raw_(checks|plans|planned_checks|tool_lists)$|^endpoint_addresses$"


class OnChange:
    """Runs a task only if the store has been written to since the task last succeeded.

    New checks and plans count as a change only with `checks`, and a preview's outages only with `previews`.
    The task also runs when `seconds` have passed, since its result may depend on the time. The store's user
    must be allowed to read `system.parts`.
    """

    def __init__(self, store: Store, seconds: float, *, checks: bool = False, previews: bool = False) -> None:
        self._store, self._seconds = store, seconds
        self._tables = {
            "shown": ["day_builds", "day_outages"] if previews else ["day_builds"],
            "ignored": _IGNORED if checks else f"{_IGNORED}|{_CHECKS}",
        }
        self._done: object = None
        self._done_at = -math.inf

    def run(self, task: Callable[[], object], *inputs: object) -> None:
        """Run the task if it is due. A change to its other `inputs` makes it due too."""
        store, began = self._store, time.monotonic()
        # This is read first, so that a write during the task makes it run again.
        parts = store.value(_PARTS, database=store.database, secret=store.secrets_database, **self._tables)
        if (parts, inputs) != self._done or began >= self._done_at + self._seconds:
            self._done = None
            task()
            self._done, self._done_at = (parts, inputs), began
