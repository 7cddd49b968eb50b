"""What a request's handler needs: the settings, the time, the current data, and links."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple, cast
from urllib.parse import quote

from flask import current_app, request

from analytics.site.cache import SiteCache
from muster_core.runtime.settings import Settings


class Site(NamedTuple):
    settings: Settings
    cache: SiteCache
    clock: Callable[[], datetime]


def site() -> Site:
    return cast(Site, current_app.extensions["muster"])


def path_to(section: str, id: str) -> str:
    # A browser would fold a dot segment away, so such an id has its slashes encoded too.
    folds = not {".", ".."}.isdisjoint(id.split("/"))
    return f"/{section}/{quote(id, safe='' if folds else '/:')}"


def link(section: str, id: str) -> str:
    return request.script_root + path_to(section, id)


def public_root() -> str:
    return (site().settings.site_url or request.url_root).rstrip("/")
