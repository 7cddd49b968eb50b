"""Gathers what the census pages show: the counts of servers by property, and the uptime of each group."""

from typing import Any

from analytics.discounts.decisions import Row
from analytics.privacy.withholding import hide_words, withheld_words
from analytics.report.dimensions import DIMENSION_BY_NAME, is_known, of_dimension
from analytics.report.groups import GROUPS_EXPLAINED, comparisons
from analytics.site.cache import SiteData, per_version
from analytics.site.directory import directory
from analytics.site.paging import paged
from muster_core.records.check import DIMENSIONS

_FIRST_VALUES = 8
_MOST_GROUPS = 12
_UPTIME_BY = "SELECT * EXCEPT day FROM uptime_by WHERE day = {day:Date}"


def census_page(data: SiteData, name: str) -> dict[str, Any]:
    """Return the values for the page of the property `name`, or for the whole census if `name` is empty."""
    rows = {key: of_dimension([*values.values()], key) for key, values in directory(data).census.items()}
    if name:
        return {"alone": True, "tables": [(DIMENSION_BY_NAME[name], paged(rows[name], 100, "page"))]}
    known = [each for each in DIMENSIONS if is_known(rows[each.name])]
    return {
        "tables": [(each, paged(rows[each.name], _FIRST_VALUES, "")) for each in known],
        "unknown": [each.title for each in DIMENSIONS if each not in known],
        "tools_read": is_known(rows["tool_range"]),
        "groups": list(comparisons(uptime_by(data), _MOST_GROUPS)),
        "groups_explained": GROUPS_EXPLAINED,
    }


@per_version
def uptime_by(data: SiteData) -> list[Row]:
    """Return the latest day's mean uptimes, without any value that could name a hidden server."""
    if not data.day:
        return []
    words = withheld_words(data.unfiltered, data.day, data.rule, data.hidden)
    rows: list[Row] = data.rule.clean(hide_words(data.unfiltered.rows(_UPTIME_BY, day=data.day), words))
    return rows
