"""Runs a DNS server on loopback for the demo and the tests.

It gives the made-up MCP servers host names, and can be told to fail so as to imitate a DNS outage.
"""

import socketserver
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from zlib import crc32

from dnslib import AAAA, QTYPE, RCODE, RR, A, DNSRecord

MANY_ADDRESSES = tuple(f"127.0.0.{number}" for number in range(1, 65))
"""Loopback addresses to spread test servers over, so that the rate limit per address does not slow tests."""


def one_of_many(name: str) -> str:
    """Return one of MANY_ADDRESSES for the host name, and always the same one for the same name."""
    return MANY_ADDRESSES[crc32(name.encode()) % len(MANY_ADDRESSES)]


@contextmanager
def resolver(
    address_of: Callable[[str], str | None] = lambda _: "127.0.0.1",
    has_ipv6: Callable[[str], bool] = lambda _: False,
) -> Iterator[str]:
    """Run the DNS server, and yield its address as a value for the `dns_servers` setting.

    If `address_of` returns None for a name, the server answers that the name does not exist.
    """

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
