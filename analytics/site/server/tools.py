"""Loads an endpoint's tools and their changes for its status page."""

from datetime import date, datetime
from typing import Any, NamedTuple

from werkzeug.exceptions import NotFound

from analytics.discounts.decisions import Row
from analytics.site.cache import SiteData
from analytics.site.paging import paged
from analytics.site.server.checks import analysed_days
from analytics.tool_diffs import Tools, diff_tools, read_tools, stored_lists

TOOLS_A_PAGE = 20
_CHANGES_A_PAGE = 5
# Longer lists are compared only on a change's own page.
_MOST_BYTES_IN_A_LIST = 2**19
_SIDES = ("from_hash", "to_hash")


class Change(NamedTuple):
    """Holds one change to a server's list of tools, as the status page shows it.

    A run of changes that touch only digits, such as a date in a description, is shown as one. `row` is then
    the latest change, and `earlier` has the others.
    """

    row: Row
    earlier: list[Row]


def tools_of(data: SiteData, tool_hash: str | None) -> Tools | None:
    """Return the stored list of tools with that hash, or None if there is none."""
    return read_tools(stored_lists(data.store, [tool_hash]).get(tool_hash)) if tool_hash else None


def changes_of(data: SiteData, url: str, days: list[date], *, fold: bool) -> dict[str, Any]:
    """Return one page of an endpoint's changes of tools on the given days, with their diffs.

    With `fold`, a series of changes that touch only digits is shown as one change.
    """
    rows = data.rows("tool_changes", url=url, days=days) if days else []
    changes: list[Change] = []
    for row in rows:
        if fold and row["digits_only"] and changes and changes[-1].row["digits_only"]:
            changes[-1].earlier.append(row)
        else:
            changes.append(Change(row, []))
    page = paged(changes, _CHANGES_A_PAGE, "changes")
    hashes = {each.row[side] for each in page.rows for side in _SIDES}
    lists = stored_lists(data.store, hashes, _MOST_BYTES_IN_A_LIST) if hashes else {}
    tools = {key: read_tools(text) for key, text in lists.items()}
    return {
        "changes": page,
        "change_count": len(rows),
        "diffs": [diff_tools(*(tools.get(each.row[side]) for side in _SIDES)) for each in page.rows],
        "too_long": {key for key, text in lists.items() if text is None},
    }


def change_of(data: SiteData, url: str, start: datetime) -> dict[str, Any]:
    """Return the values for `status_change.html`: the change that was seen in the round at `start`."""
    day = analysed_days(data).get(start.date())
    rows = data.rows("tool_changes", url=url, days=[day["day"]], builds=[day["build"]]) if day else []
    if not (found := [row for row in rows if row["round"] == start]):
        raise NotFound("No change of this endpoint's tools was seen in that round.")
    hashes = [found[0][side] for side in _SIDES]
    lists = stored_lists(data.store, hashes)
    diffs = diff_tools(*(read_tools(lists.get(key)) for key in hashes))
    return {"change": found[0], "diffs": None if diffs is None else paged(diffs, TOOLS_A_PAGE)}
