"""Provides the httpx transport that sends the HTTP requests of one check.

A connection is reused within a check, but never by another check.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import httpx

from workers.probe.net.connection import Connection
from workers.probe.net.dialer import Dialer
from workers.probe.net.response import RawResponse
from workers.probe.net.tls import Undecided
from workers.probe.net.urls import Origin, origin_of
from workers.probe.steps import limits
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

_DRAIN_SECONDS = 0.05
_FRAMING = ("content-length", "transfer-encoding")
_FOR_A_GARBLED_REQUEST = (400, 405, 501)


class Transport(httpx.AsyncBaseTransport):
    """Writes each request to a new or reused connection, and reads the head of the response.

    A request must carry its `Step` in the extension `step`. The response carries a `RawResponse` in the
    extension `incoming`. httpx is shown only the cookies among the headers, because it would act on others,
    for example by raising an error for a malformed Location.
    """

    def __init__(self, dialer: Dialer) -> None:
        self.first_byte_ms: int | None = None
        self.expects_refusals = False
        """If this is set, a connection is reused even after most 4xx and 5xx replies."""
        self._dialer = dialer
        self._connections: list[Connection] = []
        self._released: dict[Origin, RawResponse] = {}
        self._by_session: dict[str, RawResponse] = {}
        """These refusals came with a session. Each one's connection leads to the replica that holds it."""
        self._address: str | None = None
        self._cookie_bytes = 0
        self._cookies_left = limits.COOKIES

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        step: Step = request.extensions.pop("step")
        origin = origin_of(request.url)
        head = [b"%s %s HTTP/1.1" % (request.method.encode(), request.url.raw_path)]
        head += [b"%s: %s" % header for header in request.headers.raw]
        message = b"\r\n".join([*head, b"", request.content])

        incoming = None
        if step.name == "tools/call":
            # A tool must not run twice. A request may be sent again after a failure with rustls or on a
            # reused connection, so a tool call gets a new connection with OpenSSL.
            self._dialer.chains.may_use_rustls = False
        elif earlier := await self._to_reuse(request, origin):
            connection = earlier.connection
            try:
                incoming = await self._ask(connection, message, step)
                already_ended = (request.method, incoming.status) == ("DELETE", 404)
                if _may_be_garbled(earlier, incoming) and not already_ended:
                    connection.close()
                    incoming = None
            except Undecided:
                pass
            except Failure as failure:
                # A server may close an idle connection just as we use it again, or send a stray body late.
                if connection.first_byte_at and failure.reason != "invalid_http":
                    raise
        while incoming is None:
            connection = await self._dialer.dial(origin, step, self._address)
            self._connections.append(connection)
            # If the server wants what rustls lacks, such as a second handshake, the next dial uses OpenSSL.
            with suppress(Undecided):
                incoming = await self._ask(connection, message, step)

        incoming.quirks += incoming.connection.quirks
        self._cookie_bytes += sum(map(len, incoming.cookies))
        cookies = incoming.cookies[: self._cookies_left] if self._cookie_bytes <= limits.HEADER_BYTES else []
        self._cookies_left -= len(cookies)
        return httpx.Response(
            incoming.status,
            headers=[(b"set-cookie", cookie) for cookie in cookies if cookie.isascii()],
            stream=incoming,
            extensions={"incoming": incoming, "reason_phrase": b""},
        )

    def release(self, request: httpx.Request, incoming: RawResponse) -> None:
        """Offer a response's connection for reuse, once the caller has finished with the response."""
        origin, session = origin_of(request.url), incoming.headers.get("mcp-session-id")
        if earlier := self._released.pop(origin, None):
            earlier.connection.close()
        refused = incoming.status >= 400 and not self.expects_refusals
        if session and refused and incoming.reusable and "mcp-session-id" not in request.headers:
            self._by_session[session] = incoming
        else:
            self._released[origin] = incoming
        # An unfinished response is in a reference cycle, which must not hold on to large headers.
        incoming.headers = {name: incoming.headers[name] for name in _FRAMING if name in incoming.headers}

    @contextmanager
    def new_connection(self, address: str) -> Iterator[None]:
        """Send the block's requests on a new connection to this IP address, and close it afterwards.

        The check's earlier connections stay open, and later requests use them again.
        """
        kept, known = self._released, len(self._connections)
        self._released, self._address = {}, address
        try:
            yield
        finally:
            self._released, self._address = kept, None
            for connection in self._connections[known:]:
                connection.close()

    async def aclose(self) -> None:
        for connection in self._connections:
            connection.close()

    async def _ask(self, connection: Connection, message: bytes, step: Step) -> RawResponse:
        step.waiting_for = "reply"
        incoming = RawResponse(connection)
        sent_at = time.perf_counter()
        try:
            await connection.send(message)
            await incoming.read_head()
        except BaseException:
            connection.close()
            raise
        finally:
            if self.first_byte_ms is None and connection.first_byte_at:
                self.first_byte_ms = round((connection.first_byte_at - sent_at) * 1000)
        return incoming

    async def _to_reuse(self, request: httpx.Request, origin: Origin) -> RawResponse | None:
        """Return the earlier response whose connection can take this request, or None if there is none."""
        if request.method == "DELETE":
            opener = self._by_session.pop(request.headers.get("mcp-session-id", ""), None)
            if opener and opener.connection.is_idle():
                return opener
        earlier = self._released.pop(origin, None)
        return earlier if earlier and await self._reusable(earlier) else None

    async def _reusable(self, incoming: RawResponse) -> bool:
        """Return whether the response's connection can take another request, and close it if not."""
        if incoming.status >= 400 and (
            not self.expects_refusals or incoming.status in _FOR_A_GARBLED_REQUEST
        ):
            # Some servers refuse without reading our body, and would take it for the next request's start.
            incoming.connection.close()
            return False
        if not incoming.complete:
            # An event stream usually ends right after its answer. Wait briefly for that, because a new
            # connection costs both sides more.
            with suppress(OSError, Failure):
                async with asyncio.timeout(_DRAIN_SECONDS):
                    await incoming.read()
                    await incoming.read()
        if incoming.reusable and incoming.connection.is_idle():
            return True
        incoming.connection.close()
        return False


def _may_be_garbled(earlier: RawResponse, incoming: RawResponse) -> bool:
    """Return whether a refusal may have been caused by the previous request on the same connection.

    A server that refuses a request without reading its body takes that body for the start of the next
    request. The sign of this is a second error with a different status.
    """
    refused_anew = min(earlier.status, incoming.status) >= 400 and incoming.status != earlier.status
    return refused_anew and incoming.status != 429 and "mcp-session-id" not in incoming.headers
