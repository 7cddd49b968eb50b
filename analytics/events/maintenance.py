"""Keeps messages back while a server is in a maintenance window.

During a window nobody is told anything about the server. An outage that ends with the window is never told.
An outage that goes on is told at the first failed round after the window.
"""

from collections import defaultdict
from datetime import datetime

from analytics.discounts.decisions import Row
from muster_core.store.client import Store

_RECENT = "SELECT url, starts_at, ends_at FROM maintenance WHERE ends_at >= {oldest:DateTime('UTC')}"


class Windows:
    """Holds the maintenance windows that had not ended by `oldest`."""

    def __init__(self, store: Store, oldest: datetime) -> None:
        self._by_url: defaultdict[str, list[tuple[datetime, datetime]]] = defaultdict(list)
        for row in store.rows(_RECENT, oldest=oldest):
            self._by_url[row["url"]].append((row["starts_at"], row["ends_at"]))

    def cover(self, url: str, first: datetime, last: datetime | None = None) -> bool:
        """Return whether the endpoint was in a window at the time `first`, or at any time up to `last`."""
        return any(start <= (last or first) and first < end for start, end in self._by_url.get(url, ()))

    def explain(self, row: Row) -> bool:
        """Return whether all the servers that a round could not reach may have been in maintenance."""
        planned = sum(self.cover(url, row["round"]) for url in self._by_url)
        return bool(0 < row["servers"] - row["reached"] <= planned)
