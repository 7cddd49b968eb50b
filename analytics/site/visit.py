"""What a request's handler needs: the settings, the time, the current data, and links."""

import logging
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, cast
from urllib.parse import quote

from flask import current_app, request

from analytics.site.cache import SiteCache
from muster_core.errors import StoreRefused
from muster_core.runtime.settings import Settings

log = logging.getLogger(__name__)


class Site(NamedTuple):
    settings: Settings
    cache: SiteCache
    clock: Callable[[], datetime]


def site() -> Site:
    return cast(Site, current_app.extensions["muster"])


def without_store(error: Exception) -> str:
    """What to tell a visitor. The error's own words hold the store's address, so they go to the log alone."""
    if isinstance(error, StoreRefused):
        log.warning("%s", error)
    return "Muster cannot read its figures just now. That says nothing about any server. Try again shortly."


def path_to(section: str, id: str) -> str:
    # A browser would fold a dot segment away, so such an id has its slashes encoded too.
    folds = not {".", ".."}.isdisjoint(id.split("/"))
    return f"/{section}/{quote(id, safe='' if folds else '/:')}"


def link(section: str, id: str) -> str:
    return request.script_root + path_to(section, id)


def public_root() -> str:
    return (site().settings.site_url or request.url_root).rstrip("/")
