"""A check shows what OpenSSL alone would have shown, whichever library makes its handshake."""

import itertools
import socket
import ssl
from contextlib import suppress
from types import SimpleNamespace
from unittest.mock import patch

import msgspec
import pytest
from cryptography import x509
from cryptography.x509.name import _ASN1Type

from dispatcher.planning.hints import Hint
from muster.lab.resolver import resolver
from muster_core.records.jobs import CheckSummary, KnownChains
from tests.certificates import Issued, issue, presenting, usage
from tests.workers.probe.net.old_tls import FINISHED, HELLO, OldTls
from tests.workers.probe.net.test_network import using
from tests.workers.probe.probing import probe
from tests.workers.probe.servers import modern
from tests.workers.probe.wire import JSON, head, reply, serving
from workers.probe.net import chains, dialer, tls

HOSTS = ["*.lab.test"]
ROOT = issue(key="p384")
ODD_ROOTS = {
    "expired": issue(days=(-9, -2)),
    "no CA": issue(extensions=[x509.BasicConstraints(False, None)]),
    "not for signing": issue(extensions=[usage("digital_signature")]),
    "for mail": issue(extensions=[x509.ExtendedKeyUsage([x509.OID_EMAIL_PROTECTION])]),
    "short path": issue(extensions=[x509.BasicConstraints(True, 0)]),
    "no root": issue(issue()),
}
OWN = issue(None, HOSTS, extensions=[x509.BasicConstraints(True, None)], without=[x509.KeyUsage])
CLIENTS_ONLY = x509.UnrecognizedExtension(x509.ObjectIdentifier("2.16.840.1.113730.1.1"), b"\x03\x02\x07\x80")
OTHER_KEY_ID = x509.AuthorityKeyIdentifier(bytes(20), None, None)
WIDE_NAME = x509.NameAttribute(x509.OID_ORGANIZATION_NAME, "Pâté CA", _ASN1Type.BMPString)
TIMES = dict.fromkeys(["url", "checked_at", "dns_ms", "connect_ms", "tls_ms", "first_byte_ms", "total_ms"])


def chain(root=ROOT, hosts=HOSTS, middle=None, **leaf):
    issuer = issue(root, **middle or {})
    return presenting(issue(issuer, hosts, **leaf), issuer)


def older(ciphers="DEFAULT", **options):
    context = chain(**options)
    context.maximum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(ciphers)
    return context


def cross_signed():
    """Its issuer comes twice, first from a root that is not trusted."""
    good = issue(ROOT)
    twin = issue(issue(), key=good.key, name=good.name)
    return presenting(issue(good, HOSTS), twin, good)


def past_its_root():
    """As many on the web: the root comes too, signed by an older one that is no longer trusted."""
    middle, copy = issue(ROOT), issue(issue(), key=ROOT.key, name=ROOT.name)
    return presenting(issue(middle, HOSTS), copy, middle, middle)


def named_as_its_root():
    return presenting(issue(ROOT, HOSTS, name=ROOT.name, without=[x509.SubjectKeyIdentifier]))


def only_curve(name):
    context = chain()
    context.set_ecdh_curve(name)
    return context


def wanting_a_certificate(context, mode=ssl.CERT_REQUIRED):
    context.verify_mode = mode
    return context


def without_alerts(context):
    """A server that fails the handshake, and then closes without saying why, as asyncio's servers do."""

    def wrap_socket(sock, server_side):
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        session = context.wrap_bio(incoming, outgoing, server_side=True)
        while data := sock.recv(9999):
            incoming.write(data)
            with suppress(ssl.SSLWantReadError):
                session.do_handshake()
            sock.sendall(outgoing.read())
        raise ConnectionAbortedError

    return SimpleNamespace(wrap_socket=wrap_socket)


def meeting_long_hellos(act):
    """A front that was made before post-quantum keys."""
    context = chain()

    def wrap_socket(sock, server_side):
        if int.from_bytes(sock.recv(5, socket.MSG_PEEK)[3:]) > 1000:
            act(sock)
            raise ConnectionAbortedError
        return context.wrap_socket(sock, server_side=True)

    return SimpleNamespace(wrap_socket=wrap_socket)


