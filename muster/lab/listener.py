"""Serves all the made-up MCP servers of the demo and the tests from one loopback port, on a thread."""

import asyncio
import itertools
import json
import socket
import ssl
import struct
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httptools
import uvloop

from muster.lab.servers import Reply, event, message_for, reply_to


class Request(NamedTuple):
    connection: int
    method: str
    host: str
    target: str
    headers: dict[str, str]
    body: bytes


@dataclass
class Lab:
    """Runs an HTTP server that imitates many kinds of MCP server, for the demo and the tests.

    The first segment of a request's path selects the kind. For example, `/login/mcp` answers 401.
    """

    intercept: Callable[[Request], Reply | None] = lambda _: None
    """A function that sees each request before the normal handling, so that a test can cause faults.

    It may return a reply, return None to let the request through, or raise ConnectionResetError to hang up.
    """
    reply_seconds: float = 0
    tls: ssl.SSLContext | None = None
    port: int = 0
    addresses: Sequence[str] = ("127.0.0.1",)
    streams: dict[int, asyncio.Transport] = field(default_factory=dict)
    handshakes: Counter[str] = field(default_factory=Counter)
    """Counts the TLS connections by whether their handshake was `full` or `resumed`."""

    def connection(self, number: int) -> asyncio.Protocol:
        return _Connection(self, number)

    @contextmanager
    def listening(self) -> Iterator["Lab"]:
        loop = self.loop = uvloop.new_event_loop()
        numbers = itertools.count()
        servers: list[Any] = []
        for address in self.addresses:
            opening = loop.create_server(
                lambda: self.connection(next(numbers)), address, self.port, ssl=self.tls, backlog=4096
            )
            servers.append(loop.run_until_complete(opening))
            self.port = servers[0].sockets[0].getsockname()[1]
        thread = threading.Thread(target=loop.run_forever, daemon=True)
        thread.start()

        def close() -> None:
            for server in servers:
                server.close()
            for transport in list(self.streams.values()):
                transport.abort()
            loop.call_later(0.01, loop.stop)

        try:
            yield self
        finally:
            loop.call_soon_threadsafe(close)
            thread.join()
            loop.close()


class _Connection(asyncio.Protocol):
    """Parses the HTTP requests of one connection, and writes the lab's replies."""

    def __init__(self, lab: Lab, number: int) -> None:
        self._lab = lab
        self._number = number
        self._parser = httptools.HttpRequestParser(self)

    def connection_made(self, transport: Any) -> None:
        self._transport = self._lab.streams[self._number] = transport
        if tls := transport.get_extra_info("ssl_object"):
            self._lab.handshakes["resumed" if tls.session_reused else "full"] += 1

    def connection_lost(self, exc: Exception | None) -> None:
        self._lab.streams.pop(self._number, None)

    def data_received(self, data: bytes) -> None:
        try:
            self._parser.feed_data(data)
        except httptools.HttpParserError:
            self._transport.close()

    def on_message_begin(self) -> None:
        self._target, self._body = b"", b""
        self._headers: dict[str, str] = {}

    def on_url(self, part: bytes) -> None:
        self._target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._headers[name.decode().lower()] = value.decode()

    def on_body(self, part: bytes) -> None:
        self._body += part

    def on_message_complete(self) -> None:
        host = self._headers.get("host", "").rpartition(":")[0]
        method = self._parser.get_method().decode()
        request = Request(self._number, method, host, self._target.decode(), self._headers, self._body)
        asyncio.get_running_loop().call_later(self._lab.reply_seconds, self._answer, request)

    def _answer(self, request: Request) -> None:
        if self._transport.is_closing():
            return
        try:
            reply = self._lab.intercept(request) or self._reply(request)
        except ConnectionResetError:
            linger = struct.pack("ii", 1, 0)
            self._transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            self._transport.abort()
            return
        if reply:
            self._transport.write(reply.on_the_wire())

    def _reply(self, request: Request) -> Reply | None:
        kind = request.target.partition("?")[0].split("/")[1]
        if kind == "hanging":
            return None
        if kind == "sse":
            return self._open_stream() if request.method == "GET" else Reply(405)
        if kind != "messages":
            return reply_to(kind, request.method, request.body)
        stream, message = self._lab.streams.get(int(request.target.split("/")[2])), json.loads(request.body)
        if stream and "id" in message:
            stream.write(event("message", message_for("sse", message)[1]))
        return Reply(202 if stream else 404)

    def _open_stream(self) -> Reply | None:
        head = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n"
        self._transport.write(head + event("endpoint", b"/messages/%d" % self._number))
        return None
