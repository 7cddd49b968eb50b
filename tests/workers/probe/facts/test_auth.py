import base64
import json

import pytest

from muster_core.records.reasons import FINDINGS
from muster_core.runtime.settings import Settings
from tests.workers.probe.logins import RESOURCE, SERVER, login, sound
from tests.workers.probe.probing import probe_server
from tests.workers.probe.wire import reply, serving

NAMED = f'Bearer error="x", resource_metadata="ORIGIN{RESOURCE}"'
OF_THE_CLIENTS = {"login_broken", "oauth_metadata_invalid", "oauth_unreachable", "oauth_challenge_ignored"}
"""These findings come from following the clients, which test_broken_logins.py tests."""
TERMS = {"x402Version": 2, "accepts": [{"amount": "10", "asset": "USDC", "network": "base"}]}


def gated(documents, challenge="Bearer", **options):
    seen, server = probe_server(login(documents, challenge), **options)
    assert (seen.check.outcome, seen.check.era) == ("gated", "unknown")
    return seen, [request.path for request in server.requests if request.verb == "GET"]


def signals(seen):
    check = seen.check
    return check.auth_kind, check.oauth_pkce, check.oauth_client_id_metadata, check.oauth_registration


def test_the_challenge_names_the_metadata():
    documents = {"/meta": sound()[RESOURCE], SERVER: sound()[SERVER]}
    seen, paths = gated(documents, 'Bearer error="x", resource_metadata="ORIGIN/meta"')
    assert (signals(seen), paths, seen.check.findings) == (("oauth", True, True, True), ["/meta", SERVER], [])


def test_the_well_known_paths_are_tried_in_order():
    last = "/t/.well-known/openid-configuration"
    documents = sound(servers=["ORIGIN/t"], issuer="ORIGIN/t", registration_endpoint=None)
    seen, paths = gated({RESOURCE: documents[RESOURCE], last: documents[SERVER]})
    assert paths == [f"{RESOURCE}/mcp", RESOURCE, f"{SERVER}/t", "/.well-known/openid-configuration/t", last]
    assert signals(seen) == ("oauth", True, True, False)


def test_an_older_server_is_its_own_issuer():
    assert signals(gated({SERVER: sound()[SERVER]})[0]) == ("oauth", True, True, True)


def test_another_issuers_document_is_not_believed():
    assert signals(gated(sound(issuer="ORIGIN/"))[0]) == ("oauth", None, None, None)


BREAKS = [
    ("challenge_missing", "challenge", sound(), None),
    ("oauth_metadata_missing", "resource metadata", {}, NAMED),
    ("oauth_metadata_missing", "resource metadata", {RESOURCE: []}, NAMED),
    ("oauth_metadata_missing", "resource metadata", sound(servers=[]), NAMED),
    ("oauth_metadata_missing", "server metadata", {RESOURCE: sound()[RESOURCE]}, NAMED),
    ("oauth_metadata_missing", "server metadata", sound(servers=["::"]), NAMED),
    ("oauth_metadata_missing", "server metadata", sound(issuer=None), NAMED),
    ("oauth_no_resource_metadata", "resource metadata", {SERVER: sound()[SERVER]}, "Bearer"),
    ("oauth_resource_mismatch", "resource", sound(resource="ORIGIN/m"), NAMED),
    ("oauth_resource_mismatch", "resource", sound(resource="https://other.test/mcp"), NAMED),
    ("oauth_resource_mismatch", "resource", sound(resource=None), NAMED),
    ("oauth_resource_mismatch", "resource", sound(resource=["ORIGIN/mcp"]), NAMED),
    ("oauth_issuer_mismatch", "server metadata", sound(issuer="ORIGIN/"), NAMED),
    ("oauth_endpoint_missing", "endpoints", sound(token_endpoint="/token"), NAMED),
    ("oauth_endpoint_missing", "endpoints", sound(authorization_endpoint=None), NAMED),
    ("oauth_insecure", "endpoints", sound(token_endpoint="http://login.test/token"), NAMED),
    ("oauth_no_pkce", "PKCE", sound(code_challenge_methods_supported=["plain"]), NAMED),
    ("oauth_no_pkce", "PKCE", sound(code_challenge_methods_supported=None), NAMED),
    (
        "oauth_no_registration",
        None,
        sound(registration_endpoint=None, client_id_metadata_document_supported=False),
        NAMED,
    ),
]


