"""Servers that some clients cannot reach, because of their TLS or their addresses."""

import errno
import socket
import ssl
from contextlib import ExitStack

import pytest

from tests.certificates import issue, presenting
from tests.workers.probe.net import test_tls
from tests.workers.probe.net.test_network import name_server, using
from tests.workers.probe.net.test_tls import HOSTS, ROOT, chain, older, wanting_a_certificate
from tests.workers.probe.probing import probe
from tests.workers.probe.servers import handshake, modern
from tests.workers.probe.wire import CLOSE, reply, serving
from workers.probe.net import ipv6

trusting, endpoint, endless_patience = test_tls.trusting, test_tls.endpoint, test_tls.endless_patience


@pytest.mark.parametrize(
    ("suite", "key"),
    [
        ("AES128-GCM-SHA256", "rsa2048"),
        ("ECDHE-ECDSA-AES128-SHA", "p256"),
        ("ECDHE-ECDSA-AES128-CCM", "p256"),
    ],
)
@pytest.mark.parametrize("deep", [True, False])
def test_a_suite_that_only_node_accepts_names_the_python_clients(endpoint, suite, key, deep):
    endpoint.serve(older(suite, key=key))
    check = endpoint.check(handshake(), era="handshake", deep=deep)
    assert (check.outcome, check.findings) == ("up", ["outdated_ciphers", "some_clients_fail"])
    assert check.failing_clients == ["python-1", "python-2"]
    assert check.working_clients == ["typescript-1", "typescript-2"]


def test_such_a_suite_is_also_noted_for_a_login(endpoint):
    endpoint.serve(older("ECDHE-ECDSA-AES128-SHA"))
    check = endpoint.check(lambda _: reply(status=401))
    assert check.outcome == "gated" and "outdated_ciphers" in check.findings


def test_a_server_that_only_prefers_such_a_suite_is_clean(endpoint):
    endpoint.serve(older("ECDHE-ECDSA-AES128-SHA:ECDHE-ECDSA-AES128-GCM-SHA256"))
    assert endpoint.check(deep=True).findings == []


def test_a_handshake_that_fails_once_is_not_put_down_to_the_suites(endpoint):
    endpoint.serve(older("AES128-SHA"), chain())
    assert endpoint.check().reason == "tls_error"


@pytest.mark.parametrize("make", [chain, older])
def test_a_crash_behind_an_optional_client_certificate_is_still_a_failure(endpoint, make):
    endpoint.serve(wanting_a_certificate(make(), ssl.CERT_OPTIONAL))
    assert [endpoint.check(lambda _: CLOSE).reason for _ in range(2)] == ["connection_reset"] * 2


@pytest.mark.parametrize(("middle_days", "leaf_days"), [(3, 80), (80, 5)])
def test_the_expiry_is_the_earliest_in_the_verified_chain(endpoint, middle_days, leaf_days):
    leaf = issue(middle := issue(ROOT, days=(-1, middle_days)), HOSTS, days=(-1, leaf_days))
    endpoint.serve(presenting(leaf, middle, issue(issue(), days=(-1, 1))))
    earliest = min(each.certificate.not_valid_after_utc for each in (leaf, middle))
    for library in ("openssl", "rustls"):
        assert (endpoint.check().certificate_expires_at, endpoint.libraries) == (earliest, [library])


def findings_with_ipv6(address="::1", listens=False, host="a.test", deep=True):
    with (
        serving(modern()) as server,
        name_server(addresses=["127.0.0.1", address]) as dns,
        ExitStack() as stack,
    ):
        if listens:
            stack.enter_context(socket.create_server(("::1", server.port), family=socket.AF_INET6))
        settings = using(dns, allow_networks="127.0.0.0/8,::1/128,fd00::/8")
        check = probe(f"http://{host}:{server.port}/mcp", settings=settings, deep=deep).check
    assert check.outcome == "up"
    return check.findings


def test_a_dead_ipv6_address_is_noted_by_a_deep_check():
    assert findings_with_ipv6() == ["dead_ipv6_address"]
    assert findings_with_ipv6(listens=True) == findings_with_ipv6(deep=False) == []
    assert findings_with_ipv6(host="localhost") == []


@pytest.mark.parametrize(
    ("error", "proven", "noted"),
    [
        (OSError(errno.ENETUNREACH, ""), True, False),
        (OSError(errno.EAFNOSUPPORT, ""), False, False),
        (OSError(errno.EHOSTUNREACH, ""), False, False),
        (TimeoutError(), False, False),
        (TimeoutError(), True, True),
    ],
)
def test_our_own_lack_of_ipv6_blames_no_server(monkeypatch, error, proven, noted):
    async def connect(*_):
        raise error

    monkeypatch.setattr(ipv6, "connect_any", connect)
    monkeypatch.setattr(ipv6.Ipv6Test, "_proven_until", float("inf" if proven else "-inf"))
    monkeypatch.setattr(ipv6.Clock, "stalled", 0)
    monkeypatch.setattr("workers.probe.net.dialer._STAGGER_SECONDS", 60)
    assert findings_with_ipv6("fd00::1") == ["dead_ipv6_address"] * noted
