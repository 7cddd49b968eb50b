"""The figures of the front page, and the lines of its charts."""

import heapq
import re
from collections import defaultdict
from datetime import date, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row, list_rounds
from analytics.privacy.withholding import COMMON_WORD, WITHHELD_REASON
from analytics.site.cache import SiteData

_CHART_DAYS = 90
_MOST_LINES = 6
_MOST_ROWS = 6


class Line(NamedTuple):
    """`latest` is the value's census row on the last day, if it has one."""

    value: str
    shares: dict[date, float]
    latest: Row | None


class Chart(NamedTuple):
    days: list[date]
    lines: list[Line]
    left_out: int
    totals: Row | None

    def x(self, day: date) -> float:
        """From 0 to 100. A single day stands at the right."""
        span = (self.days[-1] - self.days[0]).days
        return round(100 * (day - self.days[0]).days / span, 2) if span else 100

    def segments(self, line: Line) -> list[tuple[date, date]]:
        """A day without figures leaves a gap."""
        return [(day, after) for day in self.days if (after := day + timedelta(1)) in line.shares]


@lru_cache(maxsize=1)
def overview(data: SiteData, day: date) -> dict[str, Any]:
    census = data.census(day)
    adoption = data.rows("adoption", first=day - timedelta(_CHART_DAYS - 1), day=day)
    outages = [
        (endpoint.outage_since, url)
        for url, endpoint in data.endpoints.items()
        if endpoint.outage_since and endpoint.available is False
    ]
    # A provider all of whose endpoints have opted out goes unnamed.
    providers = {endpoint.provider for endpoint in data.endpoints.values()}
    incidents = [
        row if row["provider"] in providers else row | {"provider": None} for row in data.rows("incidents")
    ]
    first = day - timedelta(WINDOW_DAYS - 1)
    discounts = list_rounds(data.store, first, day, everything=False, limit=_MOST_ROWS)
    for row in discounts:
        if row["operator_reason"] and not data.public(row["operator_reason"]):
            row["operator_reason"] = WITHHELD_REASON
    return {
        "bands": data.rows("bands", day=day),
        "outcomes": {row["value"]: row for row in census if row["dimension"] == "outcome"},
        "eras": _chart("era", adoption, census),
        "versions": _chart("protocol_version", adoption, census),
        "outages": [data.endpoints[url] for _, url in heapq.nlargest(_MOST_ROWS, outages)],
        "outage_count": len(outages),
        "incidents": incidents[:_MOST_ROWS],
        "incident_count": len(incidents),
        "discounts": discounts,
    }


def _chart(dimension: str, adoption: list[Row], census: list[Row]) -> Chart:
    shares: dict[str, dict[date, float]] = defaultdict(dict)
    for row in adoption:
        if row["dimension"] == dimension:
            shares[row["value"]][row["day"]] = row["endpoint_share"]
    days = sorted(set().union(*shares.values()))
    latest = {row["value"]: row for row in census if row["dimension"] == dimension}
    values = [*latest, *sorted(shares.keys() - latest.keys())]
    # A version that is no date is a server's own text, and could name one that has opted out.
    drawn = [value for value in values if dimension == "era" or re.match(COMMON_WORD, value)]
    lines = [
        Line(value, {day: shares[value].get(day, 0) for day in days}, latest.get(value))
        for value in drawn[:_MOST_LINES]
    ]
    return Chart(
        days, lines, len(latest.keys() - {line.value for line in lines}), next(iter(latest.values()), None)
    )
