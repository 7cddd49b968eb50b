"""Serves the exporter's HTTP requests on the event loop that also runs the checks.

A WSGI server would need a thread for each scrape in flight, and a switch of threads for each check. h11
would add about 7% to the CPU time of a scrape.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from http import HTTPStatus
from typing import NamedTuple

import httptools

_REQUEST_BYTES = 32 * 2**10
_IDLE_SECONDS = 330
"""Prometheus closes a connection that it has not used for five minutes, so it is left to do that first."""


class Request(NamedTuple):
    """Holds a request without its body, which no route reads. The names of the headers are in lower case."""

    method: bytes
    target: bytes
    headers: dict[bytes, bytes]
    is_last: bool


class _Requests:
    """Reads the requests of one connection. The `on_` methods are callbacks for the httptools parser."""

    def __init__(self, reader: asyncio.StreamReader) -> None:
        self._reader, self._parser = reader, httptools.HttpRequestParser(self)
        self._complete: deque[Request] = deque()

    async def next(self) -> Request:
        """Return the next request, or raise `EOFError` or `httptools.HttpParserError`."""
        size = 0
        while not self._complete:
            if not (data := await self._reader.read(_REQUEST_BYTES)):
                raise EOFError
            if (size := size + len(data)) > _REQUEST_BYTES:
                raise httptools.HttpParserError
            with suppress(httptools.HttpParserUpgrade):
                self._parser.feed_data(data)
        return self._complete.popleft()

    def on_message_begin(self) -> None:
        self._target = b""
        self._headers: dict[bytes, bytes] = {}

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.lower()] = value

    def on_message_complete(self) -> None:
        parser = self._parser
        is_last = parser.get_http_version() != "1.1" or not parser.should_keep_alive()
        self._complete.append(Request(parser.get_method(), self._target, self._headers, is_last))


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
        with closing(writer), suppress(OSError, EOFError, asyncio.CancelledError):
            requests, is_last = _Requests(reader), False
            while not is_last:
                try:
                    async with asyncio.timeout(_IDLE_SECONDS):
                        await writer.drain()
                        request = await requests.next()
                except httptools.HttpParserError:
                    refusal = Response(HTTPStatus.BAD_REQUEST, "The request is not HTTP, or is too long.\n")
                    writer.write(refusal.on_the_wire(is_last=True))
                    return
                response = await answer(request)
                is_last = request.is_last
                if writer.is_closing():
                    return
                writer.write(response.on_the_wire(is_last=is_last, with_body=request.method != b"HEAD"))

    return await asyncio.start_server(converse, host, port, limit=_REQUEST_BYTES, backlog=1024)
