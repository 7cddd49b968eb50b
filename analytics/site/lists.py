"""Serves the search for servers, and the census pages, which count servers by properties such as SDK."""

from collections.abc import Mapping

from flask import Blueprint, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest

from analytics.report.layout import DIMENSION_BY_NAME
from analytics.site import wording
from analytics.site.census import census_page
from analytics.site.directory import NO_BAND, STATES, directory
from analytics.site.paging import paged
from analytics.site.visit import link, site

_MOST_QUERY = 4096

lists = Blueprint("lists", __name__)


@lists.get("/search", strict_slashes=False)
def search() -> ResponseReturnValue:
    data = site().cache.current()
    known, bands = directory(data), wording.BANDS | {NO_BAND: "No uptime yet"}
    text, value = request.args.get("q", "").strip()[:_MOST_QUERY], request.args.get("value", "")
    state, band = _chosen("state", STATES), _chosen("band", bands)
    dimension = _chosen("dimension", {name: each.title for name, each in DIMENSION_BY_NAME.items()})
    groups = known.groups(state, band, dimension, value)

    matches = known.index.search(text)
    if matches.only and not groups:
        return redirect(link("status", matches.only.url))
    found = known.outages if state == "outage" and not text else matches.endpoints
    return render_template(
        "search.html",
        data=data,
        known=known,
        asked={"q": text, "state": state, "band": band, "value": value},
        choices={"state": STATES, "band": bands},
        dimension=DIMENSION_BY_NAME.get(dimension),
        group=groups[0] if len(groups) == 1 and not text else None,
        host=matches.host,
        page=paged(known.within(found, groups)),
    )


@lists.get("/census", strict_slashes=False)
@lists.get("/census/<name>")
def census(name: str = "") -> str:
    data = site().cache.current()
    if name and name not in DIMENSION_BY_NAME:
        abort(404, "The census has no table of that name.")
    return render_template("census.html", data=data, **census_page(data, name))


def _chosen(parameter: str, choices: Mapping[str, str]) -> str:
    """Return the choice that a query parameter gives by its code or its label, in any case.

    `99.9` is accepted for `99.9+`, because a plus that was not encoded arrives as a space.
    """
    given = request.args.get(parameter, "").strip().casefold()
    if given in ("", "any"):
        return ""
    for name, label in choices.items():
        if given in (name, name.rstrip("+"), label.casefold()):
            return name
    raise BadRequest(f"The search does not know that {parameter}. Choose from: {', '.join(choices)}.")