@pytest.mark.parametrize(("finding", "link", "documents", "challenge"), BREAKS)
def test_where_the_chain_breaks(finding, link, documents, challenge):
    seen, _ = gated(documents, challenge, interactive=True)
    broken = [
        link.name for link in seen.observation.auth_chain if link.holds is False and link.name != "clients"
    ]
    findings = [code for code in seen.check.findings if code not in OF_THE_CLIENTS]
    assert (findings, broken, seen.check.auth_kind) == ([finding], [link] * bool(link), "oauth")


def test_each_finding_has_a_case():
    of_auth = {code for code in FINDINGS if code.startswith(("oauth_", "challenge_"))}
    assert of_auth - OF_THE_CLIENTS == {finding for finding, *_ in BREAKS} | {"oauth_address_refused"}


@pytest.mark.parametrize(
    "documents",
    [
        sound(),
        sound(resource="ORIGIN"),
        sound(registration_endpoint=None),
        sound(client_id_metadata_document_supported=None),
        sound(token_endpoint="https://login.test/token"),
        sound(token_endpoint="http://localhost/token"),
        sound(
            grant_types_supported=["client_credentials"],
            authorization_endpoint=None,
            code_challenge_methods_supported=None,
        ),
    ],
)
def test_a_sound_chain_draws_nothing(documents):
    seen, paths = gated(documents, NAMED, interactive=True)
    assert (seen.check.findings, paths) == ([], [RESOURCE, SERVER])
    assert False not in [link.holds for link in seen.observation.auth_chain]


@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("path", [RESOURCE, SERVER])
def test_a_document_that_is_away_for_now_is_not_missing(path, status):
    seen, paths = gated(sound(registration_endpoint="ORIGIN/new") | {path: reply(status=status)}, NAMED)
    findings = [] if status == 429 else ["login_broken", "oauth_unreachable"]
    assert (seen.check.findings, seen.check.auth_kind) == (findings, "oauth")
    assert status != 429 or paths[-1] == path


def test_only_a_deep_check_tells_a_token_from_oauth():
    assert gated({})[0].check.auth_kind == "token"
    seen, paths = gated({}, deep=False)
    assert (seen.check.auth_kind, paths) == (None, [])


def test_basic_authentication_has_no_metadata():
    seen, paths = gated(sound(), 'Basic realm="x"')
    assert (seen.check.auth_kind, paths) == ("basic", [])


@pytest.mark.parametrize(
    ("body", "header", "kind", "holds"),
    [
        (b"", base64.b64encode(json.dumps(TERMS).encode()).decode(), "x402", True),
        (TERMS, None, "x402", True),
        (b"", "\xe9?", "x402", None),
        ({"price": 5}, None, "payment", False),
    ],
)
def test_payment_terms(body, header, kind, holds):
    refusal = reply(body, 402, {"PAYMENT-REQUIRED": header} if header else {})
    seen, _ = probe_server(lambda _: refusal, interactive=True)
    [link] = seen.observation.auth_chain
    assert (seen.check.auth_kind, link.holds) == (kind, holds)
    assert ("10 units of USDC on base" in link.text) == bool(holds)


def test_metadata_urls_pass_the_guard():
    with serving(lambda _: reply({}), host="127.0.0.2") as private:
        settings = Settings(allow_networks="127.0.0.1/32")
        named, _ = gated({}, f'Bearer resource_metadata="{private.url}"', settings=settings)
        issuer, _ = gated(sound(servers=[private.origin]), settings=settings)
    assert named.check.findings == issuer.check.findings == ["oauth_address_refused"]
    assert private.connections == 0
