"""A check shows what OpenSSL alone would have shown, whichever library makes its handshake."""

import socket
import ssl
import threading
import time
from types import SimpleNamespace

import msgspec
import pytest
from cryptography import x509
from cryptography.x509.name import _ASN1Type

from muster.lab.resolver import resolver
from tests.certificates import issue, presenting, usage
from tests.workers.probe.net.old_tls import FINISHED, HELLO, OldTls
from tests.workers.probe.net.test_network import using
from tests.workers.probe.probing import probe
from tests.workers.probe.servers import modern
from tests.workers.probe.wire import JSON, head, reply, serving
from workers.probe.net import dialer, roots, tls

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
TIMES = dict.fromkeys(["checked_at", "dns_ms", "connect_ms", "tls_ms", "first_byte_ms", "total_ms"])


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


def wanting_a_certificate(context):
    context.verify_mode = ssl.CERT_REQUIRED
    return context


def meeting_long_hellos(act):
    """A front that was made before post-quantum keys."""
    context = chain()

    def wrap_socket(sock, server_side):
        if int.from_bytes(sock.recv(5, socket.MSG_PEEK)[3:]) > 1000 and not met:
            met.append(True)
            act(sock)
            raise ConnectionAbortedError
        return context.wrap_socket(sock, server_side=True)

    met = []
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
    monkeypatch.setattr(tls, "_PATIENCE_SECONDS", 60)


def check_at(server, settings, host="a.lab.test", **job):
    return probe(f"https://{host}:{server.port}/", settings=settings, **{"era": "modern"} | job).check


UNTRUSTED = "certificate_untrusted"
CASES = {
    "P-256": (chain, "", 1),
    "P-384": (lambda: chain(middle={"key": "p384"}, key="p384"), "", 1),
    "RSA": (lambda: chain(key="rsa2048"), "", 1),
    "TLS 1.2": (older, "", 1),
    "a second hello": (lambda: only_curve("secp384r1"), "", 1),
    "many names": (lambda: chain(hosts=[*HOSTS, *(f"name-{n}.example" for n in range(1500))]), "", 1),
    "more than is needed": (past_its_root, "", 1),
    # What only OpenSSL accepts.
    "CBC": (lambda: older("ECDHE-ECDSA-AES128-SHA256"), "", 2),
    "P-521": (lambda: only_curve("secp521r1"), "", 2),
    "a common name": (lambda: chain(without=[x509.SubjectAlternativeName]), "", 2),
    "a CA's own certificate": (lambda: presenting(OWN), "", 2),
    "an issuer in UTF-16": (lambda: chain(middle={"name": WIDE_NAME}), "", 2),
    "renegotiation": (lambda: OldTls(issue(ROOT, HOSTS), renegotiates_before=b"HTTP"), "", 2),
    "renegotiation at once": (lambda: OldTls(issue(ROOT, HOSTS), renegotiates_before=FINISHED), "", 2),
    "no long hello": (lambda: meeting_long_hellos(lambda _: None), "", 2),
    # What both refuse.
    "expired": (lambda: chain(days=(-9, -2)), "certificate_expired", 2),
    "expired issuer": (lambda: chain(middle={"days": (-9, -2)}), "certificate_expired", 2),
    "early": (lambda: chain(days=(2, 9)), "certificate_not_yet_valid", 2),
    "other name": (lambda: chain(hosts=["b.lab.test"]), "certificate_wrong_name", 2),
    "other root": (lambda: chain(issue()), UNTRUSTED, 2),
    "no issuer": (lambda: presenting(issue(issue(ROOT), HOSTS)), UNTRUSTED, 2),
    "no common suite": (lambda: older("AES128-SHA"), "tls_error", 2),
    "client certificate": (lambda: wanting_a_certificate(older()), "tls_error", 2),
    "client certificate, TLS 1.3": (lambda: wanting_a_certificate(chain()), "tls_error", 3),
    # What rtls by itself would never return from.
    "a huge message": (lambda: OldTls(issue(ROOT, HOSTS), huge_before=HELLO), "tls_error", 2),
    # What rustls by itself would accept.
    "a key not for signing": (
        lambda: OldTls(issue(ROOT, HOSTS, extensions=[usage("key_agreement")])),
        "tls_error",
        2,
    ),
    "two paths": (cross_signed, UNTRUSTED, 2),
    "its root's name": (named_as_its_root, UNTRUSTED, 2),
    "another key id": (lambda: chain(extensions=[OTHER_KEY_ID]), UNTRUSTED, 2),
    "another key id of the root": (lambda: chain(middle={"extensions": [OTHER_KEY_ID]}), UNTRUSTED, 2),
    "leaf's usage": (lambda: chain(extensions=[usage("crl_sign")]), UNTRUSTED, 2),
    "issuer's usage": (lambda: chain(middle={"extensions": [usage("crl_sign")]}), UNTRUSTED, 2),
    "Netscape type": (lambda: chain(extensions=[CLIENTS_ONLY]), UNTRUSTED, 2),
    "unsafe renegotiation": (lambda: OldTls(issue(ROOT, HOSTS), safe=False), "tls_error", 2),
} | {
    f"root: {name}": (
        lambda root=root: chain(root),
        "certificate_expired" if name == "expired" else UNTRUSTED,
        2,
    )
    for name, root in ODD_ROOTS.items()
}


