"""Loads an endpoint's tools and their changes for its status page."""

from datetime import date, datetime
from typing import Any, NamedTuple

from flask import request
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


class Change(NamedTuple):
    """Holds one change to a server's list of tools, as the status page shows it.

    A run of changes that touch only digits, such as a date in a description, is shown as one. `row` is then
    the latest change, and `earlier` has the others.
    """

    row: Row
    earlier: list[Row]

    @property
    def hashes(self) -> tuple[str, str]:
        """Return the list before the run and the list after it, so that no lasting change is hidden."""
        return [self.row, *self.earlier][-1]["from_hash"], self.row["to_hash"]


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
    hashes = {key for each in page.rows for key in each.hashes}
    lists = stored_lists(data.store, hashes, _MOST_BYTES_IN_A_LIST) if hashes else {}
    tools = {key: read_tools(text) for key, text in lists.items()}
    return {
        "changes": page,
        "change_count": len(rows),
        "diffs": [diff_tools(*map(tools.get, each.hashes)) for each in page.rows],
        "too_long": {key for key, text in lists.items() if text is None},
    }


def change_of(data: SiteData, url: str, start: datetime) -> dict[str, Any]:
    """Return the values for `status_change.html`: the change that was seen in the round at `start`.

    If the request names an earlier round in `since`, the changes from that round on are shown as one.
    """
    since = request.args.get(
        "since", start, lambda text: datetime.fromisoformat(text).replace(tzinfo=start.tzinfo)
    )
    days = [day for each, day in analysed_days(data).items() if each in (since.date(), start.date())]
    builds = {"days": [day["day"] for day in days], "builds": [day["build"] for day in days]}
    rows = {row["round"]: row for row in data.rows("tool_changes", url=url, **builds)} if days else {}
    if not (since <= start and since in rows and start in rows):
        raise NotFound("No change of this endpoint's tools was seen in that round.")
    change = Change(rows[start], [rows[since]] if since < start else [])
    lists = stored_lists(data.store, change.hashes)
    diffs = diff_tools(*(read_tools(lists.get(key)) for key in change.hashes))
    return {"change": change, "diffs": diffs, "page": paged(diffs or [], TOOLS_A_PAGE)}
