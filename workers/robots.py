"""Fetches a site's robots.txt as RFC 9309 describes, following redirects to any allowed address."""

import time
from typing import NamedTuple

import httpx

from muster_core.catalog.robots import rules_for_us
from workers.documents import PacedFetcher
from workers.probe import (
    DOCUMENT_BYTES,
    Document,
    Failure,
    Lookup,
    OnHold,
    Prober,
    host_of,
    is_challenge,
    parse_url,
)

REDIRECTS = 5


class RobotsResult(NamedTuple):
    rules: str | None = None
    """These are the file's rules that apply to Muster, or None if the file could not be read."""
    retry_after: float | None = None
    """If the endpoint's own host answered 429, it asked us to wait this many seconds."""


async def read_robots(
    prober: Prober, endpoint: str, lookup: Lookup, fetcher: PacedFetcher, seconds: float
) -> RobotsResult:
    """Fetch the robots.txt of the endpoint's site, taking at most `seconds`.

    Requests to the endpoint's own host are covered by the check's slot in that host's rate limit. A redirect
    to another host waits for that host's rate limit, and raises `NoTurn` if no slot comes in time.
    """
    url = parse_url("/robots.txt", parse_url(endpoint))
    own_host, until = host_of(url), time.monotonic() + seconds - fetcher.waited
    for _ in range(1 + REDIRECTS):
        left = until + fetcher.waited - time.monotonic()
        if left <= 0:
            break
        if host_of(url) == own_host:
            page = await prober.fetch(url, lookup, left, follow=False)
            if page.retry_after is not None:
                return RobotsResult(retry_after=page.retry_after)
        else:
            try:
                page = await fetcher.get("robots", url, left)
            except OnHold:
                break
        if not (target := _redirect(url, page)):
            return RobotsResult(_rules(page))
        url = target
    return RobotsResult()


def _redirect(url: httpx.URL, page: Document) -> httpx.URL | None:
    location = page.step.headers.get("location")
    if location is None or not 300 <= (page.step.status or 0) < 400:
        return None
    try:
        return parse_url(location.encode("latin-1").decode(errors="replace"), url)
    except Failure:
        return None


def _rules(page: Document) -> str | None:
    """Return the rules for Muster in a reply, or None if the reply does not show what the rules are.

    A 4xx other than 429 means that the site has no robots.txt, which gives empty rules.
    """
    step, body = page.step, page.body
    if step.failure or step.status is None or is_challenge(step):
        return None
    if not step.succeeded:
        return "" if 400 <= step.status < 500 and step.status != 429 else None
    if len(body) >= DOCUMENT_BYTES:
        # The file was cut at the size limit. Drop its last line, because half of an `Allow` line would allow
        # more than the whole line does.
        body = body[: max(body.rfind(b"\n"), body.rfind(b"\r"))]
    return rules_for_us(body.decode("utf-8-sig", "replace"))
