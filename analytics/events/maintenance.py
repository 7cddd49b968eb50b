"""Keeps messages back while a server is in a maintenance window.

During a window nobody is told anything about the server. An outage that ends with the window is never told.
An outage that goes on is told at the first failed round after the window.
"""

from datetime import datetime, timedelta

from analytics.discounts.decisions import Row
from analytics.maintenance.windows import read_windows
from muster_core.store.client import Store


class Windows:
    """Holds the maintenance windows that end at `oldest` or later."""

    def __init__(self, store: Store, oldest: datetime) -> None:
        self._by_url = read_windows(store, oldest - timedelta(seconds=1))

    def cover(self, url: str, first: datetime, last: datetime | None = None) -> bool:
        """Return whether the endpoint was in a window at the time `first`, or at any time up to `last`."""
        return any(start <= (last or first) and first < end for _, start, end in self._by_url.get(url, ()))

    def explain(self, row: Row) -> bool:
        """Return whether all the servers that a round could not reach may have been in maintenance."""
        planned = sum(self.cover(url, row["round"]) for url in self._by_url)
        return bool(0 < row["servers"] - row["reached"] <= planned)
