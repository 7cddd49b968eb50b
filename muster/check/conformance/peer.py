"""Talks to an MCP server for the conformance tests, which send deliberately wrong requests.

A test may change any header or the body of an otherwise correct request.
"""

from typing import Any

from muster_core.records.check import Era
from workers.probe import (
    CLIENT_INFO,
    OFFERED,
    POST_HEADERS,
    STREAM_HEADERS,
    Exchange,
    Headers,
    HttpSse,
    Sessions,
    Step,
    answered,
    initialized,
    is_recent,
    may_end,
    modern_meta,
    parse_url,
)

Changes = dict[str, str | None]
"""The headers to add or replace in a request. A value of None leaves that header out."""

SESSION = "Mcp-Session-Id"
VERSION = "MCP-Protocol-Version"


class NotStarted(Exception):
    """Signals that the server refused a correct request, so refusing a wrong one would prove nothing."""

    def __init__(self, step: Step) -> None:
        self.step = step


class Peer:
    """Sends the conformance tests' requests to a server, and keeps the MCP session that the tests share.

    A peer speaks one `era`, or style of the protocol: `modern` (no sessions), `handshake` (begins with
    `initialize`) or `sse` (the older HTTP+SSE transport).
    """

    def __init__(
        self, exchange: Exchange, era: Era, version: str, *, has_tools: bool, dual_era: bool
    ) -> None:
        self.exchange = exchange
        self.era = era
        self.version = version
        self.has_tools = has_tools
        self.dual_era = dual_era
        self.session: str | None = None
        self.deletion: Step | None = None
        self.harmless = "tools/list" if has_tools else "server/discover" if era == "modern" else "ping"
        self._url = exchange.url
        self._sse = HttpSse(exchange, expected=True)

    @property
    def fragile(self) -> bool:
        """Return whether the server speaks an old version of MCP.

        Some servers of those versions stop answering everyone after one unexpected request.
        """
        return not is_recent(self.version)

    @property
    def survives_delete(self) -> bool:
        """Return whether the session can be ended with DELETE without risk to the server."""
        return not self.session or may_end(self.session, self.version)

    async def start(self) -> None:
        """Connect as a correct client would, and raise NotStarted if the server refuses.

        This makes the `initialize` handshake if the server's version of MCP has one, and then confirms that
        the server answers a harmless request.
        """
        self.exchange.clock.renew()
        if self.era == "handshake":
            step = await self.initialize(OFFERED if self.dual_era else self.version)
            if not (step.result and initialized(step)):
                raise NotStarted(step)
            self.version, self.session = step.result.version or "", step.headers.get("mcp-session-id")
            notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
            await self.exchange.post(notification, self._headers("", {}), expect_answer=False)
        elif self.era == "sse":
            stream = await self._sse.open()
            if self._sse.endpoint is None or stream.request is None:
                raise NotStarted(stream)
            if (observation := await self._sse.follow(stream, False)).problem:
                raise NotStarted(observation.decisive or stream)
            self._url = parse_url(self._sse.endpoint, stream.request.url)
        await self.confirm_alive()

    async def confirm_alive(self) -> None:
        """Send a correct request, and raise NotStarted if the server does not answer it."""
        self.exchange.clock.renew()
        step = await self.ask()
        # Not every server without tools knows ping, but its error shows that the request got through.
        if not (answered(step) or (self.harmless == "ping" and step.succeeded and step.error)):
            raise NotStarted(step)

    async def initialize(self, version: str) -> Step:
        offer = {"protocolVersion": version, "capabilities": {}, "clientInfo": CLIENT_INFO}
        return await self.exchange.post(self.exchange.request("initialize", offer), {})

    async def ask(
        self,
        changes: Changes | None = None,
        *,
        method: str | None = None,
        params: dict[str, Any] | None = None,
        version: str | None = None,
    ) -> Step:
        """Send a request that is harmless and correct, apart from the changes that the arguments make.

        `changes` adds, replaces or removes headers. `version` replaces the protocol version in the request's
        body, where only MCP 2026-07-28 and later carry it.
        """
        method, params = method or self.harmless, params or {}
        if self.era == "sse":
            return await self._sse.call(method, params, None)
        if self.era == "modern":
            params["_meta"] = modern_meta(version or self.version)
        message = self.exchange.request(method, params)
        return await self.exchange.post(message, self._headers(method, changes or {}))

    async def post_bytes(self, body: bytes) -> Step:
        """Post the bytes as they are, even if they are not valid JSON."""

        async def ignore(_: dict[str, Any]) -> None:
            pass

        exchange, step = self.exchange, Step("POST")
        async with exchange.bounded(step):
            headers = POST_HEADERS | self._headers(self.harmless, {})
            incoming = await exchange.send(step, "POST", self._url, headers, body)
            try:
                await exchange.reader(step, incoming).read_reply(step, 0, ignore)
            finally:
                exchange.release(step, incoming)
        return step

    async def bare(self, verb: str, changes: Changes | None = None) -> Step:
        """Send a request without a body, and read only the status and headers of its reply."""
        accept = STREAM_HEADERS if verb == "GET" else {"Accept": POST_HEADERS["Accept"]}
        return await self._head(verb, accept | self._headers("", changes or {}), aside=False)

    async def preflight(self, origin: str, names: list[str]) -> Step:
        """Send a CORS preflight request without credentials, as a browser does."""
        headers = {
            "Origin": origin,
            "Access-Control-Request-Method": "POST",
            "Access-Control-Request-Headers": ",".join(sorted(names)),
        }
        return await self._head("OPTIONS", headers, aside=True)

    async def end(self) -> None:
        """End every session that the server issued, including any that it issued for a wrong request."""
        self.exchange.clock.renew()
        await Sessions(self.exchange, known_safe_to_end=not self.fragile).end()

    async def _head(self, verb: str, headers: Headers, aside: bool) -> Step:
        exchange, step = self.exchange, Step(verb)
        async with exchange.bounded(step):
            exchange.release(step, await exchange.send(step, verb, exchange.url, headers, aside=aside))
        return step

    def _headers(self, method: str, changes: Changes) -> Headers:
        headers = {
            VERSION: self.version if self.version.isascii() else None,
            SESSION: self.session,
            "Mcp-Method": method if self.era == "modern" else None,
        }
        return {name: value for name, value in (headers | changes).items() if value}