def stay_silent(sock):
    while sock.recv(9999):
        pass


@pytest.fixture(scope="module")
def trusting(tmp_path_factory):
    roots = tmp_path_factory.mktemp("tls") / "roots.pem"
    roots.write_bytes(b"".join(root.pem for root in (ROOT, OWN, *ODD_ROOTS.values())))
    with resolver() as dns:
        yield using(dns, ca_file=str(roots))


@pytest.fixture(autouse=True)
def endless_patience(monkeypatch):
    monkeypatch.setattr(dialer, "_PATIENCE_SECONDS", 60)


class Endpoint:
    """A server whose TLS can be changed, checked with what the dispatcher remembers of it."""

    def __init__(self, settings):
        self.settings, self.hint, self.contexts = settings, Hint(), None
        self.libraries = []

    def serve(self, *contexts):
        """Give each connection the next of these."""
        self.contexts = itertools.cycle(contexts)

    def check(self, answer=None, host="a.lab.test", **job):
        """Afterwards `libraries` names the library of each handshake that the check began."""
        front = SimpleNamespace(wrap_socket=lambda *a, **named: next(self.contexts).wrap_socket(*a, **named))
        shake_hands, self.libraries = tls.TlsConnection.shake_hands, []

        def noting(connection):
            self.libraries.append("rustls" if connection._by_rustls else "openssl")
            return shake_hands(connection)

        with (
            serving(answer or modern(), front) as self.server,
            patch.object(tls.TlsConnection, "shake_hands", noting),
        ):
            url, job = (
                f"https://{host}:{self.server.port}/",
                {"era": "modern", "chains": self.hint.chains} | job,
            )
            result = probe(url, settings=self.settings, **job)
        self.hint.learn(msgspec.json.decode(msgspec.json.encode(result.seen), type=CheckSummary), 0, False)
        return result.check

    def visit(self, **options):
        return self.check(**options).reason, self.libraries


@pytest.fixture
def endpoint(trusting):
    return Endpoint(trusting)


def facts(check):
    return msgspec.structs.asdict(check) | TIMES


