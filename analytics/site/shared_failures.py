"""Failures that many servers share: incidents, which are theirs, and discounts, which are ours."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

from flask import Blueprint, abort, render_template, request

from analytics.build.days import WINDOW_DAYS
from analytics.discounts.decisions import Row, list_rounds
from analytics.privacy.withholding import WITHHELD_REASON
from analytics.site.cache import EndpointStatus, SiteData
from analytics.site.paging import paged
from analytics.site.visit import site
from muster_core.records.check import FAILING
from muster_core.store.client import sql

_ALL = 2**32 - 1
_IS_EXPIRED = "SELECT count() FROM expired_days WHERE day = toDate({start:DateTime('UTC')})"

shared_failures = Blueprint("shared_failures", __name__)


class Seen(NamedTuple):
    endpoint: EndpointStatus
    outcome: str
    reason: str


@lru_cache(maxsize=1)
def recent_incidents(data: SiteData) -> list[Row]:
    named = _providers(data)
    return [row if row["provider"] in named else row | {"provider": None} for row in data.rows("incidents")]


@lru_cache(maxsize=1)
def recent_discounts(data: SiteData) -> list[Row]:
    if not data.day:
        return []
    first = data.day - timedelta(WINDOW_DAYS - 1)
    return list_rounds(data.store, first, data.day, everything=False, limit=_ALL)


@shared_failures.get("/incidents", strict_slashes=False)
def incidents() -> str:
    data = site().cache.current()
    return render_template("incidents.html", data=data, page=paged(recent_incidents(data)))


@shared_failures.get("/incidents/<start>")
def incident(start: str) -> str:
    data = site().cache.current()
    subject = {name: request.args.get(name, "") for name in ("provider", "platform", "reason")}
    key = subject | {"start": _moment(start)}
    found = data.rows("incident", **key) if subject["provider"] in _providers(data) else []
    if not found:
        abort(
            404, "No such incident is published here. A late check or an operator's decision can change one."
        )
    urls = data.store.stream(sql("analytics.site", "incident_members"), build=found[0]["build"], **key)
    members = [data.endpoints[url] for (url,) in urls if url in data.endpoints]
    return render_template("incident.html", data=data, row=found[0], page=paged(members))


@shared_failures.get("/discounts", strict_slashes=False)
def discounts() -> str:
    data = site().cache.current()
    return render_template("discounts.html", data=data, page=paged(recent_discounts(data)))


@shared_failures.get("/discounts/<start>")
def discount(start: str) -> str:
    data, moment = site().cache.current(), _moment(start)
    regions = data.rows("round", start=moment)
    asked = [row for row in regions if row["region"] == request.args.get("region", row["region"])]
    if not asked:
        abort(404, "No analysed round began at that time in that region.")
    row = max(asked, key=lambda row: row["discounted"])
    if row["operator_reason"] and not data.public(row["operator_reason"]):
        row["operator_reason"] = WITHHELD_REASON
    checked, seen = _checked(data, moment, row["region"])
    page = paged(seen)
    verdicts = data.rows("round_verdicts", start=moment, urls=[each.endpoint.url for each in page.rows])
    return render_template(
        "discount.html",
        data=data,
        row=row,
        others=[other for other in regions if other is not row],
        page=page,
        checked=checked,
        expired=not checked and data.store.value(_IS_EXPIRED, start=moment),
        verdicts={each["url"]: each["verdict"] for each in verdicts},
    )


@lru_cache(maxsize=1)
def _providers(data: SiteData) -> set[str]:
    """A provider all of whose endpoints have opted out goes unnamed. An incident of many has none."""
    return {"", *(endpoint.provider for endpoint in data.endpoints.values())}


@lru_cache(maxsize=4)
def _checked(data: SiteData, start: datetime, region: str) -> tuple[int, list[Seen]]:
    """How many endpoints the region checked, and the public ones, failures first."""
    rows = list(data.store.stream(sql("analytics.site", "round_checks"), start=start, region=region))
    seen = [Seen(data.endpoints[url], *rest) for url, *rest in rows if url in data.endpoints]
    return len(rows), sorted(seen, key=lambda each: each.outcome not in FAILING)


def _moment(text: str) -> datetime:
    try:
        moment = datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z").astimezone(UTC)
    except (ValueError, OverflowError):
        abort(404, "Give the start as in 2026-09-01T12:30:00Z.")
    if not 0 <= moment.timestamp() <= _ALL:
        abort(404, "No round began at that time.")
    return moment
