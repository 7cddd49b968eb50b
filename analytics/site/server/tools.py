"""Loads a server's tools and their changes for its status page."""

from datetime import datetime
from typing import Any, NamedTuple

from flask import request
from werkzeug.exceptions import NotFound

from analytics.discounts.decisions import Row
from analytics.site.cache import SiteData
from analytics.site.paging import paged
from analytics.site.server.checks import analysed_days
from analytics.site.server.subject import Subject
from analytics.tool_diffs import Tools, diff_tools, read_tools, stored_lists
from muster_core.store.client import sql

TOOLS_A_PAGE = 20
_CHANGES_A_PAGE = 5
_MOST_CHANGES = 500
# Longer lists are compared only on a change's own page.
_MOST_BYTES_IN_A_LIST = 2**19
_ALWAYS = (0, 2**32 - 1)


class Change(NamedTuple):
    """Holds one change to an endpoint's list of tools, as the status page shows it.

    A run of changes that touch only digits in the same tools, such as a date in a description, is shown as
    one. It compares the list before the run with the list after it, so that no lasting change is hidden.
    """

    url: str
    round: datetime
    since: datetime
    """The round of the run's first change. It equals `round` for a single change."""
    steps: int
    from_hash: str
    to_hash: str
    digits_only: bool = False

    @property
    def hashes(self) -> tuple[str, str]:
        return self.from_hash, self.to_hash


def tools_of(data: SiteData, tool_hash: str | None) -> Tools | None:
    """Return the stored list of tools with that hash, or None if there is none."""
    return read_tools(stored_lists(data.store, [tool_hash]).get(tool_hash)) if tool_hash else None


def changes_of(subject: Subject, histories: dict[str, Row]) -> dict[str, Any]:
    """Return one page of the changes of tools at all of a server's URLs, with their diffs.

    A former URL contributes only the changes from the time when the server had it.
    """
    data, rows = subject.data, []
    if urls := [url for url, history in histories.items() if history["tools_changed_on"]]:
        held = {
            url: (int(move.added_at.timestamp()), int(move.dropped_at.timestamp()))
            for url, move in subject.former.items()
        }
        starts, ends = zip(*(held.get(url, _ALWAYS) for url in urls), strict=True)
        rows = list(
            data.store.stream(
                sql("analytics.site", "tool_change_runs"),
                **data.builds,
                urls=urls,
                starts=list(starts),
                ends=list(ends),
                days=sorted({day for url in urls for day in histories[url]["tools_changed_on"]}),
                fold="digits" not in subject.asked,
                limit=_MOST_CHANGES,
            )
        )
    changes = [Change(*row[:-1]) for row in rows]
    page = paged(changes, _CHANGES_A_PAGE, "changes")
    hashes = {key for each in page.rows for key in each.hashes}
    lists = stored_lists(data.store, hashes, _MOST_BYTES_IN_A_LIST) if hashes else {}
    tools = {key: read_tools(text) for key, text in lists.items()}
    return {
        "changes": page,
        "change_count": rows[0][-1] if rows else 0,
        "changes_listed": sum(each.steps for each in changes),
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
    found = data.rows("tool_changes", url=url, since=since, until=start, **builds) if days else []
    rows = {row["round"]: row for row in found}
    if not (since <= start and since in rows and start in rows):
        raise NotFound("No change of this endpoint's tools was seen in that round.")
    change = Change(url, start, since, len(rows), rows[since]["from_hash"], rows[start]["to_hash"])
    lists = stored_lists(data.store, change.hashes)
    diffs = diff_tools(*(read_tools(lists.get(key)) for key in change.hashes))
    return {"change": change, "diffs": diffs, "page": paged(diffs or [], TOOLS_A_PAGE)}
