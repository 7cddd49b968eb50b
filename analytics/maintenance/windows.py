"""Reads, adds and ends maintenance windows.

A window belongs to one endpoint. The view `maintenance` joins an endpoint's windows that overlap or touch, so
no two of the windows that are read here share a second.
"""

from collections import defaultdict
from datetime import UTC, datetime
from typing import NamedTuple

from muster_core.store.client import Store
from muster_core.store.clocks import after_last

EVER = datetime.fromtimestamp(0, UTC)

_WINDOWS = """
SELECT url, starts_at, ends_at FROM maintenance
WHERE ends_at > {since:DateTime('UTC')} ORDER BY starts_at, url
"""
_AS_GIVEN = "SELECT url, starts_at, ends_at FROM raw_maintenance FINAL WHERE ends_at > starts_at"


class Window(NamedTuple):
    """Holds one endpoint's time in maintenance, which includes `starts_at` and excludes `ends_at`."""

    url: str
    starts_at: datetime
    ends_at: datetime

    def covers(self, moment: datetime) -> bool:
        return self.starts_at <= moment < self.ends_at

    def seconds_within(self, start: datetime, end: datetime) -> int:
        return max(0, int((min(end, self.ends_at) - max(start, self.starts_at)).total_seconds()))


def read_windows(store: Store, since: datetime = EVER) -> dict[str, list[Window]]:
    """Return the windows that end after `since`, by URL and with the earliest first."""
    found = defaultdict(list)
    for row in store.stream(_WINDOWS, since=since):
        found[row[0]].append(Window(*row))
    return dict(found)


def covering(windows: list[Window], moment: datetime) -> Window | None:
    """Return the one of an endpoint's windows that covers the moment, if there is one."""
    return next((window for window in windows if window.covers(moment)), None)


def add_windows(store: Store, windows: list[Window]) -> None:
    """Store new windows. A new window never shortens another."""
    # A row replaces the row with the same start, so it takes the later of the two ends.
    ends = {(url, start): end for url, start, end in store.stream(_AS_GIVEN)}
    _write(store, [Window(url, start, max(end, ends.get((url, start), end))) for url, start, end in windows])


def end_windows(store: Store, windows: list[Window], now: datetime) -> None:
    """End each window that is under way at `now`, and remove each of the others entirely."""
    given = defaultdict(list)
    for url, start, end in store.stream(_AS_GIVEN):
        given[url].append((start, end))
    _write(
        store,
        [
            Window(window.url, start, max(start, min(end, now)) if window.covers(now) else start)
            for window in windows
            for start, end in given[window.url]
            if window.covers(start)
        ],
    )


def _write(store: Store, windows: list[Window]) -> None:
    changed_at = after_last(store, "raw_maintenance", "changed_at")
    store.insert("raw_maintenance", [window._asdict() | {"changed_at": changed_at} for window in windows])
