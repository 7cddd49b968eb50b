import json
import ssl
from urllib.parse import quote

import pytest
import trustme

from muster.lab.resolver import resolver
from muster_core.catalog.masking import Redactor
from muster_core.records.jobs import Job
from tests.workers.probe.logins import login, sound
from tests.workers.probe.net.test_network import name_server, tls, using
from tests.workers.probe.probing import check_of, probe, probe_all
from tests.workers.probe.servers import modern
from tests.workers.probe.wire import HTML, reply, serving
from workers.probe import EXCERPT_BYTES, Failure, OwnerHeaders, Step
from workers.probe.facts.excerpt import LENGTH, excerpt_of

SECRET = "open/sesame"


@pytest.mark.parametrize(
    ("protocols", "newest", "http2", "version"),
    [
        (["h2", "http/1.1"], ssl.TLSVersion.TLSv1_3, True, "TLSv1.3"),
        (["http/1.1"], ssl.TLSVersion.TLSv1_2, False, "TLSv1.2"),
    ],
)
def test_what_tls_shows(tmp_path, protocols, newest, http2, version):
    authority = trustme.CA(organization_name="Sound\x1b CA")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = tls(authority)
    context.set_alpn_protocols(protocols)
    context.maximum_version = newest
    with resolver() as dns, serving(modern(), context) as server:
        url, settings = f"https://a.test:{server.port}/mcp", using(dns, ca_file=str(tmp_path / "ca.pem"))
        routine = probe(url, settings=settings, era="modern").check
        assert (routine.http2, server.connections) == (None, 1)
        deep = probe(url, settings=settings, deep=True).check
    assert (deep.outcome, deep.http2) == ("up", http2)
    assert (routine.tls_version, routine.certificate_issuer) == (version, "Sound\\x1b CA")


@pytest.mark.parametrize(
    ("addresses", "chain", "ipv6", "cname"),
    [
        (["127.0.0.1"], [], False, None),
        (["127.0.0.1", "::1"], ["Edge.test", "host.platform.test"], True, "host.platform.test"),
    ],
)
def test_what_dns_shows(addresses, chain, ipv6, cname):
    with name_server(addresses=addresses, chain=chain) as dns, serving(modern()) as server:
        check = probe(f"http://a.test:{server.port}/mcp", settings=using(dns)).check
    assert (check.outcome, check.ipv6, check.cname) == ("up", ipv6, cname)


def test_what_was_not_learned_is_null():
    check = check_of(modern())
    learned = (check.ipv6, check.cname, check.tls_version, check.http2, check.server_header)
    assert {*learned, check.reply_excerpt, check.oauth_issuer_host} == {None}


def test_a_login_keeps_its_issuers_host_and_no_excerpt():
    check = check_of(login(sound(servers=["http://127.0.0.2:1/tenant"])))
    assert (check.outcome, check.oauth_issuer_host, check.reply_excerpt) == ("gated", "127.0.0.2", None)


def test_a_failure_keeps_the_server_header_and_the_words_of_its_page_without_our_secrets():
    def echo(request):
        said = f"{request.path} {request.headers['X-Pass']}"
        page = f"<title>Stopped</title><style>p {{}}</style>\n<p>No {said}</p>"
        return reply(page.encode(), 503, HTML | {"Server": f"edge {said}"})

    with serving(echo) as server:
        job = Job(url=server.url, secret_url=f"{server.url}?sig=abracadabra")
        check = probe_all([job], owner=OwnerHeaders([f"X-Pass: {SECRET}"]))[0].check
    assert check.server_header == "edge /mcp?sig=masked masked"
    assert check.reply_excerpt == "Stopped No /mcp?sig=masked masked"


def test_an_error_s_message_is_kept_without_the_server_s_own_credentials():
    error = {"code": -32603, "message": "No pg://me:hunter@db/x with password=hunter"}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "error": error}).encode()
    check = check_of(lambda request: reply(body, 500, {"Content-Type": "application/json"}))
    assert check.detail.endswith("error -32603: No pg://masked/x with password=masked")


def kept(text, failure=None):
    step = Step("initialize", excerpt=text.encode()[:EXCERPT_BYTES], failure=failure)
    return excerpt_of(step, Redactor(f"https://a.test/?token={SECRET}"))


@pytest.mark.parametrize(
    ("text", "excerpt"),
    [
        ("error code: 1000", "error code: 1000"),
        ('{"message":"Missing Authentication Token"}', '{"message":"Missing Authentication Token"}'),
        (
            "Version 2026-07-28 at 10:20:30 needs a bearer token",
            "Version 2026-07-28 at 10:20:30 needs a bearer token",
        ),
        ("no " + quote(quote(SECRET, safe="")), "no masked"),
        ("no open\\/sesame, open\\u002fsesame or open&#x2F;sesame", "no masked, masked or masked"),
        ("<b>no</b>" + " " * (EXCERPT_BYTES - 17) + SECRET, "no"),
        (
            json.dumps({"password": "swordfish", "db": "pg://me:pw@db.local"}),
            '{"password": "masked", "db": "pg://masked"}',
        ),
        (
            "Authorization: Bearer abc from 10.1.2.3 or 2001:db8::7",
            "Authorization: Bearer masked from masked or masked",
        ),
        ("Mail me@example.org about 8c1f2e3d4a5b6c7d-AMS", "Mail masked about masked"),
        ("No pg://me:hunter!@db/x nor Uid=sa;Pwd=hunter;", "No pg://masked/x nor Uid=sa;Pwd=masked;"),
        ("'password' => 'two words', sig=abc", "'password' => 'masked', sig=masked"),
        ("<script>const key = 'x'", None),
        ("\x1b[2J\x00", "\\x1b[2J\\x00"),
        ("word " * 2000, ("word " * 2000)[:LENGTH]),
    ],
)
def test_an_excerpt_keeps_the_words_and_drops_what_may_be_secret(text, excerpt):
    assert kept(text) == excerpt


def test_a_reply_that_breaks_off_in_a_secret_keeps_none_of_it():
    assert kept(f"no {SECRET[:-1]}", Failure("connection_reset")) == "no"
