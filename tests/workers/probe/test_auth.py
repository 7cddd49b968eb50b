import json

import pytest

from muster_core.settings import Settings
from tests.workers.probe.probing import probe_server
from tests.workers.probe.wire import reply, serving
from workers.probe import limits

SIGNALS = {"code_challenge_methods_supported": ["S256"], "registration_endpoint": "/register"}
RESOURCE = "/.well-known/oauth-protected-resource"
SERVER = "/.well-known/oauth-authorization-server"


def gated(documents, challenge="Bearer", **options):
    """ORIGIN stands for the server's own."""

    def answer(request):
        origin = f"http://{request.headers['Host']}"
        if request.verb == "POST":
            return reply(status=401, headers={"WWW-Authenticate": challenge.replace("ORIGIN", origin)})
        if request.path not in documents:
            return reply(status=404)
        return reply(json.dumps(documents[request.path]).replace("ORIGIN", origin).encode())

    seen, server = probe_server(answer, **options)
    assert (seen.check.outcome, seen.check.era) == ("gated", "unknown")
    return seen.check, [request.path for request in server.requests if request.verb == "GET"]


def signals(check):
    return check.auth_kind, check.oauth_pkce, check.oauth_client_id_metadata, check.oauth_registration


def test_the_challenge_names_the_metadata():
    documents = {"/meta": {"authorization_servers": ["ORIGIN"]}, SERVER: {"issuer": "ORIGIN"} | SIGNALS}
    check, paths = gated(documents, 'Bearer error="x", resource_metadata="ORIGIN/meta"')
    assert (signals(check), paths, check.findings) == (("oauth", True, False, True), ["/meta", SERVER], [])


def test_the_well_known_paths_are_tried_in_order():
    last = "/t/.well-known/openid-configuration"
    check, paths = gated(
        {
            RESOURCE: {"authorization_servers": ["ORIGIN/t"]},
            last: {"issuer": "ORIGIN/t", "client_id_metadata_document_supported": True},
        }
    )
    assert paths == [f"{RESOURCE}/mcp", RESOURCE, f"{SERVER}/t", "/.well-known/openid-configuration/t", last]
    assert signals(check) == ("oauth", False, True, False)


def test_an_older_server_is_its_own_issuer():
    assert signals(gated({SERVER: {"issuer": "ORIGIN"} | SIGNALS})[0]) == ("oauth", True, False, True)


def test_another_issuers_document_is_not_believed():
    check, _ = gated(
        {RESOURCE: {"authorization_servers": ["ORIGIN"]}, SERVER: {"issuer": "ORIGIN/"} | SIGNALS}
    )
    assert (signals(check), check.findings) == (("oauth", None, None, None), ["oauth_issuer_mismatch"])


@pytest.mark.parametrize(
    "document", [[], {"authorization_servers": ["::"]}, {"padding": "x" * limits.DOCUMENT_BYTES}]
)
def test_announced_metadata_that_is_useless(document):
    check, _ = gated({"/meta": document}, "Bearer resource_metadata=ORIGIN/meta")
    assert (signals(check), check.findings) == (("oauth", None, None, None), ["oauth_metadata_missing"])


def test_only_a_deep_check_tells_a_token_from_oauth():
    assert gated({})[0].auth_kind == "token"
    check, paths = gated({}, deep=False)
    assert (check.auth_kind, paths) == (None, [])


def test_metadata_urls_pass_the_guard():
    with serving(lambda _: reply({}), host="127.0.0.2") as private:
        settings = Settings(allow_networks="127.0.0.1/32")
        named, _ = gated({}, f'Bearer resource_metadata="{private.url}"', settings=settings)
        issuer, _ = gated({RESOURCE: {"authorization_servers": [private.origin]}}, settings=settings)
    assert (named.findings, issuer.findings, private.connections) == (["oauth_address_refused"],) * 2 + (0,)
