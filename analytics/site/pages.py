"""Serves the home page, the live board, the overview, the methodology, robots.txt and the health check."""

from flask import Blueprint, Response, g, render_template, request

from analytics.site.board import SHORT_LIST, board
from analytics.site.cache import SiteData
from analytics.site.methodology import contact_of, method
from analytics.site.overview import overview
from analytics.site.paging import paged
from analytics.site.present import present, worst_first
from analytics.site.shared_failures import recent_incidents
from analytics.site.visit import current_data, public_root, site

_REFRESH_SECONDS = 10

pages = Blueprint("pages", __name__)
for _function in (present, recent_incidents):
    pages.add_app_template_global(_function)


@pages.get("/")
def front() -> str:
    """Show the live board if every server is on it, and otherwise the overview."""
    data = current_data()
    live = board(data)
    if live.endpoints and (live.is_whole_list or not data.day):
        return _board(data)
    # The public reads a long list's charts at leisure, and can open the board if it wants the updates.
    if not data.day or (live.endpoints and not data.is_published):
        _keep_fresh()
    return _overview(data)


@pages.get("/board")
def live_board() -> str:
    return _board(current_data())


@pages.get("/overview")
def figures() -> str:
    return _overview(current_data())


def _board(data: SiteData) -> str:
    _keep_fresh()
    live = board(data)
    page = paged(worst_first(data, live.endpoints, site().clock()))
    return render_template("board.html", data=data, board=live, page=page)


def _overview(data: SiteData) -> str:
    if not data.day:
        return render_template("empty.html", data=data)
    live = board(data)
    watched = [] if live.is_whole_list else worst_first(data, live.endpoints, site().clock())[:SHORT_LIST]
    return render_template("overview.html", data=data, board=live, watched=watched, **overview(data))


def _keep_fresh() -> None:
    """Have the browser load this page again every few seconds, unless the visitor has paused that."""
    g.refresh_seconds = 0 if "paused" in request.args else _REFRESH_SECONDS


@pages.after_request
def _ask_for_refresh(response: Response) -> Response:
    # A board on a wall must come back by itself after the store was away.
    if response.status_code == 503:
        _keep_fresh()
    if g.get("refresh_seconds"):
        response.headers["Refresh"] = str(g.refresh_seconds)
    return response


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
