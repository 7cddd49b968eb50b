"""Serves the search for servers, and the census pages, which count servers by properties such as SDK."""

from flask import Blueprint, abort, redirect, render_template, request
from flask.typing import ResponseReturnValue

from analytics.report.dimensions import DIMENSION_BY_NAME
from analytics.site import search as searching
from analytics.site.census import census_page
from analytics.site.paging import paged
from analytics.site.search_terms import CHOICES, query_of
from analytics.site.visit import current_data, link, site

lists = Blueprint("lists", __name__)


@lists.get("/search", strict_slashes=False)
def search() -> ResponseReturnValue:
    data, query = current_data(), query_of(request.args)
    results = searching.search(data, query, site().clock())
    if results.matches.only and not query.is_filtered:
        return redirect(link("status", results.matches.only.url))
    others = query.q or query.works or query.no_login or query.app
    return render_template(
        "search.html",
        data=data,
        asked=query,
        choices=CHOICES,
        dimension=DIMENSION_BY_NAME.get(query.dimension),
        group=results.groups[0] if len(results.groups) == 1 and not others else None,
        results=results,
        facts=searching.searchable(data).facts,
        page=paged(results.endpoints),
    )


@lists.get("/census", strict_slashes=False)
@lists.get("/census/<name>")
def census(name: str = "") -> str:
    data = current_data()
    if name and name not in DIMENSION_BY_NAME:
        abort(404, "The census has no table of that name.")
    return render_template("census.html", data=data, **census_page(data, name))
