"""Provides test servers and a DNS server that use little enough CPU to share a machine with a fleet."""

import asyncio
import socket
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from zlib import crc32

import rtls

from muster.lab.listener import Lab
from muster.lab.servers import reply_to
from tests.certificates import issue

ADDRESSES = tuple(f"127.0.0.{number}" for number in range(1, 251))
"""Enough loopback addresses for a million checks a round, given the rate limit on each address."""
_LENGTHS_AS_DOTS = bytes.maketrans(bytes(range(32)), b"." * 32)


class CheapLab(Lab):
    """Serves the test servers through rustls, with a P-256 chain and a post-quantum key exchange."""

    def __init__(self, hosts: list[str], roots_file: Path, reply_seconds: float) -> None:
        super().__init__(reply_seconds=reply_seconds, addresses=ADDRESSES)
        middle = issue(root := issue())
        leaf = issue(middle, hosts)
        roots_file.write_bytes(root.pem)
        self.context = rtls.SSLContext(rtls.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(leaf.pem + middle.pem, leaf.key_pem)

    def connection(self, number: int) -> asyncio.Protocol:
        return _UnderTls(self, number)


class _UnderTls(asyncio.Protocol):
    """Handles one TLS connection, and answers from a cache of replies where it can.

    Other requests are passed to the lab's usual connection, for which this object acts as the transport. It
    calls rustls directly, and assumes that the probe sends each request in one piece.
    """

    def __init__(self, lab: CheapLab, number: int) -> None:
        self._lab, self._number, self._usual = lab, number, None
        self._tls = lab.context._get_builder().build_server_connection()
        self._shaken = False

    def connection_made(self, transport) -> None:
        self._socket, self.close, self.abort = transport, transport.close, transport.abort
        self.is_closing, self.get_extra_info = transport.is_closing, transport.get_extra_info

    def connection_lost(self, exc) -> None:
        if self._usual:
            self._usual.connection_lost(exc)
        self._usual = self._tls = None

    def data_received(self, data: bytes) -> None:
        try:
            request, _ = self._tls.decrypt_incoming(data, 2**16)
        except ssl.SSLError:
            self.close()
            return
        self._flush()
        if not (self._shaken or self._tls.is_handshaking()):
            self._shaken = True
            self._lab.handshakes["full"] += 1
        if request:
            self._answer(request)

    def write(self, data: bytes) -> None:
        if not self.is_closing():
            self._tls.write_plaintext(data)
            self._flush()

    def _answer(self, request: bytes) -> None:
        method, target, rest = request.split(b" ", 2)
        if reply := _remembered(target.split(b"/")[1], method, rest.partition(b"\r\n\r\n")[2]):
            asyncio.get_running_loop().call_later(self._lab.reply_seconds, self.write, reply)
            return
        if not self._usual:
            self._usual = Lab.connection(self._lab, self._number)
            self._usual.connection_made(self)
        self._usual.data_received(request)

    def _flush(self) -> None:
        while self._tls.wants_write():
            self._socket.write(self._tls.write_tls())


@cache
def _remembered(kind: bytes, method: bytes, body: bytes) -> bytes | None:
    if kind in (b"sse", b"messages", b"hanging"):
        return None
    return reply_to(kind.decode(), method.decode(), body).on_the_wire()


class _Resolver(asyncio.DatagramProtocol):
    def connection_made(self, transport) -> None:
        self._send = transport.sendto

    def datagram_received(self, query: bytes, sender) -> None:
        end = query.index(0, 12)
        is_a = query[end + 1 : end + 3] == b"\0\1"
        reply = query[:2] + b"\x81\x80\0\1\0%c\0\0\0\0" % is_a + query[12 : end + 5]
        if is_a:
            name = query[13:end].lower().translate(_LENGTHS_AS_DOTS)
            reply += b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(
                ADDRESSES[crc32(name) % len(ADDRESSES)]
            )
        self._send(reply, sender)


@contextmanager
def bare_resolver(loop: asyncio.AbstractEventLoop) -> Iterator[str]:
    """Run a DNS server that maps each name to one of `ADDRESSES`, and yield its `dns_servers` setting."""
    opening = loop.create_datagram_endpoint(_Resolver, ("127.0.0.1", 0))
    transport, _ = asyncio.run_coroutine_threadsafe(opening, loop).result()
    try:
        transport.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        yield f"127.0.0.1:{transport.get_extra_info('sockname')[1]}"
    finally:
        loop.call_soon_threadsafe(transport.close)
