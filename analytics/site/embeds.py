"""Serves what other programs display: badges, and Atom feeds of outages and recoveries."""

import uuid
from collections.abc import Iterator
from datetime import datetime
from heapq import nlargest
from typing import NamedTuple

from flask import Blueprint, Response, render_template

from analytics.discounts.decisions import Row
from analytics.maintenance.windows import covering
from analytics.privacy.rule import MARK
from analytics.report.wording import lasting, uptime
from analytics.site import wording
from analytics.site.cache import SiteData, per_version
from analytics.site.server.causes import read_causes
from analytics.site.server.history import histories_of, outages_of
from analytics.site.server.subject import find_subject
from analytics.site.visit import current_data, path_to, site
from muster_core.records.broken_logins import login_label
from muster_core.records.check import PASSING

_MOST_ENTRIES = 100
_COLOURS = {
    "up": "#1a7f4b",
    "gated": "#1f66b3",
    "degraded": "#9a5b00",
    "down": "#c1352b",
    "maintenance": "#1f66b3",
}
_GREY = "#666e78"

embeds = Blueprint("embeds", __name__)


class Entry(NamedTuple):
    at: datetime
    id: str
    url: str
    title: str
    summary: str


@embeds.get("/feed")
def whole_feed() -> Response:
    data = current_data()
    return _feed(data, None, latest_outages(data))


@per_version
def latest_outages(data: SiteData) -> list[Row]:
    rows = data.rows("all_outages", limit=_MOST_ENTRIES)
    return [row | {"causes": read_causes(row["causes"])} for row in rows if MARK not in row["url"]]


@embeds.get("/feed/<id:path>")
def feed(path: str) -> Response:
    subject = find_subject(path)
    outages = outages_of(subject, histories_of(subject))
    return _feed(subject.data, subject.name, nlargest(_MOST_ENTRIES, outages, key=_last_news))


def _last_news(outage: Row) -> datetime:
    latest: datetime = outage["ended_at"] or outage["causes"][-1].first_at or outage["started_at"]
    return latest


@embeds.get("/badge/<id:path>")
def badge(path: str) -> Response:
    subject = find_subject(path)
    best, share = subject.best, subject.lead.uptime
    state = wording.shown_state(best)
    if state == best.state and best.available is not None and subject.data.is_stale(best, site().clock()):
        state = "stale"
    name = wording.state_name(state).lower()
    if state in PASSING and best.login_failing_clients:
        state, name = "degraded", login_label(best.login_failing_clients).lower()
    return _badge(state, name if share is None or best.retired_at else f"{name} · {uptime(share)}")


def error_badge(status: int) -> Response:
    """Return a grey badge for an error, since a README would show an error page as a broken image."""
    return _badge("", "not listed" if status == 404 else "no data", status)


def _badge(state: str, text: str, status: int = 200) -> Response:
    data = site().cache.last
    label = "MCP (simulated)" if data and data.simulated else "MCP"
    svg = render_template("badge.svg", label=label, text=text, colour=_COLOURS.get(state, _GREY))
    return Response(svg, status, mimetype="image/svg+xml")


def _feed(data: SiteData, id: str | None, outages: list[Row]) -> Response:
    entries = sorted((entry for outage in outages for entry in _entries(data, outage)), reverse=True)
    xml = render_template(
        "feed.xml",
        data=data,
        id=id,
        own_path=path_to("feed", id) if id else "/feed",
        page_path=path_to("status", id) if id else "/",
        entries=entries[:_MOST_ENTRIES],
    )
    return Response(xml, mimetype="application/atom+xml")


def _entries(data: SiteData, outage: Row) -> Iterator[Entry]:
    """Yield a feed entry for the start of an outage, for each further reason, and for its end."""
    url, start, end = outage["url"], outage["started_at"], outage["ended_at"]

    def entry(kind: str, at: datetime, summary: str, reason: str = "") -> Entry:
        id = uuid.uuid5(uuid.NAMESPACE_URL, f"{url}#{kind}{reason}-{wording.rfc3339(start)}").urn
        return Entry(at, id, url, f"{kind}: {url}", summary)

    planned = ", during planned maintenance" if covering(data.maintenance.get(url, []), start) else ""
    causes = outage["causes"]
    later = [cause for cause in causes if cause.first_at and cause.first_at > start]
    why = " ".join(wording.meaning(cause.reason) for cause in causes if cause not in later)
    yield entry("Outage", start, f"It failed two rounds of checks in a row{planned}. {why}")
    for cause in later:
        summary = f"It still fails, but for another reason. {wording.meaning(cause.reason)}"
        yield entry("New reason", cause.first_at, summary, cause.reason)
    if outage["retired"]:
        yield entry("Retired", end, f"It was taken off the list after {lasting(end - start)} of failing.")
    elif outage.get("unlisted"):
        yield entry(
            "Unlisted",
            end,
            f"Its listing stopped using this URL after {lasting(end - start)} of failing.",
        )
    elif end:
        yield entry("Recovery", end, f"It answers again, after {lasting(end - start)} of failing.")
