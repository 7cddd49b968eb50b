"""One socket, read only on demand, so that a flood waits in the kernel.

The loop's TLS transport is not used: uvloop's drops the end of a reply if the peer closes during a pause.
"""

import asyncio
import socket
import ssl
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import Any, NamedTuple

from workers.probe.failure import Failure

SLICE_BYTES = 64 * 2**10
_TLS_RECORD_BYTES = 16 * 2**10
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_PEER_LEFT = (ConnectionError, TimeoutError, ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)


class Tls(NamedTuple):
    """What a handshake showed. The times are those of the verified certificate."""

    begins: str
    ends: str
    issuer: str | None
    version: str | None
    protocol: str | None


class Connection:
    def __init__(self, sock: socket.socket) -> None:
        self.first_byte_at: float | None = None
        self._sock = sock
        self._loop = asyncio.get_running_loop()
        self._watched = False
        self._waiter: asyncio.Future[None] | None = None

    def close(self) -> None:
        self._unwatch()
        self._sock.close()

    async def start_tls(self, context: ssl.SSLContext, host: str) -> Tls:
        self._sock = sock = context.wrap_socket(
            self._sock, server_hostname=host, do_handshake_on_connect=False
        )
        while True:
            try:
                sock.do_handshake()
                certificate: dict[str, Any] = sock.getpeercert() or {}
                issuer = dict(part[0] for part in certificate.get("issuer", ()) if part)
                return Tls(
                    certificate["notBefore"],
                    certificate["notAfter"],
                    issuer.get("organizationName") or issuer.get("commonName"),
                    sock.version(),
                    sock.selected_alpn_protocol(),
                )
            except _NOT_READY as error:
                await self._ready(to_write=isinstance(error, ssl.SSLWantWriteError))
            except _PEER_LEFT:
                raise Failure("connection_reset", "closed during the TLS handshake") from None

    def is_idle(self) -> bool:
        """Whether it is open and has nothing more to say. If not, it is fit only to be closed."""
        try:
            self._sock.recv(1)
        except OSError as error:
            return isinstance(error, _NOT_READY)
        return False

    async def send(self, data: bytes) -> None:
        self.first_byte_at = None
        # A peer that has left may have answered first, so it is for `receive` to find out.
        with suppress(*_PEER_LEFT):
            while data:
                try:
                    data = data[self._sock.send(data) :]
                except _NOT_READY as error:
                    await self._ready(to_write=not isinstance(error, ssl.SSLWantReadError))

    async def receive(self) -> bytes:
        """The next bytes; none once the peer has closed."""
        while True:
            try:
                data = self._sock.recv(SLICE_BYTES)
                break
            except _NOT_READY as error:
                await self._ready(to_write=isinstance(error, ssl.SSLWantWriteError))
            except _PEER_LEFT:
                return b""
        if data:
            self.first_byte_at = self.first_byte_at or time.perf_counter()
        # TLS gives one record at a time.
        with suppress(*_NOT_READY, *_PEER_LEFT):
            while _TLS_RECORD_BYTES <= len(data) < SLICE_BYTES and (
                more := self._sock.recv(SLICE_BYTES - len(data))
            ):
                data += more
        return data

    def _ready(self, *, to_write: bool) -> Awaitable[None]:
        if to_write:
            return writable(self._sock)
        # The loop goes on watching after a wait, as each start and stop costs several system calls.
        if not self._watched:
            self._loop.add_reader(self._sock.fileno(), self._on_readable)
            self._watched = True
        self._waiter = self._loop.create_future()
        return self._waiter

    def _on_readable(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
        else:
            self._unwatch()

    def _unwatch(self) -> None:
        if self._watched:
            self._loop.remove_reader(self._sock.fileno())
            self._watched = False


async def writable(sock: socket.socket) -> None:
    loop, event, descriptor = asyncio.get_running_loop(), asyncio.Event(), sock.fileno()
    loop.add_writer(descriptor, event.set)
    try:
        await event.wait()
    finally:
        loop.remove_writer(descriptor)
