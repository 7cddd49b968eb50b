import asyncio
import errno
import resource
import socket
import socketserver
import ssl
import threading
import time
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from types import SimpleNamespace

import msgspec
import pytest
import trustme
import uvloop
from dnslib import AAAA, CNAME, QTYPE, RCODE, RR, A, DNSRecord

from muster.lab.resolver import resolver
from muster_core.records.jobs import Job
from muster_core.records.reasons import REASONS
from tests.workers.probe.probing import LOOPBACK, check_of, probe, probe_all
from tests.workers.probe.servers import (
    handshake,
    modern,
    result,
    tool,
)
from tests.workers.probe.wire import CLOSE, HOLD, JSON, encoded, head, reply, serving
from workers.probe import Prober
from workers.probe.net import dialer
from workers.probe.steps.failure import failure_of


def using(dns, **settings):
    return msgspec.structs.replace(LOOPBACK, dns_servers=dns, **settings)


@contextmanager
def name_server(rcode=RCODE.NOERROR, addresses=(), chain=()):
    """Without a code, it never answers."""

    class Answer(socketserver.BaseRequestHandler):
        def handle(self):
            data, sock = self.request
            answer = DNSRecord.parse(data).reply()
            names = [answer.q.qname, *chain]
            for alias, name in pairwise(names):
                answer.add_answer(RR(alias, QTYPE.CNAME, rdata=CNAME(name)))
            for address in addresses:
                kind, record = (QTYPE.AAAA, AAAA) if ":" in address else (QTYPE.A, A)
                if answer.q.qtype == kind:
                    answer.add_answer(RR(names[-1], kind, rdata=record(address)))
            if rcode is not None:
                answer.header.rcode = rcode
                sock.sendto(answer.pack(), self.client_address)

    with socketserver.UDPServer(("127.0.0.1", 0), Answer) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@contextmanager
def black_hole(host="127.0.0.1", port=0):
    """A listener whose queue is full, so that further connections get no answer."""
    with (
        socket.create_server((host, port), backlog=0) as listener,
        socket.create_connection(listener.getsockname()),
    ):
        yield listener.getsockname()[1]


@pytest.fixture(scope="module")
def authority():
    return trustme.CA()


@pytest.fixture
def trusting(authority, tmp_path):
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with resolver() as dns:
        yield using(dns, ca_file=str(tmp_path / "ca.pem"))


def tls(authority, name="a.test", **validity):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert(name, **validity).configure_cert(context)
    return context


@pytest.mark.parametrize(
    ("rcode", "outcome", "reason"),
    [
        (RCODE.NXDOMAIN, "down", "name_not_found"),
        (RCODE.NOERROR, "down", "name_not_found"),
        (RCODE.SERVFAIL, "unmeasured", "resolver_unreachable"),
        (RCODE.REFUSED, "unmeasured", "resolver_unreachable"),
        (None, "unmeasured", "resolver_unreachable"),
    ],
)
def test_what_the_resolver_says(rcode, outcome, reason):
    with name_server(rcode) as dns:
        check = probe("http://a.test/", timeout=2, settings=using(dns)).check
    assert (check.outcome, check.reason, check.statuses) == (outcome, reason, [None])


def test_a_resolver_that_has_stopped():
    with resolver() as dns:
        pass
    assert probe("http://a.test/", settings=using(dns)).check.reason == "resolver_unreachable"


def test_refused():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        check = probe(f"http://127.0.0.1:{unused.getsockname()[1]}/").check
    assert (check.outcome, check.reason, check.statuses) == ("down", "connection_refused", [None])


def test_each_phase_has_its_own_timeout():
    with black_hole() as full, socket.create_server(("127.0.0.1", 0)) as mute:
        urls = [
            f"http://127.0.0.1:{full}/",
            *(f"{s}://127.0.0.1:{mute.getsockname()[1]}/" for s in ("https", "http")),
        ]
        results = probe_all([Job(url=url) for url in urls], timeout=2)
    assert [seen.check.reason for seen in results] == ["connect_timeout", "tls_timeout", "read_timeout"]
    assert [len(seen.check.steps) for seen in results] == [1, 1, 2]