OPENSSL, RUSTLS, BOTH = ["openssl"], ["rustls"], ["rustls", "openssl"]
UNTRUSTED, MUTUAL = "certificate_untrusted", "client_certificate_required"
# How to make the server, the reason, and for a sound server the libraries that a routine check uses.
CASES = {
    "P-256": (chain, "", RUSTLS),
    "P-384": (lambda: chain(middle={"key": "p384"}, key="p384"), "", RUSTLS),
    "RSA": (lambda: chain(key="rsa2048"), "", RUSTLS),
    "TLS 1.2": (older, "", RUSTLS),
    "a second hello": (lambda: only_curve("secp384r1"), "", RUSTLS),
    "many names": (lambda: chain(hosts=[*HOSTS, *(f"name-{n}.example" for n in range(1500))]), "", RUSTLS),
    "more than is needed": (past_its_root, "", RUSTLS),
    "an optional client certificate": (lambda: wanting_a_certificate(chain(), ssl.CERT_OPTIONAL), "", RUSTLS),
    "the same in TLS 1.2": (lambda: wanting_a_certificate(older(), ssl.CERT_OPTIONAL), "", RUSTLS),
    # What only OpenSSL accepts.
    "CBC": (lambda: older("ECDHE-ECDSA-AES128-SHA256"), "", BOTH),
    "P-521": (lambda: only_curve("secp521r1"), "", BOTH),
    "a common name": (lambda: chain(without=[x509.SubjectAlternativeName]), "", BOTH),
    "a CA's own certificate": (lambda: presenting(OWN), "", BOTH),
    "an issuer in UTF-16": (lambda: chain(middle={"name": WIDE_NAME}), "", BOTH),
    "renegotiation": (lambda: OldTls(issue(ROOT, HOSTS), renegotiates_before=b"HTTP"), "", BOTH),
    "renegotiation at once": (lambda: OldTls(issue(ROOT, HOSTS), renegotiates_before=FINISHED), "", BOTH),
    "no long hello": (lambda: meeting_long_hellos(lambda _: None), "", BOTH),
    # What both refuse.
    "expired": (lambda: chain(days=(-9, -2)), "certificate_expired", None),
    "expired issuer": (lambda: chain(middle={"days": (-9, -2)}), "certificate_expired", None),
    "early": (lambda: chain(days=(2, 9)), "certificate_not_yet_valid", None),
    "other name": (lambda: chain(hosts=["b.lab.test"]), "certificate_wrong_name", None),
    "other root": (lambda: chain(issue()), UNTRUSTED, None),
    "no issuer": (lambda: presenting(issue(issue(ROOT), HOSTS)), UNTRUSTED, None),
    "no common suite": (lambda: older("AES128-SHA"), "tls_error", None),
    "client certificate": (lambda: wanting_a_certificate(older()), MUTUAL, None),
    "client certificate, TLS 1.3": (lambda: wanting_a_certificate(chain()), MUTUAL, None),
    "client certificate, no alert": (lambda: without_alerts(wanting_a_certificate(older())), MUTUAL, None),
    "client certificate, TLS 1.3, no alert": (
        lambda: without_alerts(wanting_a_certificate(chain())),
        MUTUAL,
        None,
    ),
    # What rtls by itself would never return from.
    "a huge message": (lambda: OldTls(issue(ROOT, HOSTS), huge_before=HELLO), "tls_error", None),
    # What rustls by itself would accept.
    "a key not for signing": (
        lambda: OldTls(issue(ROOT, HOSTS, extensions=[usage("key_agreement")])),
        "tls_error",
        None,
    ),
    "two paths": (cross_signed, UNTRUSTED, None),
    "its root's name": (named_as_its_root, UNTRUSTED, None),
    "another key id": (lambda: chain(extensions=[OTHER_KEY_ID]), UNTRUSTED, None),
    "another key id of the root": (lambda: chain(middle={"extensions": [OTHER_KEY_ID]}), UNTRUSTED, None),
    "leaf's usage": (lambda: chain(extensions=[usage("crl_sign")]), UNTRUSTED, None),
    "issuer's usage": (lambda: chain(middle={"extensions": [usage("crl_sign")]}), UNTRUSTED, None),
    "Netscape type": (lambda: chain(extensions=[CLIENTS_ONLY]), UNTRUSTED, None),
    "unsafe renegotiation": (lambda: OldTls(issue(ROOT, HOSTS), safe=False), "tls_error", None),
} | {
    f"root: {name}": (
        lambda root=root: chain(root),
        "certificate_expired" if name == "expired" else UNTRUSTED,
        None,
    )
    for name, root in ODD_ROOTS.items()
}


@pytest.mark.parametrize(("make", "reason", "routine"), CASES.values(), ids=CASES)
def test_the_record_is_the_one_that_openssl_gives(endpoint, make, reason, routine):
    context = make()
    endpoint.serve(context)
    judged = endpoint.check()
    assert (judged.reason, endpoint.libraries[0]) == (reason, "openssl")
    assert bool(endpoint.server.requests) == (not reason)
    assert facts(endpoint.check()) == facts(judged)
    assert reason or endpoint.libraries == routine

    # The same holds where the endpoint had a sound chain until now.
    endpoint.hint = Hint()
    endpoint.serve(chain())
    endpoint.check()
    endpoint.serve(context)
    assert (facts(endpoint.check()), endpoint.libraries[:2]) == (facts(judged), BOTH)
    assert bool(endpoint.server.requests) == (not reason)