@pytest.mark.parametrize(("context", "reason", "connections"), CASES.values(), ids=CASES)
def test_the_record_is_the_one_that_openssl_gives(monkeypatch, trusting, context, reason, connections):
    with serving(modern(), context()) as server:
        check = check_at(server, trusting)
        assert (check.reason, server.connections) == (reason, connections)
        monkeypatch.setattr(dialer, "suits_rustls", lambda _: False)
        judged = check_at(server, trusting)
    assert msgspec.structs.asdict(check) | TIMES == msgspec.structs.asdict(judged) | TIMES
    assert bool(server.requests) == (not reason)


def test_a_root_that_is_first_met_late_costs_one_more_connection_once(monkeypatch, trusting, tmp_path):
    monkeypatch.setattr(roots, "LEARNING_HANDSHAKES", 2)
    early, late, direct, odd = issue(), issue(), issue(), ODD_ROOTS["for mail"]
    (tmp_path / "roots.pem").write_bytes(b"".join(root.pem for root in (ROOT, early, late, direct, odd)))
    settings = msgspec.structs.replace(trusting, ca_file=str(tmp_path / "roots.pem"))
    visits = [
        (chain(), "", 1),
        (chain(early), "", 1),
        (chain(), "", 1),
        (chain(early), "", 1),
        (chain(late, days=(-9, -2)), "certificate_expired", 2),
        (chain(late), "", 2),
        (chain(late), "", 1),
        (presenting(issue(direct, HOSTS)), "", 2),
        (presenting(issue(direct, HOSTS)), "", 1),
        (presenting(issue(ROOT, HOSTS), issue(odd)), "", 1),
        (chain(odd), UNTRUSTED, 2),
        (chain(issue()), UNTRUSTED, 2),
    ]
    for number, (context, reason, connections) in enumerate(visits):
        with serving(modern(), context) as server:
            assert (check_at(server, settings).reason, server.connections) == (reason, connections), number


def test_a_renegotiation_in_the_middle_of_a_reply_blames_no_server(trusting):
    parts = [head(200, JSON), b"null"]
    with serving(lambda _: parts, OldTls(issue(ROOT, HOSTS), renegotiates_before=b"null")) as server:
        check = check_at(server, trusting)
    assert (check.outcome, check.reason) == ("unmeasured", "probe_error")


@pytest.mark.parametrize(("before", "reason"), [(b"HTTP", "tls_error"), (b"null", "probe_error")])
def test_a_huge_message_after_the_handshake_ends_the_check(trusting, before, reason):
    parts = [head(200, JSON), b"null"]
    with serving(lambda _: parts, OldTls(issue(ROOT, HOSTS), huge_before=before)) as server:
        assert check_at(server, trusting).reason == reason


def test_a_wildcard_does_not_stand_for_an_underscore(trusting):
    with serving(modern(), chain()) as server:
        assert check_at(server, trusting, "a_b.lab.test").reason == "certificate_wrong_name"


@pytest.mark.parametrize("make", [chain, older])
def test_no_session_is_resumed_within_a_check_or_after_it(trusting, make):
    with serving(modern(), context := make()) as server:
        checks = [check_at(server, trusting, deep=True) for _ in range(2)]
    assert [(check.outcome, check.http2) for check in checks] == [("up", False)] * 2
    assert (server.connections >= 4, context.session_stats()["hits"]) == (True, 0)


def test_a_server_that_ignores_a_long_hello_is_up(monkeypatch, trusting):
    monkeypatch.setattr(tls, "_PATIENCE_SECONDS", 0.01)
    with serving(modern(), meeting_long_hellos(stay_silent)) as server:
        assert (check_at(server, trusting).outcome, server.connections) == ("up", 2)


def test_a_slow_handshake_goes_on_while_openssl_tries(monkeypatch, trusting):
    context, arrivals, second_came = chain(), iter(range(9)), threading.Event()

    def wrap_socket(sock, server_side):
        if next(arrivals):
            second_came.set()
            stay_silent(sock)
            raise ConnectionAbortedError
        second_came.wait()
        return context.wrap_socket(sock, server_side=True)

    monkeypatch.setattr(tls, "_PATIENCE_SECONDS", 0.05)
    with serving(modern(), SimpleNamespace(wrap_socket=wrap_socket)) as server:
        assert (check_at(server, trusting).outcome, server.connections) == ("up", 2)


def test_a_slow_server_is_not_blamed_for_closing_a_second_connection(monkeypatch, trusting):
    context, arrivals, second_left = chain(), iter(range(9)), threading.Event()

    def wrap_socket(sock, server_side):
        if next(arrivals):
            sock.shutdown(socket.SHUT_WR)
            stay_silent(sock)
            second_left.set()
            raise ConnectionAbortedError
        second_left.wait()
        time.sleep(0.1)  # for a check that gives up to do so
        return context.wrap_socket(sock, server_side=True)

    monkeypatch.setattr(tls, "_PATIENCE_SECONDS", 0.05)
    with serving(modern(), SimpleNamespace(wrap_socket=wrap_socket)) as server:
        assert (check_at(server, trusting).outcome, server.connections) == ("up", 2)


def test_a_reply_is_read_though_a_bad_record_comes_with_it(trusting):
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

    with serving(answer, SimpleNamespace(wrap_socket=wrap_socket)) as server:
        check = check_at(server, trusting, auth_kind="other")
    assert (check.outcome, check.statuses[0], server.methods.count("tools/list")) == ("gated", 401, 1)