def test_other_addresses_are_tried_when_one_is_dead_or_refused():
    addresses = ["127.0.0.2", "127.0.0.3", "::1", "127.0.0.1"]
    with (
        serving(modern()) as server,
        black_hole("127.0.0.2", server.port),
        name_server(addresses=addresses) as dns,
        socket.socket() as refusing,
    ):
        refusing.bind(("127.0.0.3", server.port))
        check = probe(f"http://a.test:{server.port}/", settings=using(dns)).check
    assert (check.outcome, check.address) == ("up", "127.0.0.1")


def test_tls_is_timed_and_never_resumed(authority, trusting):
    expiry = datetime(2041, 2, 3, 14, 5, 6, tzinfo=UTC)
    context = tls(authority, not_after=expiry)
    with serving(modern(), context) as server:
        checks = [probe(f"https://a.test:{server.port}/", settings=trusting).check for _ in range(2)]
    for check in checks:
        assert (check.outcome, check.certificate_expires_at) == ("up", expiry)
        phases = [check.dns_ms, check.connect_ms, check.tls_ms, check.first_byte_ms]
        assert 0 <= min(phases) <= max(phases) <= check.total_ms
    assert (context.session_stats()["accept_good"], context.session_stats()["hits"]) == (2, 0)


@pytest.mark.parametrize(
    ("certificate", "reason"),
    [
        ({"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, "certificate_expired"),
        ({"not_before": datetime(2200, 1, 1, tzinfo=UTC)}, "certificate_not_yet_valid"),
        ({"name": "b.test"}, "certificate_wrong_name"),
        ({"authority": trustme.CA()}, "certificate_untrusted"),
    ],
)
def test_bad_certificates(authority, trusting, certificate, reason):
    with serving(modern(), tls(**{"authority": authority} | certificate)) as server:
        check = probe(f"https://a.test:{server.port}/", settings=trusting).check
    assert (check.outcome, check.reason, server.requests) == ("down", reason, [])


@pytest.mark.parametrize(("said", "reason"), [(reply(status=400), "tls_error"), (b"", "connection_reset")])
def test_a_port_without_tls(said, reason):
    def answer():
        for _library in range(2):
            with listener.accept()[0] as sock:
                sock.recv(9999)
                sock.sendall(said)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        assert probe(f"https://127.0.0.1:{listener.getsockname()[1]}/").check.reason == reason


def test_tls_is_not_given_up_for_a_redirect(authority, trusting):
    with serving(modern()) as plain:
        redirect = reply(status=307, headers={"Location": f"http://a.test:{plain.port}/"})
        with serving(lambda _: redirect, tls(authority)) as server:
            check = probe(f"https://a.test:{server.port}/", settings=trusting).check
    assert (check.outcome, check.reason, plain.connections) == ("down", "redirect", 0)


@pytest.mark.parametrize(
    "number", [errno.ENETUNREACH, errno.EADDRNOTAVAIL, errno.EPERM, errno.ENOSPC, errno.EIO]
)
def test_errors_of_this_machine_blame_no_server(number):
    assert REASONS[failure_of(OSError(number, "")).reason].outcome == "unmeasured"


@pytest.mark.parametrize(
    ("at_once", "later", "outcome", "reason"),
    [
        (errno.ENETUNREACH, 0, "unmeasured", "no_route"),
        (errno.EHOSTUNREACH, 0, "unmeasured", "no_route"),
        (0, errno.ENETUNREACH, "unmeasured", "no_route"),
        (0, errno.EHOSTUNREACH, "down", "host_unreachable"),
    ],
)
def test_our_routing_table_is_told_from_a_routers_report(monkeypatch, at_once, later, outcome, reason):
    """Loopback always has a route, so the socket is given the kernel's answers."""

    class Unroutable(socket.socket):
        def connect_ex(self, address):
            if not at_once:
                super().connect_ex(address)
            return at_once or errno.EINPROGRESS

        def getsockopt(self, level, option):
            return later if option == socket.SO_ERROR else super().getsockopt(level, option)

    monkeypatch.setattr(dialer, "socket", SimpleNamespace(**vars(socket) | {"socket": Unroutable}))
    with serving(modern()) as server, name_server(addresses=["127.0.0.1", "127.0.0.2"]) as dns:
        jobs = [Job(url=server.url)] + [Job(url=f"http://a.test:{server.port}/")] * bool(at_once)
        checks = [seen.check for seen in probe_all(jobs, settings=using(dns))]
    assert {(check.outcome, check.reason) for check in checks} == {(outcome, reason)}
    assert server.requests == []


def test_running_out_of_descriptors_is_our_trouble():
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)

    async def run(url):
        async with Prober(LOOPBACK, region="test") as prober:
            before = await prober.check(Job(url=url))
            resource.setrlimit(resource.RLIMIT_NOFILE, (3, limit[1]))
            try:
                starved = await prober.check(Job(url=url))
            finally:
                resource.setrlimit(resource.RLIMIT_NOFILE, limit)
            return [seen.check.reason for seen in (before, starved, await prober.check(Job(url=url)))]

    with serving(modern()) as server:
        assert uvloop.run(run(server.url)) == ["", "out_of_resources", ""]


def test_a_stalled_loop_is_our_trouble():
    check = check_of(modern(), timeout=1, beside=lambda loop: loop.call_soon(loop.call_soon, time.sleep, 1.2))
    assert (check.outcome, check.reason) == ("unmeasured", "probe_stalled")


def test_a_bug_costs_one_check_and_leaks_nothing(monkeypatch, caplog):
    def broken(*_):
        raise ValueError("hunter2")

    monkeypatch.setattr("workers.probe.mcp.handshake.list_tools", broken)
    with serving(handshake()) as one, serving(modern()) as other:
        hit, spared = probe_all([Job(url=one.url), Job(url=other.url)])
    assert (hit.check.outcome, hit.check.reason, spared.check.outcome) == ("unmeasured", "probe_error", "up")
    assert one.methods[-1] == "DELETE"
    assert "ValueError" in caplog.text
    assert "hunter2" not in caplog.text + repr(hit)


def test_a_cancelled_check_leaves_nothing_running():
    async def run(url):
        async with Prober(LOOPBACK, region="test") as prober:
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(prober.check(Job(url=url)), 0.2)
        return len(asyncio.all_tasks())

    with serving(lambda _: HOLD) as server:
        assert uvloop.run(run(server.url)) == 1


@pytest.mark.parametrize("size", [100_000, 300_000, 3_000_000])
@pytest.mark.parametrize("secure", [True, False])
def test_a_large_reply_that_ends_with_its_connection_is_read_whole(authority, trusting, secure, size):
    def tools(request):
        return [head(200, JSON) + encoded(result(request, tools=[tool("t", description="x" * size)])), CLOSE]

    with serving(handshake(tools=tools), tls(authority, "127.0.0.1") if secure else None) as server:
        results = probe_all([Job(url=server.url)] * 5, settings=trusting)
    assert [(seen.check.reason, seen.check.tool_count) for seen in results] == [("", 1)] * 5


@pytest.mark.parametrize(
    ("years_fast", "certificate", "reason"),
    [
        (10, {"not_after": datetime.now(UTC) - timedelta(days=365)}, ""),
        (10, {"not_before": datetime.now(UTC) - timedelta(days=365)}, "certificate_not_yet_valid"),
        (-10, {"not_after": datetime.now(UTC) + timedelta(days=365)}, "certificate_expired"),
        (10, {"name": "b.test"}, "certificate_wrong_name"),
    ],
)
def test_with_a_wrong_clock_a_certificate_is_held_against_the_true_time(
    authority, trusting, years_fast, certificate, reason
):
    with serving(modern(), tls(authority=authority, **certificate)) as server:
        job = Job(url=f"https://a.test:{server.port}/")
        (result,) = probe_all([job], settings=trusting, clock_error=years_fast * 365 * 86_400)
    assert result.check.reason == reason
