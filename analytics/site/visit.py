"""Gives a request's handler what it needs: the settings, the time, the current data and links."""

import logging
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, cast
from urllib.parse import quote

from flask import current_app, g, request

from analytics.site.cache import SiteCache, SiteData
from muster_core.errors import StoreRefused
from muster_core.runtime.settings import Settings

log = logging.getLogger(__name__)


class Site(NamedTuple):
    settings: Settings
    cache: SiteCache
    clock: Callable[[], datetime]


def site() -> Site:
    """Return the settings, the cache and the clock of the site that is handling this request."""
    return cast(Site, current_app.extensions["muster"])


def current_data() -> SiteData:
    """Return the data for this request. Only its first call asks the store whether anything has changed."""
    if "data" not in g:
        g.data = site().cache.current()
    return cast(SiteData, g.data)


def without_store(error: Exception) -> str:
    """Return the message for a visitor when the store cannot be read.

    The error's own text may hold the store's address, so it is never shown.
    """
    if isinstance(error, StoreRefused):
        log.warning("%s", error)
    return "Muster cannot read its figures just now. That says nothing about any server. Try again shortly."


def path_to(section: str, id: str) -> str:
    """Return the path of a listing's or an endpoint's page, feed or badge, as in `/status/ID`."""
    # A browser would fold a dot segment away, so such an id has its slashes encoded too.
    folds = not {".", ".."}.isdisjoint(id.split("/"))
    return f"/{section}/{quote(id, safe='' if folds else '/:')}"


def link(section: str, id: str) -> str:
    """Return `path_to` with the prefix under which the site is served."""
    return request.script_root + path_to(section, id)


def public_root() -> str:
    """Return the site's full public address, without a slash at the end."""
    return (site().settings.site_url or request.url_root).rstrip("/")
