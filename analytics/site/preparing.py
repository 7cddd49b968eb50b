"""Works out ahead of time what the pages need, so that no visitor waits for it."""

import time

from analytics.site.agents.register import register
from analytics.site.board import board
from analytics.site.cache import FEW_ENDPOINTS, SiteCache, SiteData
from analytics.site.census import uptime_by
from analytics.site.embeds import latest_outages
from analytics.site.overview import overview
from analytics.site.present import present
from analytics.site.search import index_texts, searchable
from analytics.site.server.history import own_uptimes
from analytics.site.shared_failures import recent_incidents, recent_recoveries, unreachable_notice

_REQUEST_SECONDS = 0.1


def prepare(data: SiteData) -> None:
    """Derive what the pages need from one version of the figures.

    A short list gets only its home page, incidents and search. Its other pages are quick to make, and its
    figures can change every few seconds while nobody is looking.
    """
    for derive in (board, present, recent_incidents, recent_recoveries, unreachable_notice):
        derive(data)
    if data.day and not board(data).is_whole_list:
        overview(data)
    searchable(data)
    if len(data.endpoints) > FEW_ENDPOINTS:
        for derive_more in (uptime_by, latest_outages, register):
            derive_more(data)
        if data.maintenance:
            own_uptimes(data)


def index(cache: SiteCache) -> None:
    """Bring the search's index up to date. For a long list, pause for each request that comes meanwhile.

    Python runs one thread at a time, so a page would otherwise take twice as long. A search of a short list
    waits for the index, and so gains nothing from a pause.
    """

    def give_way() -> None:
        time.sleep(max(0, cache.asked_at + _REQUEST_SECONDS - time.monotonic()))

    if data := cache.last:
        index_texts(data, pause=give_way if len(data.endpoints) > FEW_ENDPOINTS else None)
