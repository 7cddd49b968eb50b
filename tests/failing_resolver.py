"""A DNS server on loopback that can fail for every name, the root included, as real ones do."""

import socketserver
import threading
from contextlib import contextmanager

from dnslib import NS, QTYPE, RCODE, RR, A, DNSRecord

FAULTS = ("SERVFAIL", "NXDOMAIN", "silence")


class _Answer(socketserver.BaseRequestHandler):
    def handle(self):
        packet, connection = self.request
        question = DNSRecord.parse(packet)
        name, reply = question.q.qname, question.reply()
        self.server.asked.append(str(name))
        fault = self.server.fault or self.server.faults_by_name.get(str(name))
        if self.server.cached is not None and str(name) not in self.server.cached:
            fault = "SERVFAIL"
        if fault == "silence":
            return
        if fault:
            reply.header.rcode = getattr(RCODE, fault)
        elif question.q.qtype == QTYPE.A:
            reply.add_answer(RR(name, rdata=A("127.0.0.1"), ttl=0))
        elif question.q.qtype == QTYPE.NS:
            reply.add_answer(RR(name, QTYPE.NS, rdata=NS("root.test"), ttl=0))
        connection.sendto(reply.pack(), self.client_address)


@contextmanager
def failing_resolver(fault=None):
    """Set `fault`, or `faults_by_name` with a final dot. `address` is for the `dns_servers` setting.

    With `cached`, it is a forwarder whose upstream is away, and which still has those names.
    """
    with socketserver.UDPServer(("127.0.0.1", 0), _Answer) as server:
        server.fault, server.faults_by_name, server.asked = fault, {}, []
        server.cached = None
        server.address = f"127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
