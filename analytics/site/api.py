"""The JSON API. static/openapi.json describes it."""

import json
from datetime import date, datetime
from importlib.resources import files
from typing import Any

import msgspec
from flask import Blueprint, Response, abort, request

from analytics.site import wording
from analytics.site.edition import Edition, EndpointStatus
from analytics.site.visit import public_root, site

MOST_IDS = 100
_IS_ANALYSED = "SELECT count() FROM analysed_days WHERE day = {day:Date}"

api = Blueprint("api", __name__, url_prefix="/api/v1")


@api.get("/watch")
def watch() -> Response:
    edition, now = site().editions.current(), site().clock()
    ids = [
        id
        for given in request.args.getlist("ids")
        for part in ([given] if edition.find(given, now) else given.split(","))
        if (id := part.strip())
    ]
    if not 0 < len(ids) <= MOST_IDS:
        abort(400, f"Give 1 to {MOST_IDS} listings or URLs in `ids`, parted by commas. There are {len(ids)}.")
    return _answer(edition, results=[_watched(edition, id, now) for id in ids])


@api.get("/bands")
def bands() -> Response:
    edition = site().editions.current()
    day = _day(edition)
    return _answer(edition, day=day, bands=edition.rows("bands", day=day))


@api.get("/census")
def census() -> Response:
    edition = site().editions.current()
    day, dimension = _day(edition), request.args.get("dimension")
    rows = edition.census(day)
    dimensions = sorted({row["dimension"] for row in rows})
    if dimension and dimension not in dimensions:
        abort(404, f"The census of {day} has no such dimension. It has: {', '.join(dimensions)}.")
    return _answer(
        edition, day=day, census=[row for row in rows if not dimension or row["dimension"] == dimension]
    )


@api.get("/openapi.json")
def description() -> Response:
    described = json.loads((files("analytics.site") / "static" / "openapi.json").read_bytes())
    return as_json(described | {"servers": [{"url": public_root()}]})


def as_json(body: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(body), status, mimetype="application/json")


def _answer(edition: Edition, **content: Any) -> Response:
    freshness = {
        "as_of": edition.last_round["round"] if edition.last_round else None,
        "stale": edition.is_behind(site().clock()),
        "simulated": edition.simulated,
    }
    return as_json(freshness | content)


def _watched(edition: Edition, id: str, now: datetime) -> dict[str, Any]:
    endpoints = [_described(edition, endpoint, now) for endpoint in edition.find(id, now)]
    best = endpoints[0] if endpoints else {"state": "unknown", "available": None, "stale": True}
    summary = {name: best[name] for name in ("state", "available", "stale")}
    return {"id": id, "known": bool(endpoints), **summary, "endpoints": endpoints}


def _described(edition: Edition, endpoint: EndpointStatus, now: datetime) -> dict[str, Any]:
    stale = edition.is_stale(endpoint, now)
    return {
        "url": endpoint.url,
        "state": endpoint.state,
        "available": None if stale else endpoint.available,
        "stale": stale,
        "reason": endpoint.reason or None,
        "explanation": wording.explanation(endpoint),
        "checked_at": endpoint.checked_at,
        "outage_since": endpoint.outage_since,
        "uptime": endpoint.uptime,
        "band": endpoint.band,
        "provisional": endpoint.provisional,
    }


def _day(edition: Edition) -> date:
    if not edition.day:
        abort(404, "No round has been analysed yet.")
    if not (asked := request.args.get("day")):
        return edition.day
    try:
        day = date.fromisoformat(asked)
    except ValueError:
        abort(400, "Give `day` as YYYY-MM-DD.")
    if not (date(1970, 1, 1) <= day <= edition.day and edition.store.value(_IS_ANALYSED, day=day)):
        abort(404, f"There are no figures for {day}. The latest day is {edition.day}.")
    return day
