"""Serves the pages about failures that many servers share.

An incident is a real outage, and counts as downtime. A discounted round was probably Muster's own fault, and
does not count.
"""

from collections import Counter
from datetime import UTC, datetime, timedelta

from flask import Blueprint, abort, render_template, request

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row, list_rounds
from analytics.discounts.unreachable import recent_reach, unreachable_rounds, what_happened
from analytics.privacy.withholding import WITHHELD_REASON
from analytics.site.cache import SiteData, per_version
from analytics.site.paging import Page, paged
from analytics.site.visit import current_data

_ALL = 2**32 - 1
_RECOVERIES = 6
_KEY = ("provider", "platform", "reason", "started_at")

shared_failures = Blueprint("shared_failures", __name__)


@per_version
def recent_incidents(data: SiteData) -> list[Row]:
    """Return the outages of the last 30 days that several endpoints shared.

    A row's `provider` is None if all of that provider's servers are private or have opted out. Its `cause`
    is the commonest reason among the endpoints that the site shows. While it goes on, that is the reason for
    which they fail now.
    """
    named, rows = _providers(data), data.rows("incidents")
    failing = {each.key: each.reason for each in data.endpoints.values() if each.available is False}
    for row in rows:
        if reasons := Counter(failing[key] for key in row.pop("open_members") if key in failing):
            row["cause"] = row["reason"] or reasons.most_common(1)[0][0]
        if row["provider"] not in named:
            row["provider"] = None
    return rows


@per_version
def recent_recoveries(data: SiteData) -> list[Row]:
    """Return the outages of single endpoints that ended last."""
    return [row for row in data.rows("recoveries", limit=_RECOVERIES) if row["url"] in data.endpoints]


@per_version
def recent_discounts(data: SiteData) -> list[Row]:
    if not data.day:
        return []
    first = data.day - timedelta(WINDOW_DAYS - 1)
    return list_rounds(data.store, first, data.day, everything=False, limit=_ALL)


@shared_failures.app_template_global()
@per_version
def unreachable_notice(data: SiteData) -> str:
    """Return the warning that heads the pages while the servers cannot be reached, or else nothing."""
    rounds = unreachable_rounds(recent_reach(data.store))
    return what_happened(rounds[0], whose="the") if rounds else ""


@shared_failures.get("/incidents", strict_slashes=False)
def incidents() -> str:
    data = current_data()
    return render_template(
        "incidents.html", data=data, page=paged(recent_incidents(data), 20), recovered=recent_recoveries(data)
    )


@shared_failures.get("/incidents/<start>")
def incident(start: str) -> str:
    data = current_data()
    subject = {name: request.args.get(name, "") for name in ("provider", "platform", "reason")}
    key = subject | {"start": _moment(start)}
    found = data.rows("incident", **key) if subject["provider"] in _providers(data) else []
    if not found:
        abort(
            404, "No such incident is published here. A late check or an operator's decision can change one."
        )
    same = (each for each in recent_incidents(data) if all(each[name] == found[0][name] for name in _KEY))
    row = found[0] | {"cause": next((each["cause"] for each in same), found[0]["reason"])}
    return render_template("incident.html", data=data, row=row, page=_members(data, row))


@shared_failures.get("/discounts", strict_slashes=False)
def discounts() -> str:
    data = current_data()
    return render_template("discounts.html", data=data, page=paged(recent_discounts(data)))


@shared_failures.get("/discounts/<start>")
def discount(start: str) -> str:
    data, moment = current_data(), _moment(start)
    regions = data.rows("round", start=moment, asked=request.args.get("region", ""))
    asked = [row for row in regions if row["region"] == request.args.get("region", row["region"])]
    if not asked:
        abort(404, "This site has no round of checks that began at that time in that region.")
    row = max(asked, key=lambda row: row["discounted"])
    if row["operator_reason"] and not data.public(row["operator_reason"]):
        row["operator_reason"] = WITHHELD_REASON
    page = _members(data, row)
    shown = {"start": moment, "region": row["region"], "urls": [each.url for each in page.rows]}
    return render_template(
        "discount.html",
        data=data,
        row=row,
        others=[other for other in regions if other is not row],
        page=page,
        checks={each["url"]: each for each in data.rows("round_checks", **shown)},
        verdicts={each["url"]: each["verdict"] for each in data.rows("round_verdicts", **shown)},
    )


@per_version
def _providers(data: SiteData) -> set[str]:
    """Return the providers (usually domains) that the site may name, because it shows one of their endpoints.

    The empty name is included, because an outage that spans many providers is stored under it.
    """
    return {"", *(endpoint.provider for endpoint in data.endpoints.values())}


def _members(data: SiteData, row: Row) -> Page:
    """Return a page of the endpoints that a shared outage or an uncounted round affected.

    Endpoints that the site may not show, such as those that opted out, are left out.
    """
    members = set(row["members"])
    return paged([each for each in data.endpoints.values() if each.key in members])


def _moment(text: str) -> datetime:
    """Parse the start of a round or an incident from a path, or answer 404."""
    try:
        moment = datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").astimezone(UTC)
    except (ValueError, OverflowError):
        abort(404, "Give the start as in 2026-09-01T12:30:00Z.")
    if not 0 <= moment.timestamp() <= _ALL:
        abort(404, "No round began at that time.")
    return moment
