"""Finds out whether a server works from only some of the regions, so that its status page can say so.

The evidence is a round in which one region failed and another passed. A round that failed everywhere is an
outage, and says nothing about regions.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row
from analytics.site.cache import EndpointStatus, SiteData

_FAILED_ROUNDS = 2
"""A region must fail a server in this many rounds before the page says that it fails from there.

One failure may be chance. More than two would take long, since such a region is retried once a day.
"""
_WITHOUT_A_PASS = timedelta(days=1)
_FAILED_ROUNDS_AFTER_A_PASS = 3
"""A region that passed the server within `_WITHOUT_A_PASS` must fail this many rounds in a row.

After fewer failures, the server may just be unreliable.
"""
_STILL_CHECKING = timedelta(days=7)
"""A region that has not checked the server for this long is not named on the server's page.

The region may have been removed, or the operator may have restricted the server to other regions.
"""
_MANY_ROUNDS = 5000
"""Reading 30 days of checks is slow for a server with more rounds than this, so two days are tried first."""


class Reach(NamedTuple):
    """Holds the regions from which a server works, and the regions from which it fails."""

    working: list[str]
    failing: list[str]
    doubtful: list[str]
    """The regions that have not reached the server in 30 days, but have failed only once."""


def limited_reach(data: SiteData, endpoint: EndpointStatus) -> Reach | None:
    """Return where a passing endpoint works and fails, or None if no region has trouble with it."""
    # Most servers pass every first try, and their pages need no query.
    if not (endpoint.available and endpoint.checked_at) or endpoint.first_try_uptime == 1:
        return None
    latest = endpoint.checked_at
    rows = _recent_regions(data, endpoint.url, latest) if endpoint.planned > _MANY_ROUNDS else []
    rows = rows or data.rows("regions", url=endpoint.url, since=latest - timedelta(WINDOW_DAYS))
    reach = Reach([], [], [])
    for row in rows:
        if latest - row["checked_at"] > _STILL_CHECKING:
            continue
        passed_lately = latest - row["passed_at"] <= _WITHOUT_A_PASS
        if row["failures"] >= (_FAILED_ROUNDS_AFTER_A_PASS if passed_lately else _FAILED_ROUNDS):
            reach.failing.append(row["region"])
        else:
            (reach.working if row["passed_at"].timestamp() else reach.doubtful).append(row["region"])
    return reach if reach.working and (reach.failing or reach.doubtful) else None


def _recent_regions(data: SiteData, url: str, latest: datetime) -> list[Row]:
    """Return how each region fared in the last two days, or nothing if that leaves one in doubt."""
    rows = data.rows("regions", url=url, since=latest - timedelta(days=2))
    settled = (row["passed_at"].timestamp() or row["failures"] >= _FAILED_ROUNDS_AFTER_A_PASS for row in rows)
    return rows if all(settled) else []
