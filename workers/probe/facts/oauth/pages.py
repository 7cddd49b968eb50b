"""Fetches the OAuth metadata for one check, and tells a server's fault from our own.

Each URL is requested once, however many clients would ask for it.
"""

from contextlib import suppress
from typing import Any

import httpx
import msgspec

from muster_core.records.reasons import REASONS
from workers.probe.clients.official import NOBODY, QUIRKS, Clients
from workers.probe.judging.observation import Observation
from workers.probe.net.urls import Origin, host_of, is_local, origin_of, parse_url
from workers.probe.reading.json_text import decode
from workers.probe.responders.refusals import who_refused
from workers.probe.sending.document import NoTurn, OtherHosts
from workers.probe.sending.exchange import Exchange
from workers.probe.steps import limits
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

RESOURCE_PATH = "/.well-known/oauth-protected-resource"
OPENID_PATH = "/.well-known/openid-configuration"
_TIMEOUTS = ("connect_timeout", "tls_timeout", "read_timeout")


class Page(msgspec.Struct):
    """Holds what the request for one metadata document gave."""

    url: str
    why: str
    """Says why there is no document, in words that follow the URL, such as "gave HTTP 404"."""
    status: int | None = None
    """This is None if no whole reply came."""
    document: dict[str, Any] = {}
    unreadable_for: Clients = NOBODY
    """The clients that cannot decode the reply, such as the Python clients after a byte order mark."""
    moved: bool = False
    """Whether the reply came after a redirect to another port or scheme, which no client follows."""
    hung: bool = False
    doubtful: bool = False
    """Whether a real client might get another reply, because the cause may be on our side or aimed at us."""

    @property
    def away(self) -> bool:
        """Return whether the document's server failed, as opposed to saying that it has no such document."""
        return self.status is None or self.status >= 500


