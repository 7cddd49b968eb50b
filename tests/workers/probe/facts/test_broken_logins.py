"""A broken login is explained, and is told apart from a login whose state is not known."""

import socket

import pytest

from dispatcher.planning.hints import Hint, due_daily
from muster.check.text import describe
from muster.lab.resolver import resolver
from muster_core.records.reasons import FINDINGS
from muster_core.runtime.settings import Settings
from tests.workers.probe.logins import RESOURCE, SERVER, login, sound
from tests.workers.probe.probing import LOOPBACK, probe_server
from tests.workers.probe.wire import HTML, reply, serving
from workers.explain.explaining import explain
from workers.probe import CLIENTS, OwnerHeaders
from workers.probe.steps import limits

NAMED = f'Bearer resource_metadata="ORIGIN{RESOURCE}"'
ALL, TYPESCRIPT = sorted(CLIENTS), ["typescript-1", "typescript-2"]
NOON = 1_800_000_000


def behind(issuer, **options):
    documents = {RESOURCE: sound(servers=[issuer])[RESOURCE]}
    return probe_server(login(documents, NAMED), interactive=True, **options)[0]


def assert_not_known(seen):
    check = seen.check
    assert (check.outcome, check.auth_kind, check.findings) == ("gated", "oauth", [])
    assert (check.reviewed, check.login_failing_clients) == (False, [])


@pytest.mark.parametrize(
    "answer",
    [
        reply(status=429),
        reply(b"<title>Just a moment...</title>", 403, HTML | {"cf-mitigated": "challenge"}),
        reply(b"<p>Checking your browser</p>", 503, HTML),
        reply(b'<script id="anubis_challenge"></script>', 200, HTML),
        reply(b"<h1>403 Forbidden</h1>", 403, HTML),
        reply({"x": "x" * limits.DOCUMENT_BYTES}),
    ],
    ids=["429", "challenge", "challenge in a 503", "challenge in a 200", "403", "too long"],
)
def test_an_authorization_server_that_keeps_us_out_is_not_blamed(answer):
    with serving(lambda _: answer) as issuer:
        assert_not_known(behind(issuer.origin))
    assert b" 429 " not in answer or len(issuer.requests) == 1


def test_our_resolver_s_failure_is_not_blamed_but_a_name_that_does_not_exist_is():
    def behind_resolver(dns):
        return behind("https://login.test", settings=Settings(dns_servers=dns), timeout=2)

    with socket.socket(type=socket.SOCK_DGRAM) as silent:
        silent.bind(("127.0.0.1", 0))
        assert_not_known(behind_resolver(f"127.0.0.1:{silent.getsockname()[1]}"))
    with resolver(lambda _: None) as dns:
        assert behind_resolver(dns).check.login_failing_clients == ALL


@pytest.mark.parametrize("challenge", [None, "Bearer", 'ApiKey realm="x"'])
@pytest.mark.parametrize("page", [reply(status=404), reply(status=401), reply(status=502), {"status": "ok"}])
def test_a_server_that_never_claimed_oauth_has_no_broken_login(challenge, page):
    check = probe_server(login({RESOURCE: page, SERVER: page}, challenge))[0].check
    assert (check.outcome, check.login_failing_clients) == ("gated", [])
    assert set(check.findings) <= {"challenge_missing"}


@pytest.mark.parametrize(
    ("page", "again"), [(reply(status=502), True), (sound()[SERVER], False), ({}, False)]
)
def test_only_an_outage_makes_the_next_check_read_the_metadata_again(page, again):
    hint = Hint()
    hint.learn(probe_server(login(sound() | {SERVER: page}, NAMED))[0].seen, NOON, deep=True)
    assert due_daily("url", hint.deep_at, NOON) == again


@pytest.mark.parametrize(
    ("documents", "challenge", "failing", "finding", "why"),
    [
        (sound() | {SERVER: reply(status=502)}, NAMED, ALL, "oauth_unreachable", "gave HTTP 502"),
        (
            sound(response_types_supported=None),
            NAMED,
            TYPESCRIPT,
            "oauth_metadata_invalid",
            "response_types_supported is missing",
        ),
        (
            sound(),
            'Bearer resource_metadata="/meta"',
            ALL[:2],
            "oauth_challenge_ignored",
            "not an absolute URL",
        ),
    ],
)
def test_the_report_names_each_client_with_its_reason_and_gives_the_fix(
    documents, challenge, failing, finding, why
):
    seen, server = probe_server(login(documents, challenge), interactive=True)
    said = explain(seen, server.url, OwnerHeaders({}), LOOPBACK)
    assert seen.check.login_failing_clients == failing
    assert {"login_broken", finding} <= set(seen.check.review_findings) <= set(seen.check.findings)
    assert [
        client.name for client in said.clients if client.connects is False and why in client.why
    ] == failing
    assert FINDINGS[finding].fix in said.diagnosis.fix
    text = describe(seen.check, said, verbose=False)
    assert "Official clients" in text and ("Nobody can log in" in text) == (failing == ALL)


def test_a_client_that_guesses_is_reported_with_the_fault_that_made_it_guess():
    with serving(login(sound())) as issuer:
        resource = {"resource": "ORIGIN/mcp", "authorization_servers": [issuer.origin], "jwks_uri": None}
        seen, server = probe_server(login({RESOURCE: resource}, NAMED), interactive=True)
    clients = explain(seen, server.url, OwnerHeaders({}), LOOPBACK).clients
    assert [client.name for client in clients if "jwks_uri is null" in client.why] == TYPESCRIPT
    assert "oauth_metadata_missing" not in seen.check.findings


@pytest.mark.parametrize(
    ("page", "reviewed", "failing", "again"),
    [
        (sound()[SERVER], True, [], False),
        (sound(response_types_supported=None)[SERVER], True, TYPESCRIPT, False),
        (reply(status=502), False, ALL, True),
    ],
    ids=["sound", "faulty", "an outage waits for a second look"],
)
def test_a_routine_check_reviews_only_a_watched_login(page, reviewed, failing, again):
    answer, job = login(sound() | {SERVER: page}, NAMED), {"deep": False, "auth_kind": "oauth"}
    assert "GET" not in probe_server(answer, **job)[1].methods
    seen = probe_server(answer, watches_login=True, **job)[0]
    assert (seen.check.reviewed, seen.check.login_failing_clients) == (reviewed, failing)
    assert seen.seen.deep_postponed == again


@pytest.mark.parametrize(("public", "failing"), [(True, ALL), (False, [])])
def test_localhost_is_a_broken_login_only_for_a_public_server(monkeypatch, public, failing):
    monkeypatch.setattr("workers.probe.prober.is_allowed", lambda *_: public)
    with serving(login(sound())) as issuer:
        check = behind(f"http://localhost:{issuer.port}", settings=Settings()).check
    assert (check.login_failing_clients, issuer.connections) == (failing, 0)
    assert "oauth_address_refused" in check.findings


@pytest.mark.parametrize(
    ("status", "failing"), [(502, ALL), (405, []), (404, []), (500, []), (403, []), (429, [])]
)
def test_another_host_that_registers_clients_only_has_to_be_running(status, failing):
    with serving(lambda _: reply(status=status)) as other:
        documents = sound(registration_endpoint=other.url, client_id_metadata_document_supported=None)
        check = probe_server(login(documents, NAMED))[0].check
    assert (check.reviewed, check.login_failing_clients, other.methods) == (True, failing, ["GET"])
