"""Loads the checks that a server's pages show: the latest few, and all of one day."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from analytics.discounts.decisions import Row
from analytics.privacy.logins import REPLY_FIELDS, USED_LOGIN
from analytics.site.cache import EndpointStatus, SiteData, per_version
from analytics.site.paging import paged
from analytics.site.server.subject import Subject
from muster_core.records.plan import SLOW_TIER_ROUNDS

_RECENT = 10
_LEAST_SPAN_SECONDS = 5 * 3600
_ROUNDS_A_PAGE = 48
_NO_LIMIT = 2**32 - 1
_DETAIL_COLUMNS = ", address, steps, statuses, reply_excerpt, dns_ms, connect_ms, tls_ms, first_byte_ms"
_VERDICTS = {"pass": "passed_rounds", "fail": "failed_rounds", "unmeasured": "unmeasured_rounds"}


class Round(NamedTuple):
    start: datetime
    url: str
    verdict: str


@per_version
def analysed_days(data: SiteData) -> dict[date, Row]:
    """Return a row for every day that has figures, however old the day is.

    `build` identifies the current version of the day's figures, and `expired` says whether its raw checks
    have been deleted.
    """
    return {row["day"]: row for row in data.rows("day_builds")}


def recent_checks(data: SiteData, endpoint: EndpointStatus) -> list[Row]:
    if not data.last_round:
        return []
    until = data.last_round["round"]
    rounds = _RECENT * (SLOW_TIER_ROUNDS if endpoint.slow else 1)
    span = timedelta(seconds=max(_LEAST_SPAN_SECONDS, rounds * data.last_round["round_seconds"]))
    since = min(until, endpoint.checked_at or until) - span
    return _checks(data, urls=[endpoint.url], since=since, until=until, limit=_RECENT)


def with_not_counted(check: Row, without_verdict: bool) -> Row:
    """Add the field `not_counted` to a check. It says why the check does not count, or is None."""
    why: str | None
    if check["outcome"] == "unmeasured":
        why = "unmeasured"
    elif check["is_discounted"]:
        why = "discounted"
    else:
        why = "unsettled" if without_verdict else "doubtful" if check["uncounted"] else None
    return check | {"not_counted": why}


def _checks(data: SiteData, more_columns: str = "", **parameters: Any) -> list[Row]:
    """Load checks from the database, without any text that names a private or opted-out server.

    On a published site, the replies to checks that used a login are left out too.
    """
    checks = data.rows(
        "checks",
        {"more_columns": more_columns, "used_login": USED_LOGIN if data.is_published else "false"},
        **parameters,
    )
    return [
        check | {name: None if check["used_login"] else data.public(check.get(name)) for name in REPLY_FIELDS}
        for check in checks
    ]


def day_of(subject: Subject, day: date) -> dict[str, Any]:
    """Return the values for `status_day.html`: one page of the day's rounds, with their checks."""
    data, days = subject.data, analysed_days(subject.data)
    build = days[day]["build"] if day in days else 0
    rounds = _rounds(subject, build)
    # A link may name a time within a round, such as the end of an outage, and then leads to that round.
    starts, at = [f"{each.start:%H%M%S}" for each in rounds], subject.asked.get("at", "")
    linked = starts[max(0, bisect_right(starts, at) - 1)] if starts else ""
    position = bisect_left(starts, linked)
    page = paged(rounds, _ROUNDS_A_PAGE, start=position)
    checks: dict[tuple[datetime, str], list[Row]] = defaultdict(list)
    if page.rows:
        verdicts = {(each.start, each.url): each.verdict for each in page.rows}
        span = {"since": page.rows[0].start, "until": page.rows[-1].start, "limit": _NO_LIMIT}
        urls = sorted({each.url for each in page.rows})
        for check in reversed(_checks(data, _DETAIL_COLUMNS, urls=urls, builds=[build], **span)):
            if verdict := verdicts.get(key := (check["round"], check["url"])):
                checks[key].append(with_not_counted(check, verdict == "unmeasured"))
    return {
        "day": day,
        "rounds": page,
        "anchors": {linked: at} if at.isdecimal() else {},
        "checks": checks,
        "totals": Counter(each.verdict for each in rounds),
        "first_failed": next((each for each in rounds if each.verdict == "fail"), None),
        "expired": day in days and days[day]["expired"],
        "before": day - timedelta(1) if day > min(days) else None,
        "after": day + timedelta(1) if data.day and min(days) <= day < data.day else None,
    }


def _rounds(subject: Subject, build: int) -> list[Round]:
    """Return whether each URL of the page's server passed or failed in each round of one day.

    `build` identifies the day's figures. A former URL is included only for the time when the server had it.
    """
    former = subject.former
    return sorted(
        Round(start, row["url"], verdict)
        for row in subject.data.rows("day_verdicts", build=build, urls=subject.urls)
        for verdict, column in _VERDICTS.items()
        for start in row[column]
        if not (move := former.get(row["url"])) or move.added_at <= start < move.dropped_at
    )
