"""What other programs show: Atom feeds of outages and recoveries, and badges."""

import uuid
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from flask import Blueprint, Response, render_template

from analytics.discounts.decisions import Row
from analytics.site import wording
from analytics.site.cache import SiteData
from analytics.site.visit import path_to, site, subject

_MOST_ENTRIES = 100
_COLOURS = {"up": "#1a7f4b", "gated": "#1f66b3", "degraded": "#9a5b00", "down": "#c1352b"}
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
    data = site().cache.current()
    return _feed(data, None, data.rows("all_outages", limit=_MOST_ENTRIES))


@embeds.get("/feed/<id:path>")
def feed(path: str) -> Response:
    id, endpoints, data = subject(path)
    return _feed(data, id, data.rows("outages", urls=[endpoint.url for endpoint in endpoints]))


@embeds.get("/badge/<id:path>")
def badge(path: str) -> Response:
    _, (best, *_), data = subject(path)
    state = "stale" if best.checked_at and data.is_stale(best, site().clock()) else best.state
    text = state if best.uptime is None else f"{state} · {wording.uptime(best.uptime)}"
    label = "MCP (simulated)" if data.simulated else "MCP"
    svg = render_template("badge.svg", label=label, text=text, colour=_COLOURS.get(state, _GREY))
    return Response(svg, mimetype="image/svg+xml")


def _feed(data: SiteData, id: str | None, outages: list[Row]) -> Response:
    entries = sorted((entry for outage in outages for entry in _entries(outage)), reverse=True)
    xml = render_template(
        "feed.xml",
        data=data,
        id=id,
        own_path=path_to("feed", id) if id else "/feed",
        page_path=path_to("status", id) if id else "/",
        entries=entries[:_MOST_ENTRIES],
    )
    return Response(xml, mimetype="application/atom+xml")


def _entries(outage: Row) -> Iterator[Entry]:
    url, start, end = outage["url"], outage["started_at"], outage["ended_at"]

    def entry(kind: str, at: datetime, summary: str) -> Entry:
        id = uuid.uuid5(uuid.NAMESPACE_URL, f"{url}#{kind}-{wording.rfc3339(start)}").urn
        return Entry(at, id, url, f"{kind}: {url}", summary)

    yield entry("Outage", start, f"It failed two rounds in a row. {wording.meaning(outage['reason'])}")
    if outage["retired"]:
        yield entry("Retired", end, f"It left the catalog after {wording.lasting(end - start)} of failing.")
    elif end:
        yield entry("Recovery", end, f"It passes again, after {wording.lasting(end - start)}.")
