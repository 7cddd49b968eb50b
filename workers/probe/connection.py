"""One socket, read only on demand, so that a flood waits in the kernel.

The loop's TLS transport is not used: uvloop's drops the end of a reply if the peer closes during a pause.
"""

import asyncio
import socket
import ssl
import time
from contextlib import suppress

from workers.probe.failure import Failure

SLICE_BYTES = 64 * 2**10
_TLS_RECORD_BYTES = 16 * 2**10
_NOT_READY = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_PEER_LEFT = (ConnectionError, TimeoutError, ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)


class Connection:
    def __init__(self, sock: socket.socket) -> None:
        self.first_byte_at: float | None = None
        self._sock = sock

    def close(self) -> None:
        self._sock.close()

    async def start_tls(self, context: ssl.SSLContext, host: str) -> str:
        """Returns the time at which the verified certificate expires."""
        self._sock = sock = context.wrap_socket(
            self._sock, server_hostname=host, do_handshake_on_connect=False
        )
        while True:
            try:
                sock.do_handshake()
                return str((sock.getpeercert() or {})["notAfter"])
            except _NOT_READY as error:
                await ready(sock, to_write=isinstance(error, ssl.SSLWantWriteError))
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
                    await ready(self._sock, to_write=not isinstance(error, ssl.SSLWantReadError))

    async def receive(self) -> bytes:
        """The next bytes; none once the peer has closed."""
        while True:
            try:
                data = self._sock.recv(SLICE_BYTES)
                break
            except _NOT_READY as error:
                await ready(self._sock, to_write=isinstance(error, ssl.SSLWantWriteError))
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


async def ready(sock: socket.socket, *, to_write: bool) -> None:
    loop = asyncio.get_running_loop()
    watch, unwatch = (
        (loop.add_writer, loop.remove_writer) if to_write else (loop.add_reader, loop.remove_reader)
    )
    event = asyncio.Event()
    descriptor = sock.fileno()
    watch(descriptor, event.set)
    try:
        await event.wait()
    finally:
        unwatch(descriptor)
