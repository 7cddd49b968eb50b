"""The figures of the overview, and the lines of its charts."""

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

_CHART_DAYS = 90
_MOST_LINES = 6
_REVISION = re.compile(r"\d{4}-\d\d-\d\d")


class Line(NamedTuple):
    """`latest` is the value's row on the last day, if it has one. `changes` go with its chart's `since`."""

    value: str
    shares: dict[date, float]
    latest: Row | None
    changes: list[float | None]


class Chart(NamedTuple):
    dimension: str
    days: list[date]
    lines: list[Line]
    since: list[Row]
    left_out: int
    totals: Row | None
    short_windows: dict[date, int]
    """The days whose 30 days did not all have rounds, each with the number that did."""

    def x(self, day: date) -> float:
        """From 0 to 100. A single day stands at the right."""
        span = (self.days[-1] - self.days[0]).days
        return round(100 * (day - self.days[0]).days / span, 2) if span else 100

    def points(self) -> list[date]:
        """The days to draw. Bands fall by themselves as a window fills, so a short window is left out.

        The last day is always drawn, since one point shows no trend.
        """
        return [day for day in self.days if day not in self.short_windows or day == self.days[-1]]

    def segments(self) -> list[tuple[date, date]]:
        """A day without figures, or with a short window, leaves a gap."""
        full = set(self.days) - self.short_windows.keys()
        return [(day, after) for day in sorted(full) if (after := day + timedelta(1)) in full]

    def shaded(self) -> list[tuple[float, float]]:
        """The left edge and the width of each run of days with short windows."""
        runs = [[*run] for short, run in groupby(self.days, self.short_windows.__contains__) if short]
        return [(self.x(run[0]), round(self.x(run[-1]) - self.x(run[0]), 2)) for run in runs]


@per_version
def overview(data: SiteData) -> dict[str, Any]:
    day = data.day
    assert day
    known, moves = directory(data), changes(data.store, day)
    history = data.rows("adoption", first=day - timedelta(_CHART_DAYS - 1), day=day)
    bands = {row["band"]: row | {"endpoint_share": row["share"]} for row in known.bands}
    return {
        "known": known,
        "band_history": chart("band", history, bands, moves),
        "eras": chart("era", history, known.census["era"], moves),
        "versions": chart("protocol_version", history, known.census["protocol_version"], moves),
        "incidents": recent_incidents(data),
        "discounts": recent_discounts(data),
    }


def chart(dimension: str, history: list[Row], latest: dict[str, Row], moves: list[Row]) -> Chart:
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
    """The newest that Muster knows and the newest seen, however rare, and then the commonest.

    A version that is no date is a server's own text, and could name one that has opted out.
    """
    dated = [value for value in by_use if _REVISION.fullmatch(value)]
    newest = max([NEWEST_PROTOCOL_VERSION, *dated])
    common = [value for value in by_use if value in dated or value == "unknown"]
    chosen = list(dict.fromkeys([NEWEST_PROTOCOL_VERSION, newest, *common]))[:_MOST_LINES]
    return sorted(chosen, key=lambda value: (value != "unknown", value), reverse=True)
