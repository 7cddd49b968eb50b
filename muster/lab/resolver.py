"""A DNS server on loopback, so that lab servers have real names and a region can really lose them."""

import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from zlib import crc32

from dnslib import AAAA, QTYPE, RCODE, RR, A, DNSRecord

MANY_ADDRESSES = tuple(f"127.0.0.{number}" for number in range(1, 65))
"""For a lab that is to be checked faster than one address may be."""


def one_of_many(name: str) -> str:
    return MANY_ADDRESSES[crc32(name.encode()) % len(MANY_ADDRESSES)]


@contextmanager
def resolver(
    address_of: Callable[[str], str | None] = lambda _: "127.0.0.1",
    has_ipv6: Callable[[str], bool] = lambda _: False,
) -> Iterator[str]:
    """Yield a value for the `dns_servers` setting. A name without an IPv4 address does not exist."""

    class Answer(socketserver.DatagramRequestHandler):
        def handle(self) -> None:
            question = DNSRecord.parse(self.rfile.read())
            reply = question.reply()
            name = str(question.q.qname).lower().removesuffix(".")
            address = address_of(name)
            if address is None:
                reply.header.rcode = RCODE.NXDOMAIN
            elif question.q.qtype == QTYPE.A:
                reply.add_answer(RR(question.q.qname, rdata=A(address), ttl=0))
            elif question.q.qtype == QTYPE.AAAA and has_ipv6(name):
                reply.add_answer(RR(question.q.qname, QTYPE.AAAA, rdata=AAAA("::1"), ttl=0))
            self.wfile.write(reply.pack())

    with socketserver.UDPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()
