"""Describes a server's state, uptime and protocol as JSON for other programs.

Apart from URLs, the result holds no free text that a server wrote.
"""

import re
from datetime import datetime
from typing import Any

from more_itertools import chunked

from analytics.discounts.decisions import Row
from analytics.site.api import summary_of
from analytics.site.cache import EndpointStatus, SiteData
from analytics.site.server.subject import most_reliable
from analytics.site.visit import path_to, public_root

_REVISION = re.compile(r"20[0-9]{2}-[0-9]{2}-[0-9]{2}")
_FACTS = """
SELECT url, era, protocol_version, auth_kind, tool_count, tool_hash, findings FROM day_census_endpoints
WHERE build = {latest:UInt64} AND url IN {urls:Array(String)}
"""
_URL_BYTES_A_QUERY = 30_000


def facts_of(data: SiteData, endpoints: list[EndpointStatus]) -> dict[str, Row]:
    """Return what the latest day's checks found out about each endpoint, by URL.

    That is its protocol, whether it needs a login, its number of tools and its minor faults.
    """
    urls = sorted({each.url for each in endpoints})
    step = max(1, _URL_BYTES_A_QUERY // max(map(len, urls), default=1))
    return {
        row["url"]: row
        for some in chunked(urls, step)
        for row in data.store.rows(_FACTS, urls=some, **data.builds)
    }


def state_of(
    data: SiteData, id: str, endpoints: list[EndpointStatus], facts: dict[str, Row], now: datetime
) -> dict[str, Any]:
    """Return the state, uptime and protocol of a named server and of each of its URLs, as JSON fields.

    `facts` comes from `facts_of`.
    """
    summary = summary_of(data, data.best_first(endpoints, now), now)
    each = [described | _protocol(facts.get(described["url"], {})) for described in summary.pop("endpoints")]
    lead = _protocol(facts.get(most_reliable(endpoints).url, {}))
    return summary | lead | {"page": public_root() + path_to("status", id), "endpoints": each}


def _protocol(facts: Row) -> dict[str, Any]:
    """Return an endpoint's protocol fields.

    A version that is not a date is left out, as it could be any text.
    """
    version = facts.get("protocol_version") or ""
    return {
        "era": facts.get("era", "unknown"),
        "protocol_version": version if _REVISION.fullmatch(version) else None,
        "auth_kind": facts.get("auth_kind"),
        "tool_count": facts.get("tool_count"),
    }
