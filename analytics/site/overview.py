"""Gathers the figures for the overview page, and works out the lines of its charts."""

import re
from collections import defaultdict
from datetime import date, timedelta
from itertools import groupby
from typing import Any, NamedTuple

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row
from analytics.report.figures import changes
from analytics.site.cache import SiteData, per_version
from analytics.site.directory import directory
from analytics.site.shared_failures import recent_discounts, recent_incidents
from muster_core.records.check import NEWEST_PROTOCOL_VERSION

CHART_DAYS = 90
_MOST_LINES = 6
_REVISION = re.compile(r"\d{4}-\d\d-\d\d")


class Line(NamedTuple):
    """Holds one line of a chart, such as the share of servers with one protocol version on each day.

    `latest` is the last day's row of counts for that value, if it has one. `changes` has the change in the
    share over each period in `Chart.since`, such as the last 7 days.
    """

    value: str
    shares: dict[date, float]
    latest: Row | None
    changes: list[float | None]


class Chart(NamedTuple):
    """Holds the data for a chart of servers' shares over time by one property, such as protocol version."""

    dimension: str
    days: list[date]
    lines: list[Line]
    since: list[Row]
    left_out: int
    totals: Row | None
    short_windows: dict[date, int]
    """For each day whose uptime rests on fewer than 30 measured days, the number of days that it rests on."""

    def x(self, day: date) -> float:
        """Return a day's horizontal position, from 0 to 100. A chart of a single day has it at the right."""
        span = (self.days[-1] - self.days[0]).days
        return round(100 * (day - self.days[0]).days / span, 2) if span else 100

    def points(self) -> list[date]:
        """Return the days that get a dot on the chart.

        An uptime that covers fewer than 30 measured days is not comparable with the others, so such days are
        left out. The last day is always drawn, since one dot suggests no trend.
        """
        return [day for day in self.days if day not in self.short_windows or day == self.days[-1]]

    def segments(self) -> list[tuple[date, date]]:
        """Return the pairs of consecutive days that the chart joins with a line.

        A day whose uptime covers fewer than 30 measured days leaves a gap.
        """
        full = set(self.days) - self.short_windows.keys()
        return [(day, after) for day in sorted(full) if (after := day + timedelta(1)) in full]

    def shaded(self) -> list[tuple[float, float]]:
        """Return the left edge and the width of each part of the chart that is shaded as incomplete.

        These are the runs of days whose uptime covers fewer than 30 measured days.
        """
        runs = [[*run] for short, run in groupby(self.days, self.short_windows.__contains__) if short]
        return [(self.x(run[0]), round(self.x(run[-1]) - self.x(run[0]), 2)) for run in runs]


@per_version
def overview(data: SiteData) -> dict[str, Any]:
    day = data.day
    assert day
    known, moves = directory(data), changes(data.store, day)
    history = data.rows("adoption", first=day - timedelta(CHART_DAYS - 1), day=day)
    bands = {row["band"]: row | {"endpoint_share": row["share"]} for row in known.bands}
    return {
        "known": known,
        "unbanded": known.unbanded,
        "band_history": chart("band", history, bands, moves),
        "eras": chart("era", history, known.census["era"], moves),
        "versions": chart("protocol_version", history, known.census["protocol_version"], moves),
        "incidents": recent_incidents(data),
        "discounts": recent_discounts(data),
    }


def chart(dimension: str, history: list[Row], latest: dict[str, Row], moves: list[Row]) -> Chart:
    """Build the chart of servers' shares over time by one property (`dimension`), such as protocol version.

    `history` has the daily shares, `latest` has the last day's counts, and `moves` has the recent changes.
    """
    shares: dict[str, dict[date, float]] = defaultdict(dict)
    short_windows = {}
    for row in history:
        if row["dimension"] == dimension:
            shares[row["value"]][row["day"]] = row["share"]
            if dimension == "band" and row["window_days"] < WINDOW_DAYS:
                short_windows[row["day"]] = row["window_days"]
    days = sorted(set().union(*shares.values()))
    values = [*latest, *sorted(shares.keys() - latest.keys())]
    if dimension == "protocol_version":
        values = _versions(values)
    since = []
    for move in moves:
        rows = [row for row in move["shares"] if row["dimension"] == dimension and row["same_endpoints"]]
        if rows:
            by_value = {row["value"]: row["same_endpoints_change"] for row in rows}
            since.append(move | {"by_value": by_value, "same_endpoints": rows[0]["same_endpoints"]})
    lines = [
        Line(
            value,
            {day: shares[value].get(day, 0) for day in days},
            latest.get(value),
            [move["by_value"].get(value, 0) for move in since],
        )
        for value in values
    ]
    return Chart(
        dimension,
        days,
        lines,
        since,
        len(latest.keys() - values),
        next(iter(latest.values()), None),
        short_windows,
    )


def _versions(by_use: list[str]) -> list[str]:
    """Choose the protocol versions to draw, from a list that has the most used first.

    The newest version that Muster knows and the newest that it has seen are always drawn, however rare. A
    version that is not a date is never drawn, because a server wrote it and it could name a hidden endpoint.
    """
    dated = [value for value in by_use if _REVISION.fullmatch(value)]
    newest = max([NEWEST_PROTOCOL_VERSION, *dated])
    common = [value for value in by_use if value in dated or value == "unknown"]
    chosen = list(dict.fromkeys([NEWEST_PROTOCOL_VERSION, newest, *common]))[:_MOST_LINES]
    return sorted(chosen, key=lambda value: (value != "unknown", value), reverse=True)
