"""A day's counts for every endpoint, in 32 bytes each.

Each day is a partition of its own, and a query pays for each that it opens. With these a page has its strip,
and knows which days are worth asking about.
"""

import hashlib
from typing import NamedTuple

import numpy as np

from muster_core.store.client import Store, sql

_ROW = np.dtype([("key", "<u8"), ("counts", "<u4", 6)])


class Tally(NamedTuple):
    """`outage_start` is the Unix time at which the day's latest outage began."""

    passed: int = 0
    failed: int = 0
    unmeasured: int = 0
    outages: int = 0
    outage_start: int = 0
    tool_changes: int = 0


class Tallies:
    """A build never changes, so one edition hands these on to the next."""

    def __init__(self, store: Store, build: int) -> None:
        with store.client() as client:
            packed = client.raw_query(sql("analytics.site", "tallies"), {"build": build}, fmt="RowBinary")
        rows = np.frombuffer(packed, _ROW)
        self._keys, self._counts = rows["key"].copy(), rows["counts"].copy()

    def of(self, url: str) -> Tally:
        key = np.frombuffer(hashlib.sha256(url.encode()).digest(), "<u8")[0]
        at = self._keys.searchsorted(key)
        return Tally(*self._counts[at].tolist()) if key in self._keys[at : at + 1] else Tally()
