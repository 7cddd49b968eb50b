"""Fetches an origin's robots.txt by RFC 9309. Redirects lead anywhere that the guard allows."""

import time
from typing import NamedTuple

import httpx

from muster_core.catalog.robots import rules_for_us
from workers.documents import Errands
from workers.probe import Prober, limits
from workers.probe.document import OnHold, Page
from workers.probe.failure import Failure
from workers.probe.judging import is_challenge
from workers.probe.net.lookup import Lookup
from workers.probe.net.urls import host_of, parse_url

REDIRECTS = 5


class Reading(NamedTuple):
    rules: str | None = None
    """None if the file could not be read."""
    retry_after: float | None = None
    """From a 429 of the origin's own host."""


async def read_robots(
    prober: Prober, endpoint: str, lookup: Lookup, errands: Errands, seconds: float
) -> Reading:
    """Requests to the endpoint's own host ride with its check. Raises `NoTurn` if another has no room."""
    url = parse_url("/robots.txt", parse_url(endpoint))
    own_host, until = host_of(url), time.monotonic() + seconds - errands.waited
    for _ in range(1 + REDIRECTS):
        left = until + errands.waited - time.monotonic()
        if left <= 0:
            break
        if host_of(url) == own_host:
            page = await prober.fetch(url, lookup, left, follow=False)
            if page.retry_after is not None:
                return Reading(retry_after=page.retry_after)
        else:
            try:
                page = await errands.get("robots", url, left)
            except OnHold:
                break
        if not (target := _redirect(url, page)):
            return Reading(_rules(page))
        url = target
    return Reading()


def _redirect(url: httpx.URL, page: Page) -> httpx.URL | None:
    location = page.step.headers.get("location")
    if location is None or not 300 <= (page.step.status or 0) < 400:
        return None
    try:
        return parse_url(location.encode("latin-1").decode(errors="replace"), url)
    except Failure:
        return None


def _rules(page: Page) -> str | None:
    step, body = page.step, page.body
    if step.failure or step.status is None or is_challenge(step):
        return None
    if not step.succeeded:
        return "" if 400 <= step.status < 500 and step.status != 429 else None
    if len(body) >= limits.DOCUMENT_BYTES:
        # Half an `Allow` line allows more than the whole.
        body = body[: max(body.rfind(b"\n"), body.rfind(b"\r"))]
    return rules_for_us(body.decode("utf-8-sig", "replace"))
