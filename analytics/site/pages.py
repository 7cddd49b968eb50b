"""The pages that people read."""

from functools import cache
from importlib.resources import files

from flask import Blueprint, Response, redirect, render_template, request
from flask.typing import ResponseReturnValue
from markdown_it import MarkdownIt
from markupsafe import Markup

from analytics.site.overview import overview
from analytics.site.visit import link, site

_PAGE_SIZE = 50
_MOST_QUERY = 4096

pages = Blueprint("pages", __name__)


@pages.get("/")
def front() -> str:
    data = site().cache.current()
    if not data.day:
        return render_template("empty.html", data=data)
    return render_template("overview.html", data=data, **overview(data, data.day))


@pages.get("/search")
def search() -> ResponseReturnValue:
    data, now = site().cache.current(), site().clock()
    text = request.args.get("q", "").strip()[:_MOST_QUERY]
    state, band = request.args.get("state", ""), request.args.get("band", "")
    if "://" in text and not (state or band) and data.find(text, now):
        return redirect(link("status", text))
    found = [
        endpoint
        for endpoint in data.search(text)
        if band in ("", endpoint.band)
        and (
            state in ("", endpoint.state)
            or (state == "outage" and endpoint.outage_since and endpoint.available is False)
        )
    ]
    last_page = max(1, -(-len(found) // _PAGE_SIZE))
    page = min(max(1, request.args.get("page", 1, int)), last_page)
    return render_template(
        "search.html",
        data=data,
        asked={"q": text, "state": state, "band": band},
        total=len(found),
        found=found[(page - 1) * _PAGE_SIZE : page * _PAGE_SIZE],
        page=page,
        last_page=last_page,
    )


@pages.get("/methodology")
def methodology() -> str:
    return render_template("methodology.html", method=_method())


@pages.get("/robots.txt")
def robots() -> Response:
    return Response(f"User-agent: *\nDisallow: {request.script_root}/search\n", mimetype="text/plain")


@pages.get("/healthz")
def health() -> Response:
    return Response("ok\n", mimetype="text/plain")


@cache
def _method() -> Markup:
    """docs/methodology.md, which the package holds as a link. Its links to other docs become plain text."""
    markdown = MarkdownIt("js-default")
    tokens = markdown.parse((files("analytics.site") / "methodology.md").read_text(encoding="utf-8"))
    title_length = 3
    for token in tokens:
        for child in token.children or []:
            if child.type in ("link_open", "link_close"):
                child.hidden = True
        if token.type == "table_open":
            token.attrSet("class", "wraps")
    return Markup(markdown.renderer.render(tokens[title_length:], markdown.options, {}))