@pytest.mark.parametrize(
    ("change", "reason"),
    [({}, ""), ({"extensions": [usage("crl_sign")]}, UNTRUSTED), ({"extensions": [CLIENTS_ONLY]}, UNTRUSTED)],
)
def test_openssl_judges_a_new_certificate_from_the_known_issuer(endpoint, change, reason):
    middle = issue(ROOT)
    endpoint.serve(presenting(issue(middle, HOSTS), middle))
    assert [endpoint.visit(), endpoint.visit()] == [("", OPENSSL), ("", RUSTLS)]
    endpoint.serve(presenting(issue(middle, HOSTS, **change), middle))
    assert [endpoint.visit(), endpoint.visit()] == [(reason, BOTH), (reason, OPENSSL if reason else RUSTLS)]


def test_a_server_that_stops_sending_its_issuer_fails(endpoint):
    leaf = issue(middle := issue(ROOT), HOSTS)
    endpoint.serve(presenting(leaf, middle))
    endpoint.check()
    endpoint.serve(presenting(leaf))
    assert endpoint.visit() == (UNTRUSTED, BOTH)


def test_a_known_chain_does_not_pass_without_its_key(endpoint):
    leaf = issue(ROOT, HOSTS)
    endpoint.serve(OldTls(leaf))
    assert [endpoint.visit(), endpoint.visit()] == [("", OPENSSL), ("", RUSTLS)]
    endpoint.serve(OldTls(Issued(leaf.certificate, issue().key)))
    assert (endpoint.visit(), endpoint.server.requests) == (("tls_error", BOTH), [])


@pytest.mark.parametrize("host", ["a.other.test", "a_b.lab.test"])
def test_a_known_chain_does_not_pass_for_a_name_that_it_lacks(endpoint, host):
    endpoint.serve(chain())
    endpoint.check()
    assert endpoint.visit(host=host) == ("certificate_wrong_name", BOTH)


def test_a_known_chain_does_not_pass_once_its_certificate_has_expired(endpoint):
    leaf = issue(middle := issue(ROOT), HOSTS, days=(-9, -2))
    endpoint.serve(presenting(leaf, middle))
    dateless = chains.openssl_context(endpoint.settings.ca_file, False, dialer.HTTP_1)
    with patch.object(dialer, "openssl_context", lambda *_: dateless):  # as it was three days ago
        assert endpoint.visit() == ("", OPENSSL)
    assert endpoint.visit() == ("certificate_expired", BOTH)


@pytest.mark.parametrize("expired", [{"middle": {"days": (-9, -2)}}, {"root": ODD_ROOTS["expired"]}])
def test_a_known_chain_does_not_pass_once_an_issuer_has_expired(endpoint, expired):
    endpoint.serve(chain(**expired))
    dateless = chains.openssl_context(endpoint.settings.ca_file, False, dialer.HTTP_1)
    with patch.object(dialer, "openssl_context", lambda *_: dateless):
        assert endpoint.visit() == ("", OPENSSL)
    assert endpoint.visit() == ("certificate_expired", OPENSSL)


def test_a_region_with_other_roots_does_not_repeat_a_success(endpoint):
    endpoint.serve(chain())
    endpoint.check()
    endpoint.settings = msgspec.structs.replace(endpoint.settings, ca_file="")
    assert endpoint.visit() == (UNTRUSTED, OPENSSL)


def test_a_new_process_needs_openssl_once_for_each_issuer(monkeypatch, trusting):
    middle, endpoints = issue(ROOT), [Endpoint(trusting) for _ in range(3)]
    for endpoint in endpoints:
        endpoint.serve(presenting(issue(middle, HOSTS), middle))
        endpoint.check()
    monkeypatch.setattr(chains, "_issuers", {})
    assert [endpoint.visit() for endpoint in endpoints] == [("", OPENSSL), ("", RUSTLS), ("", RUSTLS)]


def test_rustls_repeats_each_of_a_cdn_s_chains(endpoint):
    contexts = [chain() for _ in range(chains.MOST_CHAINS + 1)]
    for context in contexts:
        endpoint.serve(context)
        endpoint.check(deep=True)
    assert len(endpoint.hint.chains.fingerprints) == chains.MOST_CHAINS
    endpoint.serve(*contexts[1:])
    assert [endpoint.visit() for _ in contexts] == [("", RUSTLS)] * len(contexts)


