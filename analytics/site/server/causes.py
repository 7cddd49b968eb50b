"""Gives each reason of an outage with its own time, for the page, the feeds and the API."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any, NamedTuple

from analytics.site.cache import EndpointStatus, SiteData, per_version
from muster_core.store.client import sql


class Cause(NamedTuple):
    """Says how many rounds of an outage failed for one reason, and which were the first and the last.

    A time is None if it was not recorded, as in figures that an earlier release computed.
    """

    reason: str
    rounds: int
    first_at: datetime | None
    last_at: datetime | None


def read_causes(stored: Iterable[tuple[str, int, datetime, datetime]]) -> list[Cause]:
    """Return an outage's stored causes in the order in which they first appeared."""
    return [
        Cause(reason, rounds, *(time if time.timestamp() else None for time in times))
        for reason, rounds, *times in sorted(stored, key=lambda cause: (cause[2], -cause[1]))
    ]


def causes_now(data: SiteData, endpoint: EndpointStatus) -> list[Cause]:
    """Return the causes of the outage that an endpoint is in, or an empty list if it is in none."""
    return read_causes(_of_open_outages(data).get(endpoint.url, ())) if endpoint.outage_since else []


@per_version
def _of_open_outages(data: SiteData) -> dict[str, Any]:
    return {
        url: causes for url, causes in data.store.stream(sql("analytics.site", "open_causes"), **data.builds)
    }