class Pages:
    """Fetches metadata documents, all of them together within the given `seconds`."""

    def __init__(
        self, exchange: Exchange, observation: Observation, others: OtherHosts | None, seconds: float
    ) -> None:
        self.read: dict[str, Page] = {}
        self._exchange = exchange
        self._observation = observation
        self._others = others
        self._until = exchange.clock.within(seconds)
        self._fair_seconds = min(seconds, exchange.clock.timeout) / 2
        """A request that had less time than this proves nothing by timing out."""
        self._closed: dict[Origin, Page] = {}
        """An origin that took no connection, or answered 429, is not asked again. Its last page stands in."""

    async def get(self, name: str, url: str) -> Page:
        """Return the page at the URL. `name` is the name of the step, if a request is needed."""
        if url not in self.read:
            self.read[url] = await self._fetch(name, url)
        return self.read[url]

    async def outage_at(self, url: httpx.URL) -> Page | None:
        """Return a page that shows the URL's server to be down, or None if nothing shows that.

        The URL is requested only if its origin has not answered in this check. Nearly any reply will do,
        because the URL may be meant for POST.
        """
        answered = [parse_url(page.url, url) for page in self.read.values() if page.document]
        if origin_of(url) in map(origin_of, [self._exchange.url, *answered]):
            return None
        page = await self.get("oauth/registration", str(url))
        down = page.status in (502, 503, 504) or (page.status is None and origin_of(url) in self._closed)
        return page if down and not page.doubtful else None

    async def _fetch(self, name: str, url: str) -> Page:
        exchange = self._exchange
        try:
            target = parse_url(url, exchange.url)
        except Failure:
            return Page(url, "is no URL", 404)
        if closed := self._closed.get(origin_of(target)):
            return msgspec.structs.replace(closed, url=url)
        seconds = self._until - exchange.clock.now()
        if exchange.retry_after is not None or seconds <= 0:
            return Page(url, "was not requested, after a 429 or for lack of time", doubtful=True)
        try:
            step, body = await self._request(name, target, seconds)
        except NoTurn:
            self._observation.auth_postponed = True
            return Page(url, "was not requested, to spare its host", doubtful=True)
        if step.failure:
            page = self._failed(url, target, step.failure.reason, seconds)
        else:
            page = self._answered(url, target, step, body)
        if step.status == 429 or (step.failure and step.waiting_for != "reply"):
            self._closed[origin_of(target)] = page
        return page

    def _failed(self, url: str, target: httpx.URL, reason: str, seconds: float) -> Page:
        """Describe a request that got no whole reply, although it had `seconds` for it."""
        clock, hung = self._exchange.clock, reason in _TIMEOUTS
        if reason == "address_refused":
            self._observation.findings.add("oauth_address_refused")
            # A private network may be open to the server's users, but localhost is each user's own machine.
            if self._observation.at_public_address and (is_local(target) or target.host in ("0.0.0.0", "::")):
                return Page(url, "leads to each user's own machine")
        doubtful = (
            REASONS[reason].outcome == "unmeasured"
            or reason == "too_large"
            # A resolver that is cut off also says SERVFAIL. But no public name consists of a single label.
            or (reason == "dns_failure" and "." in host_of(target))
            or (hung and (clock.held_up or seconds < self._fair_seconds))
        )
        return Page(url, f"gave {reason}", hung=hung, doubtful=doubtful)

    def _answered(self, url: str, target: httpx.URL, step: Step, body: bytes) -> Page:
        page = Page(url, f"gave HTTP {step.status}", step.status)
        if step.request and origin_of(step.request.url) != origin_of(target):
            page.moved = (target.scheme, target.port, step.request.url.port) != ("http", None, None)
        if step.succeeded:
            page.why, quirks = "holds no JSON object with fields", [*step.quirks]
            with suppress(Failure):
                if isinstance(document := decode(body, quirks), dict):
                    page.document = document
            page.unreadable_for = NOBODY.union(*(QUIRKS[name].clients for name in quirks if name in QUIRKS))
        if not page.document and (refusal := who_refused(step, step.status or 0)):
            # The endpoint's own origin has just let us in, so its plain 403 is meant for everyone.
            plain = refusal == "unexplained_refusal" and origin_of(target) == origin_of(self._exchange.url)
            page.doubtful = REASONS[refusal].outcome == "unmeasured" and not plain
        if step.succeeded and len(body) >= limits.DOCUMENT_BYTES and "json" in step.media_type:
            page.why, page.doubtful = "is too long to be read", True
        return page

    async def _request(self, name: str, url: httpx.URL, seconds: float) -> tuple[Step, bytes]:
        """GET a document. On another host, the wait for that host's rate limit is added to the deadline."""
        exchange, others = self._exchange, self._others
        if not others or host_of(url) == host_of(exchange.url):
            return await exchange.get(name, url, "application/json", self._until)
        waited = others.waited
        try:
            page = await others.get("metadata", url, seconds)
        finally:
            self._until += others.waited - waited
            exchange.clock.deadline += others.waited - waited
        if page.retry_after is not None:
            self._observation.auth_postponed = True
        if page.sent:
            exchange.steps.append(msgspec.structs.replace(page.step, name=name))
        return page.step, page.body


def absolute(value: Any) -> httpx.URL | None:
    """Return the value as a URL, or None if it is not an absolute http or https URL."""
    with suppress(Failure):
        return parse_url(value.strip()) if isinstance(value, str) else None
    return None


def root_of(url: httpx.URL) -> str:
    return f"{url.scheme}://{url.netloc.decode()}"


def path_of(url: httpx.URL) -> str:
    return url.raw_path.decode().partition("?")[0]


def covers(resource: httpx.URL, endpoint: httpx.URL) -> bool:
    """Return whether the resource is the endpoint's own URL, or a parent path on the same origin."""
    inner, outer = (f"{path_of(url).rstrip('/')}/" for url in (endpoint, resource))
    return origin_of(resource) == origin_of(endpoint) and inner.startswith(outer)


def resource_locations(endpoint: httpx.URL, keep_slash: bool = False) -> list[str]:
    """Return the well-known URLs at which an endpoint's own metadata may be, in the order to try them in."""
    root, path = root_of(endpoint) + RESOURCE_PATH, path_of(endpoint)
    return [root] if path == "/" else [root + (path if keep_slash else path.rstrip("/")), root]


def server_locations(issuer: str) -> list[str]:
    """Return the well-known URLs at which an issuer's metadata may be, in the order in which to try them."""
    if (url := absolute(issuer)) is None:
        return []
    root, path = root_of(url), path_of(url).rstrip("/")
    oauth = f"{root}/.well-known/oauth-authorization-server{path}"
    return list(dict.fromkeys([oauth, root + OPENID_PATH + path, root + path + OPENID_PATH]))
