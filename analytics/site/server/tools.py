"""An endpoint's tools, and their changes as diffs."""

from datetime import date, datetime
from functools import cache
from typing import Any, NamedTuple

from werkzeug.exceptions import NotFound

from analytics.discounts.decisions import Row
from analytics.site.cache import SiteData
from analytics.site.paging import paged
from analytics.site.server.checks import analysed_days
from analytics.tool_diffs import ToolDiff, Tools, diff_tools, read_tools, stored_lists

_TOOLS_A_PAGE = 20
_CHANGES_A_PAGE = 5


class Change(NamedTuple):
    """`earlier` are the changes of digits alone that came just before it, and are folded into it."""

    row: Row
    earlier: list[Row]


def tools_of(data: SiteData, tool_hash: str | None) -> Tools | None:
    return read_tools(stored_lists(data.store, [tool_hash]).get(tool_hash)) if tool_hash else None


def tool_page(tools: Tools | None) -> dict[str, Any]:
    return {"tools": paged([*(tools or {}).items()], _TOOLS_A_PAGE, "tools")}


def changes_of(data: SiteData, url: str, days: list[date], *, fold: bool) -> dict[str, Any]:
    rows = data.rows("tool_changes", url=url, days=days) if days else []
    changes: list[Change] = []
    for row in rows:
        if fold and row["digits_only"] and changes and changes[-1].row["digits_only"]:
            changes[-1].earlier.append(row)
        else:
            changes.append(Change(row, []))
    page = paged(changes, _CHANGES_A_PAGE, "changes")
    return {
        "changes": page,
        "change_count": len(rows),
        "diffs": _diffs(data, [each.row for each in page.rows]),
    }


def change_of(data: SiteData, url: str, start: datetime) -> dict[str, Any]:
    day = analysed_days(data).get(start.date())
    rows = data.rows("tool_changes", url=url, days=[day["day"]], builds=[day["build"]]) if day else []
    if not (found := [row for row in rows if row["round"] == start]):
        raise NotFound("No change of this endpoint's tools was seen in that round.")
    (diffs,) = _diffs(data, found[:1])
    return {"change": found[0], "diffs": None if diffs is None else paged(diffs, _TOOLS_A_PAGE)}


def _diffs(data: SiteData, changes: list[Row]) -> list[list[ToolDiff] | None]:
    hashes = [row[side] for row in changes for side in ("from_hash", "to_hash")]
    lists = stored_lists(data.store, hashes) if hashes else {}
    read = cache(lambda key: read_tools(lists.get(key)))
    return [diff_tools(read(row["from_hash"]), read(row["to_hash"])) for row in changes]
