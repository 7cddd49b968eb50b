"""Serves the exporter's HTTP requests on the event loop that also runs the checks.

A WSGI server would need a thread for each scrape in flight, and a switch of threads for each check.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from http import HTTPStatus
from typing import NamedTuple

import httptools

_HEAD_BYTES = 32 * 2**10
_IDLE_SECONDS = 330
"""Prometheus closes a connection that it has not used for five minutes, so it is left to do that first."""


class Request:
    """Holds the method, target and headers of a request. The names of the headers are in lower case."""

    def __init__(self, head: bytes) -> None:
        """Parse everything that comes before the request's body, or raise `httptools.HttpParserError`."""
        self.target = b""
        self.headers: dict[bytes, bytes] = {}
        parser = httptools.HttpRequestParser(self)
        with suppress(httptools.HttpParserUpgrade):
            parser.feed_data(head)
        self.method = parser.get_method()
        # No route reads a body, so an unread body ends the connection.
        self.is_last = (
            parser.get_http_version() != "1.1"
            or self.headers.get(b"connection", b"").lower() == b"close"
            or self.headers.get(b"content-length", b"0") != b"0"
            or b"transfer-encoding" in self.headers
        )

    def on_url(self, part: bytes) -> None:
        self.target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers[name.lower()] = value


class Response(NamedTuple):
    status: HTTPStatus
    text: str
    content_type: str = "text/plain; charset=utf-8"

    def on_the_wire(self, *, is_last: bool, with_body: bool = True) -> bytes:
        body, closes = self.text.encode(), "Connection: close\r\n" if is_last else ""
        head = (
            f"HTTP/1.1 {self.status:d} {self.status.phrase}\r\nContent-Type: {self.content_type}\r\n"
            f"X-Content-Type-Options: nosniff\r\nContent-Length: {len(body)}\r\n{closes}\r\n"
        )
        return head.encode() + (body if with_body else b"")


async def listen(host: str, port: int, answer: Callable[[Request], Awaitable[Response]]) -> asyncio.Server:
    """Start a server that gives each request to `answer`, or raise `OSError`."""

    async def converse(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(OSError, asyncio.IncompleteReadError, asyncio.CancelledError):
            is_last = False
            while not is_last:
                try:
                    async with asyncio.timeout(_IDLE_SECONDS):
                        await writer.drain()
                        request = Request(await reader.readuntil(b"\r\n\r\n"))
                except (httptools.HttpParserError, asyncio.LimitOverrunError):
                    refusal = Response(HTTPStatus.BAD_REQUEST, "The request is not HTTP, or is too long.\n")
                    writer.write(refusal.on_the_wire(is_last=True))
                    return
                response = await answer(request)
                is_last = request.is_last
                if writer.is_closing():
                    return
                writer.write(response.on_the_wire(is_last=is_last, with_body=request.method != b"HEAD"))

    return await asyncio.start_server(converse, host, port, limit=_HEAD_BYTES, backlog=1024)
