"""Puts the site together: its routes, its escaping, its headers and its errors."""

import logging
import time
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from flask import Flask, Response, abort, g, make_response, render_template, request
from markupsafe import Markup
from prometheus_client import Counter, Histogram
from werkzeug.exceptions import HTTPException, ServiceUnavailable
from werkzeug.routing import PathConverter

from analytics.site import visit, wording
from analytics.site.agents.mcp import mcp
from analytics.site.agents.subregistry import BASES, subregistry
from analytics.site.api import api, as_json
from analytics.site.cache import SiteCache
from analytics.site.downloads import downloads
from analytics.site.embeds import embeds, error_badge
from analytics.site.lists import lists
from analytics.site.pages import pages
from analytics.site.rechecks.routes import rechecks
from analytics.site.server.routes import server
from analytics.site.shared_failures import shared_failures
from muster_core.errors import StoreAway, StoreRefused
from muster_core.records import reasons as codes
from muster_core.runtime.settings import LOOPBACK, Settings
from muster_core.text import printable

REQUESTS = Counter("muster_site_requests", "Requests that the site answered.", ["route", "status"])
SECONDS = Histogram("muster_site_request_duration_seconds", "Time to answer a request.", ["route"])

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
}
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")
_RETRY_SECONDS = 30

log = logging.getLogger(__name__)


class _Id(PathConverter):
    """Matches a listing's name or a URL in a path. Either may hold any character."""

    regex = r"[\s\S]+"
    part_isolating = False


def create_app(
    settings: Settings, cache: SiteCache, clock: Callable[[], datetime] = lambda: datetime.now(UTC)
) -> Flask:
    cache.show_private(not settings.site_is_published)
    cache.clock = clock
    app = Flask("analytics.site")
    app.extensions["muster"] = visit.Site(settings, cache, clock)
    app.url_map.converters["id"] = _Id
    app.url_map.merge_slashes = False
    app.jinja_options = {
        "autoescape": True,
        "finalize": _harmless,
        "trim_blocks": True,
        "lstrip_blocks": True,
    }
    app.jinja_env.filters |= {function.__name__: function for function in wording.FILTERS}
    app.jinja_env.globals |= {
        "link": visit.link,
        "path_to": visit.path_to,
        "public_root": visit.public_root,
        "codes": codes,
        "wording": wording,
        "site_title": settings.site_title.strip() or "Muster",
    }
    app.register_blueprint(mcp)
    for name, base in BASES.items():
        app.register_blueprint(subregistry, name=name, url_prefix=base)
    app.context_processor(lambda: {"now": clock(), "simulated": cache.last and cache.last.simulated})
    for blueprint in (pages, server, lists, shared_failures, embeds, api, downloads, rechecks):
        app.register_blueprint(blueprint)
    app.before_request(_admit)
    app.after_request(_finish)
    app.register_error_handler(HTTPException, _explain)
    for error in (StoreAway, StoreRefused):
        app.register_error_handler(error, _store_is_away)
    return app


def _harmless(value: Any) -> Any:
    """Spell out the characters that pass HTML escaping, but reverse text or are illegal in XML."""
    return (
        printable(value, spaces=True) if isinstance(value, str) and not isinstance(value, Markup) else value
    )


def _admit() -> None:
    """Start timing a request, and refuse it if it may have reached a private site from somewhere else."""
    g.started = time.perf_counter()
    settings = visit.site().settings
    # A web page could point a name of its own at loopback, and a proxy may rewrite any name to localhost.
    is_forwarded = not settings.site_proxies and any(name in request.headers for name in _PROXY_HEADERS)
    is_local = urlsplit(f"//{request.host}").hostname in LOOPBACK and not is_forwarded
    if not (settings.site_is_published or is_local):
        log.warning(
            "Refused a request that came through a proxy, or for a name other than localhost. "
            "To publish, set MUSTER_SITE_URL."
        )
        abort(421, "This site is private, and answers only as localhost. Its log says how to publish it.")


def _finish(response: Response) -> Response:
    """Add the security and CORS headers to a response, and count the request in the metrics."""
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-cache")
    if visit.site().settings.site_url:
        response.headers["Access-Control-Allow-Origin"] = "*"
    # Agents and editors ask from browser engines, and may send headers of their own.
    # GitHub Copilot wants these headers on every answer of a registry, and not only on the preflight.
    of_registry = request.path.startswith(tuple(BASES.values()))
    if of_registry or (request.method == "OPTIONS" and request.blueprint == mcp.name):
        methods = "GET, OPTIONS" if of_registry else ", ".join(sorted(response.allow))
        response.headers["Access-Control-Allow-Methods"] = methods
        response.headers["Access-Control-Allow-Headers"] = "Authorization, Content-Type, *"
    route = request.url_rule.rule if request.url_rule else "none"
    REQUESTS.labels(route, response.status_code).inc()
    SECONDS.labels(route).observe(time.perf_counter() - g.started)
    return response


def _explain(error: HTTPException) -> Response:
    """Answer an error in the form that the caller expects: JSON, a badge or a page."""
    status = error.code or 500
    if request.path.startswith(("/api/", *BASES.values())):
        response = as_json({"error": error.description}, status)
    elif request.endpoint == "embeds.badge":
        response = error_badge(status)
    else:
        response = make_response(render_template("error.html", error=error), status)
    response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return response


def _store_is_away(error: Exception) -> Response:
    return _explain(ServiceUnavailable(visit.without_store(error), retry_after=_RETRY_SECONDS))