@pytest.mark.parametrize("case", ["CBC", "an issuer in UTF-16", "renegotiation"])
def test_an_endpoint_that_rustls_cannot_handle_stays_with_openssl(endpoint, case):
    endpoint.serve(CASES[case][0]())
    visits = [endpoint.visit() for _ in range(6)]
    assert visits == [("", libraries) for libraries in (OPENSSL, BOTH, BOTH, BOTH, OPENSSL, OPENSSL)]
    endpoint.check(deep=True)
    assert [endpoint.visit(), endpoint.visit()] == [("", BOTH), ("", OPENSSL)]


def test_a_renegotiation_in_the_middle_of_a_reply_blames_no_server(endpoint):
    leaf = issue(ROOT, HOSTS)
    endpoint.serve(OldTls(leaf))
    endpoint.check()
    endpoint.serve(OldTls(leaf, renegotiates_before=b"null"))
    check = endpoint.check(lambda _: [head(200, JSON), b"null"])
    assert (check.outcome, check.reason, endpoint.hint.chains.misses) == ("unmeasured", "probe_error", 1)


@pytest.mark.parametrize(("before", "reason"), [(b"HTTP", "tls_error"), (b"null", "probe_error")])
def test_a_huge_message_after_the_handshake_ends_the_check(endpoint, before, reason):
    leaf = issue(ROOT, HOSTS)
    endpoint.serve(OldTls(leaf))
    endpoint.check()
    endpoint.serve(OldTls(leaf, huge_before=before))
    assert endpoint.check(lambda _: [head(200, JSON), b"null"]).reason == reason
    assert endpoint.libraries[0] == "rustls"


@pytest.mark.parametrize("make", [chain, older])
def test_no_session_is_resumed_within_a_check_or_after_it(endpoint, make):
    endpoint.serve(context := make())
    for _ in range(2):
        check = endpoint.check(deep=True)
        assert (check.outcome, check.http2, endpoint.libraries[0]) == ("up", False, "openssl")
        assert endpoint.libraries[-1] == "rustls"
        assert [endpoint.visit(), endpoint.visit()] == [("", RUSTLS)] * 2
    assert context.session_stats()["hits"] == 0


def test_a_server_that_ignores_a_long_hello_is_up(monkeypatch, endpoint):
    monkeypatch.setattr(dialer, "_PATIENCE_SECONDS", 0.01)
    endpoint.serve(meeting_long_hellos(stay_silent))
    assert [endpoint.visit(), endpoint.visit()] == [("", OPENSSL), ("", BOTH)]


def test_a_failure_that_came_with_a_miss_is_confirmed_by_openssl_alone(endpoint):
    endpoint.serve(CASES["CBC"][0]())
    assert [endpoint.visit(), endpoint.visit(), endpoint.visit(attempt=2)] == [
        ("", OPENSSL),
        ("", BOTH),
        ("", OPENSSL),
    ]


def test_a_handshake_that_runs_out_of_time_is_confirmed_by_openssl_alone(endpoint):
    endpoint.serve(meeting_long_hellos(stay_silent))
    endpoint.check()
    assert endpoint.check(timeout=0.5).outcome != "up"
    assert endpoint.hint.chains == KnownChains()
    assert endpoint.visit() == ("", OPENSSL)


def test_a_reply_is_read_though_a_bad_record_comes_with_it(endpoint):
    context, sockets = chain(), []

    def wrap_socket(sock, server_side):
        sockets.append(sock.dup())
        return context.wrap_socket(sock, server_side=True)

    def answer(_):
        with sockets[-1] as below:
            below.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 1)
            yield reply(status=401)
            below.sendall(b"\x17\x03\x03\x00\x20" + bytes(32))
            below.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, 0)

    endpoint.serve(SimpleNamespace(wrap_socket=wrap_socket))
    for library in ("openssl", "rustls"):
        check = endpoint.check(answer, auth_kind="other")
        assert (check.outcome, check.statuses[0], endpoint.libraries[0]) == ("gated", 401, library)
        assert endpoint.server.methods.count("tools/list") == 1
