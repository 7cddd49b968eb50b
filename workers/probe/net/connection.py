"""One socket, read only on demand, so that a flood waits in the kernel.

The loop's TLS transport is not used: uvloop's drops the end of a reply if the peer closes during a pause.
"""

import asyncio
import socket
import time
from collections.abc import Awaitable

SLICE_BYTES = 64 * 2**10
_PEER_LEFT = (ConnectionError, TimeoutError)


class Connection:
    """Receiving may be cancelled and taken up again without loss."""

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
        """Whether it is open and has nothing more to say. If not, it is fit only to be closed."""
        try:
            return self._read() is None
        except OSError:
            return False

    async def send(self, data: bytes) -> None:
        self.first_byte_at = None
        await self._write(data)

    async def receive(self) -> bytes:
        """The next bytes; none once the peer has closed."""
        # No reply is there the moment that its request has left.
        data = self._read() if self.first_byte_at else None
        while data is None:
            await self._readable()
            data = self._read()
        if data:
            self.first_byte_at = self.first_byte_at or time.perf_counter()
        return data

    def _read(self) -> bytes | None:
        """None if nothing has come yet."""
        try:
            return self._sock.recv(SLICE_BYTES)
        except BlockingIOError:
            return None
        except _PEER_LEFT:
            return b""

    async def _write(self, data: bytes) -> None:
        # A peer that has left may have answered first, so it is for `receive` to find out.
        while data:
            try:
                data = data[self._sock.send(data) :]
            except BlockingIOError:
                await writable(self._sock)
            except _PEER_LEFT:
                return

    def _readable(self) -> Awaitable[None]:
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
    loop, descriptor = asyncio.get_running_loop(), sock.fileno()
    ready = loop.create_future()
    loop.add_writer(descriptor, lambda: None if ready.done() else ready.set_result(None))
    try:
        await ready
    finally:
        loop.remove_writer(descriptor)
