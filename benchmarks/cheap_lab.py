"""The lab behind rustls, and a bare DNS server. They cost little enough to share their cores with a fleet."""

import asyncio
import socket
import ssl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zlib import crc32

import rtls

from muster.lab.listener import Lab
from tests.certificates import issue

ADDRESSES = tuple(f"127.0.0.{number}" for number in range(1, 251))
"""Enough for a million checks a round at the rate that one address may be visited."""
_LENGTHS_AS_DOTS = bytes.maketrans(bytes(range(32)), b"." * 32)


class CheapLab(Lab):
    """Its chain is all P-256, and it agrees to a post-quantum key exchange."""

    def __init__(self, hosts: list[str], roots_file: Path, reply_seconds: float) -> None:
        super().__init__(reply_seconds=reply_seconds, addresses=ADDRESSES)
        middle = issue(root := issue())
        leaf = issue(middle, hosts)
        roots_file.write_bytes(root.pem)
        self.context = rtls.SSLContext(rtls.PROTOCOL_TLS_SERVER)
        self.context.load_cert_chain(leaf.pem + middle.pem, leaf.key_pem)

    def connection(self, number: int) -> asyncio.Protocol:
        return _UnderTls(self, super().connection(number))


class _UnderTls(asyncio.Protocol):
    """A protocol to the socket, and a transport to the lab."""

    def __init__(self, lab: CheapLab, inner: asyncio.Protocol) -> None:
        self._lab, self._inner, self._shaken = lab, inner, False
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session = lab.context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    def connection_made(self, transport) -> None:
        self._send, self.close, self.abort = transport.write, transport.close, transport.abort
        self.is_closing, self.get_extra_info = transport.is_closing, transport.get_extra_info
        self._inner.connection_made(self)

    def connection_lost(self, exc) -> None:
        self._inner.connection_lost(exc)
        del self._inner, self._session

    def data_received(self, data: bytes) -> None:
        self._incoming.write(data)
        try:
            if not self._shaken:
                self._session.do_handshake()
                self._shaken = True
                self._lab.handshakes["full"] += 1
            self._inner.data_received(self._session.read())
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLError:
            self.close()
            return
        if self._outgoing.pending:
            self._send(self._outgoing.read())

    def write(self, data: bytes) -> None:
        self._session.write(data)
        self._send(self._outgoing.read())


@contextmanager
def bare_resolver() -> Iterator[str]:
    """Yield a value for the `dns_servers` setting. A name has one of the addresses, and nothing else."""
    packed = [socket.inet_aton(address) for address in ADDRESSES]

    def serve() -> None:
        while (received := sock.recvfrom(512))[0]:
            query, sender = received
            end = query.index(0, 12)
            is_a = query[end + 1 : end + 3] == b"\0\1"
            reply = query[:2] + b"\x81\x80\0\1\0%c\0\0\0\0" % is_a + query[12 : end + 5]
            if is_a:
                name = query[13:end].lower().translate(_LENGTHS_AS_DOTS)
                reply += b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + packed[crc32(name) % len(packed)]
            sock.sendto(reply, sender)

    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
        sock.bind(("127.0.0.1", 0))
        (thread := threading.Thread(target=serve, daemon=True)).start()
        try:
            yield f"127.0.0.1:{sock.getsockname()[1]}"
        finally:
            sock.sendto(b"", sock.getsockname())
            thread.join()
