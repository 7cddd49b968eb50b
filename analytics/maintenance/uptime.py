"""Works out the owner's uptime, which leaves maintenance windows out.

The page, the metrics and the monthly report all take it from here. It is not stored, so a window that is
added or removed afterwards takes effect at once, even for days whose raw checks have expired.
"""

from datetime import date, datetime, timedelta
from typing import NamedTuple

from analytics.build.days import WINDOW_DAYS
from muster_core.store.client import Store, sql

ROUND_LENGTHS = sql(__package__, "round_lengths", condition="true")
# On other days no round is left out, so the lengths of their rounds cancel out.
_NEAR_A_WINDOW = """toInt32(toDate(round)) IN (
    SELECT arrayJoin(range(toInt32(toDate(starts_at)) - 1, toInt32(toDate(ends_at)) + 1)) FROM maintenance
)"""
_OWN_UPTIME = sql(
    __package__, "own_uptime", round_lengths=sql(__package__, "round_lengths", condition=_NEAR_A_WINDOW)
)


class OwnUptime(NamedTuple):
    """Holds an endpoint's results outside its windows. `uptime` is None if nothing was measured there."""

    uptime: float | None
    failed_rounds: list[datetime]


def own_uptimes(store: Store, first: date, last: date) -> dict[str, OwnUptime]:
    """Return the results from the day `first` to the day `last`, for the endpoints that had a window."""
    rows = store.stream(_OWN_UPTIME, first=first, last=last, with_failures=True)
    return {url: OwnUptime(*rest) for url, *rest in rows}


def own_uptimes_30d(store: Store, day: date) -> dict[str, float | None]:
    """Return the owner's uptime over the 30 days up to `day`, for the endpoints that had a window."""
    rows = store.stream(_OWN_UPTIME, first=day - timedelta(WINDOW_DAYS - 1), last=day, with_failures=False)
    return {url: uptime for url, uptime, _ in rows}
