"""Serves the pages at /status/ID."""

import json
from datetime import UTC, date, datetime
from typing import Any

from flask import Blueprint, abort, render_template

from analytics.discounts.decisions import Row
from analytics.site.api import parsed_day
from analytics.site.cache import EndpointStatus
from analytics.site.paging import paged
from analytics.site.server.apps import app_counts, apps_of
from analytics.site.server.causes import causes_now
from analytics.site.server.cautions import cautions_of, failing_clients
from analytics.site.server.checks import day_of, recent_checks, with_not_counted
from analytics.site.server.connection import connection_to, transport_of
from analytics.site.server.entry import Entry, entry_of
from analytics.site.server.history import histories_of, latency_of, outages_of, own_uptime_of, strip_of
from analytics.site.server.setups import setups_for
from analytics.site.server.subject import Subject, find_subject
from analytics.site.server.tools import TOOLS_A_PAGE, change_of, changes_of, tools_of
from analytics.site.visit import link, site
from analytics.tool_diffs import effect_of
from muster_core.records.broken_logins import OFFICIAL_CLIENTS

_OUTAGES_A_PAGE = 10
_ENDPOINTS_A_PAGE = 20
_NO_HISTORY: dict[str, list[Any]] = {"days": [], "lately_unmeasured": []}

server = Blueprint("server", __name__)
server.add_app_template_filter(effect_of)
server.add_app_template_global(app_counts)


@server.get("/status/<id:path>")
def status(path: str) -> str:
    """Show a status page, or one day's checks with `?day=`, or one change of tools with `?change=`."""
    subject = find_subject(path)
    if "day" in subject.asked:
        template, shown = "status_day.html", day_of(subject, _day(subject))
    elif "change" in subject.asked:
        template, shown = "status_change.html", change_of(subject.data, subject.lead.url, _round(subject))
    else:
        template, shown = "status.html", _card(subject) | _last_30_days(subject)
        shown["endpoints"] = paged(subject.endpoints, _ENDPOINTS_A_PAGE, "endpoints")
    return render_template(template, data=subject.data, subject=subject, **shown)


@server.app_template_global()
def round_link(id: str, start: datetime) -> str:
    """Return the link to one round among its day's checks, whichever page of them it is on."""
    return f"{link('status', id)}?day={start:%Y-%m-%d}&at={start:%H%M%S}#at-{start:%H%M%S}"


@server.app_template_filter()
def as_written(definition: object) -> str:
    """Write a tool's definition as indented JSON."""
    return json.dumps(definition, ensure_ascii=False, indent=2)


def _card(subject: Subject) -> dict[str, Any]:
    """Return the values for the top of `status.html`: what the server is, its warnings and how to add it."""
    data, entry = subject.data, entry_of(subject)
    observed = {
        row["url"]: row for row in data.rows("observed", urls=[each.url for each in subject.endpoints])
    }
    offered = _offered(subject, observed, entry)
    seen, lead = observed.get(offered.url, {}), observed.get(subject.lead.url, {})
    connection = connection_to(subject.name, offered.url, seen, entry.remote_at(offered.url))
    tools = tools_of(data, lead.get("tool_hash"))
    same_tools = seen.get("tool_hash") == lead.get("tool_hash")
    return {
        "entry": entry,
        "cautions": cautions_of(subject, observed, site().clock()),
        "causes": causes_now(data, subject.best),
        "offered": offered,
        "seen": seen,
        "failing_clients": failing_clients(seen),
        "official_clients": OFFICIAL_CLIENTS,
        "connection": connection,
        "setups": setups_for(connection),
        "for_apps": apps_of(tools if same_tools else tools_of(data, seen.get("tool_hash")), seen),
        "observed": lead,
        "tool_names": [*(tools or ())],
        "tools": paged([*(tools or {}).items()], TOOLS_A_PAGE, "tools"),
    }


def _offered(subject: Subject, observed: dict[str, Row], entry: Entry) -> EndpointStatus:
    """Return the endpoint to put in a config: of those that do best, one with the newer transport."""
    data, best, now = subject.data, subject.best, site().clock()

    def standing(each: EndpointStatus) -> tuple[Any, ...]:
        return each.state, each.login_failing_clients, data.is_stale(each, now), bool(each.retired_at)

    equals = (each for each in subject.endpoints[:_ENDPOINTS_A_PAGE] if standing(each) == standing(best))
    newer = (
        each
        for each in equals
        if transport_of(each.url, observed.get(each.url, {}), entry.remote_at(each.url)) == "http"
    )
    return next(newer, best)


def _last_30_days(subject: Subject) -> dict[str, Any]:
    """Return the values for the rest of `status.html`, which covers the last 30 days."""
    data, lead = subject.data, subject.lead
    if not (data.day and data.last_round):
        return {}
    histories = histories_of(subject)
    history = histories.get(lead.url, _NO_HISTORY)
    unmeasured = set(history["lately_unmeasured"])
    return {
        "strip": strip_of(history["days"], data.day),
        "outages": paged(outages_of(subject, histories), _OUTAGES_A_PAGE, "outages"),
        "own_uptime": own_uptime_of(subject),
        "checks": [with_not_counted(row, row["round"] in unmeasured) for row in recent_checks(data, lead)],
        "latency": latency_of(subject),
        **changes_of(subject, histories),
    }


def _day(subject: Subject) -> date:
    day = parsed_day(subject.asked["day"])
    if not subject.data.day or day > subject.data.day:
        abort(404, f"There are no figures for {day} yet. Choose an earlier day.")
    return day


def _round(subject: Subject) -> datetime:
    try:
        return datetime.strptime(subject.asked["change"], "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=UTC)
    except ValueError:
        abort(400, "Give `change` as the start of a round: YYYY-MM-DDTHH:MM:SSZ.")
