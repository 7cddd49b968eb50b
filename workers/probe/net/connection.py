"""Sends and receives on one TCP socket.

The socket is read only when the caller asks, so a flood of data waits in the kernel and not in our memory.
The event loop's own TLS transport is not used, because uvloop's loses the end of a reply if the server closes
the connection while reading is paused.
"""

import asyncio
import socket
import time
from collections.abc import Awaitable

SLICE_BYTES = 64 * 2**10
_PEER_LEFT = (ConnectionError, TimeoutError)


class Connection:
    """Wraps a connected socket. A `receive` may be cancelled and called again without losing data."""

    quirks: tuple[str, ...] = ()
    """These name the oddities of the connection itself that some official client does not accept."""

    def __init__(self, sock: socket.socket) -> None:
        self.first_byte_at: float | None = None
        self._sock = sock
        self._loop = asyncio.get_running_loop()
        self._watched = False
        self._waiter: asyncio.Future[None] | None = None

    def close(self) -> None:
        self._unwatch()
        self._sock.close()

    def is_idle(self) -> bool:
        """Return whether the connection is open and has no unread data. If not, the caller must close it."""
        try:
            return self._read() is None
        except OSError:
            return False

    async def send(self, data: bytes) -> None:
        self.first_byte_at = None
        await self._write(data)

    async def receive(self) -> bytes:
        """Wait for the next bytes and return them. Return empty bytes once the server has closed."""
        # Right after a request has left, no reply can be there yet, so skip the first attempt to read.
        data = self._read() if self.first_byte_at else None
        while data is None:
            await self._readable()
            data = self._read()
        if data:
            self.first_byte_at = self.first_byte_at or time.perf_counter()
        return data

    def _read(self) -> bytes | None:
        """Return the bytes that have arrived, None if there are none yet, or b"" if the server has closed."""
        try:
            return self._sock.recv(SLICE_BYTES)
        except BlockingIOError:
            return None
        except _PEER_LEFT:
            return b""

    async def _write(self, data: bytes) -> None:
        # A server may answer and close before we finish sending. So that is no error here, and `receive`
        # reads whatever the server sent.
        while data:
            try:
                data = data[self._sock.send(data) :]
            except BlockingIOError:
                await writable(self._sock)
            except _PEER_LEFT:
                return

    def _readable(self) -> Awaitable[None]:
        # The loop keeps watching the socket between waits, because starting and stopping costs system calls.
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
    """Wait until the socket can be written to, or until its attempt to connect has ended."""
    loop, descriptor = asyncio.get_running_loop(), sock.fileno()
    ready = loop.create_future()
    loop.add_writer(descriptor, lambda: None if ready.done() else ready.set_result(None))
    try:
        await ready
    finally:
        loop.remove_writer(descriptor)
