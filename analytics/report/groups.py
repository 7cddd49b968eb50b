"""Compares the mean uptime of groups of servers, such as those on each platform, for the site and reports."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from analytics.discounts.decisions import Row
from analytics.report.dimensions import DIMENSION_BY_NAME, UNKNOWN, is_known

GROUPS_EXPLAINED = (
    "Each figure is the mean uptime of a group's endpoints, with its 95% confidence interval. An interval "
    "treats a provider's endpoints as one observation, because they tend to fail together. A group that was "
    "observed on fewer than 7 days has no interval. Endpoints that never passed are left out of the means. "
    "The SDK and the version are known only for a server that spoke MCP in the last 7 days, so servers that "
    'have long been down, and most that need a login, are under "unknown". A difference between groups does '
    "not show that the platform, the SDK or the version causes it."
)
_NOUNS = {"platform": "platform", "sdk": "SDK", "protocol_version": "protocol version"}


class Comparison(NamedTuple):
    """Holds the rows of the view `uptime_by` for one property, such as the SDK, largest group first."""

    dimension: str
    rows: list[Row]
    left_out: int

    @property
    def title(self) -> str:
        return DIMENSION_BY_NAME[self.dimension].title

    @property
    def floor(self) -> float:
        """Return the uptime at which a chart's axis starts: the tenth below every mean and interval."""
        ends = [row[end] for row in self.rows for end in ("uptime", "uptime_low") if row[end] is not None]
        return min(9, math.floor(10 * min(ends, default=0))) / 10

    def x(self, uptime: float) -> float:
        """Return an uptime's horizontal position in a chart, from 0 to 100."""
        return round(100 * (uptime - self.floor) / (1 - self.floor), 2)

    @property
    def conclusion(self) -> str:
        """Say which intervals overlap, and which lie apart. The group "unknown" is not compared."""
        noun = _NOUNS[self.dimension]
        rows = [row for row in self.rows if row["value"] != UNKNOWN and row["uptime_low"] is not None]
        if len(rows) < 2:
            return f"Fewer than two {noun}s have an interval, so there is nothing to compare yet."
        below = [
            (row["value"], [other["value"] for other in rows if other["uptime_high"] < row["uptime_low"]])
            for row in rows
        ]
        apart = [
            f"The interval of {value} lies above {'those' if low[1:] else 'that'} of {', '.join(low)}."
            for value, low in below
            if low
        ]
        if not apart:
            return f"The intervals overlap, so they do not show that any {noun} is more reliable."
        if sum(len(low) for _, low in below) < math.comb(len(rows), 2):
            apart.append("All other pairs of intervals overlap, so they show no difference.")
        return " ".join(apart)


def comparisons(uptime_by: list[Row], most: int | None) -> Iterator[Comparison]:
    """Yield a comparison of the `most` largest groups, for each property of which anything is known."""
    for dimension in _NOUNS:
        rows = [row for row in uptime_by if row["dimension"] == dimension]
        rows.sort(key=lambda row: (row["value"] == UNKNOWN, -row["endpoints"], row["value"]))
        if is_known(rows):
            yield Comparison(dimension, rows[:most], len(rows) - len(rows[:most]))
