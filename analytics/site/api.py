"""Serves the JSON API under /api/v1, which static/openapi.json describes."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime
from importlib.resources import files
from typing import Any

import msgspec
from flask import Blueprint, Response, abort, request

from analytics.site import wording
from analytics.site.cache import EndpointStatus, SiteData
from analytics.site.search import Facts, Query, search, searchable, works_now
from analytics.site.search_terms import query_of
from analytics.site.server.causes import causes_now
from analytics.site.server.subject import most_reliable
from analytics.site.visit import current_data, public_root, site
from muster_core.records.broken_logins import login_warning

MOST_IDS, MOST_FOUND = 100, 50
_IS_ANALYSED = "SELECT count() FROM analysed_days WHERE day = {day:Date}"

api = Blueprint("api", __name__, url_prefix="/api/v1")


@api.get("/watch")
def watch() -> Response:
    """Give the state of each listing or URL in `ids`. A known id that holds a comma is not split."""
    data, now = current_data(), site().clock()
    ids = [
        id
        for given in request.args.getlist("ids")
        for part in ([given] if data.find(given, now) else given.split(","))
        if (id := part.strip())
    ]
    if not 0 < len(ids) <= MOST_IDS:
        abort(
            400, f"Give 1 to {MOST_IDS} listings or URLs in `ids`, separated by commas. You gave {len(ids)}."
        )
    return _answer(data, results=[_watched(data, id, now) for id in ids])


@api.get("/search")
def servers() -> Response:
    data, query = current_data(), query_of(request.args)
    limit, offset = _whole_number("limit", 10), _whole_number("offset", 0)
    if not 0 < limit <= MOST_FOUND:
        abort(400, f"Give a `limit` from 1 to {MOST_FOUND}.")

    def texts(endpoint: EndpointStatus, facts: Facts) -> dict[str, Any]:
        names = data.names.get(endpoint.url, [])
        return {"names": names, "description": data.public(facts.description) or None}

    return _answer(data, **found_by(data, query, limit, offset, texts))


@api.get("/bands")
def bands() -> Response:
    data = current_data()
    day = analysed_day(data, request.args.get("day"))
    return _answer(data, day=day, bands=data.rows("bands", day=day))


@api.get("/census")
def census() -> Response:
    data = current_data()
    day, dimension = analysed_day(data, request.args.get("day")), request.args.get("dimension")
    rows = data.census(day)
    dimensions = sorted({row["dimension"] for row in rows})
    if dimension and dimension not in dimensions:
        abort(404, f"The census of {day} has no such dimension. It has: {', '.join(dimensions)}.")
    return _answer(
        data, day=day, census=[row for row in rows if not dimension or row["dimension"] == dimension]
    )


@api.get("/openapi.json")
def description() -> Response:
    described = json.loads((files("analytics.site") / "static" / "openapi.json").read_bytes())
    return as_json(described | {"servers": [{"url": public_root()}]})


def as_json(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, mimetype="application/json")


def freshness_of(data: SiteData) -> dict[str, Any]:
    """Return the fields that tell a program how old the figures are, and whether they are simulated."""
    return {
        "as_of": data.last_round["round"] if data.last_round else None,
        "stale": data.is_behind(site().clock()),
        "simulated": data.simulated,
    }


def _answer(data: SiteData, **content: Any) -> Response:
    return as_json(freshness_of(data) | content)


def _watched(data: SiteData, id: str, now: datetime) -> dict[str, Any]:
    found = data.find(id, now)
    return {"id": id, "known": bool(found), **summary_of(data, found, now)}


def _whole_number(parameter: str, default: int) -> int:
    given = request.args.get(parameter) or str(default)
    if not re.fullmatch("[0-9]{1,9}", given):
        abort(400, f"Give `{parameter}` as a whole number.")
    return int(given)


def found_by(
    data: SiteData,
    query: Query,
    limit: int,
    offset: int,
    texts: Callable[[EndpointStatus, Facts], dict[str, Any]],
) -> dict[str, Any]:
    """Return one page of a search's results. `texts` gives an endpoint's fields that others wrote."""
    now = site().clock()
    results, facts = search(data, query, now), searchable(data).facts
    found = results.endpoints
    return {
        "total": len(found),
        "filtered_out": results.filtered_out,
        "only_the_host_matched": bool(results.matches.host),
        "only_some_words_matched": results.partly,
        "only_names_were_searched": results.names_only,
        "next_offset": offset + limit if offset + limit < len(found) else None,
        "endpoints": [
            _found(data, each, facts[each.url], now) | texts(each, facts[each.url])
            for each in found[offset : offset + limit]
        ],
    }


def _found(data: SiteData, endpoint: EndpointStatus, facts: Facts, now: datetime) -> dict[str, Any]:
    stale = data.is_stale(endpoint, now)
    return {
        "url": endpoint.url,
        "state": wording.standing(endpoint),
        "available": None if stale else endpoint.available,
        "stale": stale,
        "works": works_now(data, endpoint, now),
        **maintenance_of(endpoint.maintenance_until),
        **login_of(endpoint.login_failing_clients),
        "sessions_not_shared": endpoint.sessions_not_shared,
        "sign_of_injection": facts.has_injection,
        "deprecated": facts.deprecated,
        "tool_count": facts.tool_count,
        "uptime": endpoint.uptime,
        "band": endpoint.band,
        "provisional": endpoint.provisional,
        "days_observed": endpoint.days_observed,
    }


def summary_of(data: SiteData, found: list[EndpointStatus], now: datetime) -> dict[str, Any]:
    """Return the state and uptime of a listed server, with the details of each of its URLs (endpoints).

    `found` must have the healthiest endpoint first, because its state is reported as the server's.
    """
    endpoints = [_described(data, endpoint, now) for endpoint in found]
    best = endpoints[0] if endpoints else {"state": "unknown", "available": None, "stale": True}
    summary = {name: best[name] for name in ("state", "available", "stale")}
    summary["uptime"] = most_reliable(found).uptime if found else None
    summary |= maintenance_of(found[0].maintenance_until if found else None)
    return summary | login_of(found[0].login_failing_clients if found else []) | {"endpoints": endpoints}


def maintenance_of(until: datetime | None) -> dict[str, Any]:
    """Return the fields that tell a program whether a server is in maintenance, and until when."""
    return {"maintenance": until is not None, "maintenance_until": until}


def login_of(clients: list[str]) -> dict[str, Any]:
    """Return the fields that tell a program which official clients cannot log in to a server."""
    return {"login_failing_clients": clients, "login_warning": login_warning(clients)}


def _described(data: SiteData, endpoint: EndpointStatus, now: datetime) -> dict[str, Any]:
    stale = data.is_stale(endpoint, now)
    reason = endpoint.unmeasured_reason if endpoint.state == "unmeasured" else endpoint.reason
    return {
        "url": endpoint.url,
        "state": "retired" if endpoint.retired_at else endpoint.state,
        "available": None if stale else endpoint.available,
        "stale": stale,
        **maintenance_of(endpoint.maintenance_until),
        **login_of(endpoint.login_failing_clients),
        "reason": None if endpoint.retired_at else reason or None,
        "explanation": wording.explanation(endpoint),
        "checked_at": endpoint.checked_at,
        "outage_since": endpoint.outage_since,
        "outage_reasons": [cause._asdict() for cause in causes_now(data, endpoint)],
        "retired_at": endpoint.retired_at,
        "uptime": endpoint.uptime,
        "uptime_low": endpoint.uptime_low,
        "uptime_high": endpoint.uptime_high,
        "band": endpoint.band,
        "provisional": endpoint.provisional,
        "days_observed": endpoint.days_observed,
    }


def parsed_day(asked: str) -> date:
    try:
        return date.fromisoformat(asked)
    except ValueError:
        abort(400, "Give `day` as YYYY-MM-DD.")


def analysed_day(data: SiteData, asked: str | None) -> date:
    """Return the day that was asked for, or the latest day. Answer 404 if that day has no figures."""
    if not data.day:
        abort(404, "No round has been analysed yet.")
    if not asked:
        return data.day
    day = parsed_day(asked)
    if not (date(1970, 1, 1) <= day <= data.day and data.store.value(_IS_ANALYSED, day=day)):
        abort(404, f"There are no figures for {day}. The latest day is {data.day}.")
    return day
