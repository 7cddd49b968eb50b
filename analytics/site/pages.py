"""Serves the home page, the overview, the methodology, robots.txt and the health check."""

from flask import Blueprint, Response, render_template, request

from analytics.site.directory import directory
from analytics.site.methodology import contact_of, method
from analytics.site.overview import overview
from analytics.site.visit import public_root, site

_SHORT_LIST = 20

pages = Blueprint("pages", __name__)


@pages.get("/")
def front() -> str:
    """Show each server's state if there are only a few servers, and otherwise the overview."""
    data = site().cache.current()
    known = directory(data)
    if not 0 < len(known.current) <= _SHORT_LIST:
        return figures()
    failing_first = sorted(
        known.current, key=lambda each: (each.available is not False, bool(each.maintenance_until))
    )
    return render_template("short_list.html", data=data, known=known, endpoints=failing_first)


@pages.get("/overview")
def figures() -> str:
    data = site().cache.current()
    if not data.day:
        return render_template("empty.html", data=data)
    return render_template("overview.html", data=data, **overview(data))


@pages.get("/methodology")
def methodology() -> str:
    return render_template(
        "methodology.html", method=method(), contact=contact_of(site().settings, public_root())
    )


@pages.get("/robots.txt")
def robots() -> Response:
    return Response(f"User-agent: *\nDisallow: {request.script_root}/search\n", mimetype="text/plain")


@pages.get("/healthz")
def health() -> Response:
    return Response("ok\n", mimetype="text/plain")
