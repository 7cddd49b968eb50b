"""A server of the Python SDK, behind an authorization server on Authlib."""

import json
from urllib.request import ProxyHandler, build_opener

import pytest

from muster.check.login import browser
from tests.muster.check.authorizing import DOCUMENT, SECRET, authorizing
from tests.muster.check.running import run
from tests.workers.probe.mcp.test_official_sdks import PINS, listening, python_of

pytestmark = pytest.mark.service

OPEN_BROWSER = browser.open_browser


@pytest.fixture(scope="module")
def servers():
    with (
        authorizing() as issuer,
        listening([python_of("mcp-2"), PINS / "workshop.py"], [issuer.issuer]) as at,
    ):
        yield issuer, f"{at}/mcp"


@pytest.fixture
def sign_in(servers, monkeypatch):
    issuer, url = servers
    monkeypatch.setattr(browser, "open_browser", lambda url: build_opener(ProxyHandler({})).open(url).close())
    monkeypatch.setattr(browser, "WAIT_SECONDS", 20)
    monkeypatch.setenv("MCP_CLIENT_SECRET", SECRET)

    def sign_in(*options, **changes):
        for name, value in changes.items():
            monkeypatch.setattr(issuer, name, value)
        done = run(url, "--login", "--json", "--verbose", *options)
        assert not any(secret in done.output for secret in (SECRET, *issuer.tokens))
        return json.loads(done.stdout)

    return sign_in


def test_a_login_through_a_browser_program_leads_down_to_a_call(sign_in, monkeypatch):
    monkeypatch.setattr(browser, "open_browser", OPEN_BROWSER)
    monkeypatch.setenv("BROWSER", "curl -sL --noproxy 127.0.0.1 %s")
    found = sign_in("--call", "count", "--arguments", '{"to": 3}', "--exercise")
    assert [(link["name"], link["holds"]) for link in found["login"]] == [
        (name, True) for name in ("discovery", "client", "authorization", "token", "access")
    ]
    assert (found["outcome"], found["auth_kind"], found["exit_code"]) == ("up", "oauth", 0)
    assert (found["call"]["value"]["structuredContent"], len(found["call"]["progress"])) == ({"result": 3}, 3)
    assert [trial["result"] for trial in found["exercise"]] == ["pass", "pass", "pass", "skipped"]


@pytest.mark.parametrize(
    ("options", "metadata", "client"),
    [
        (["--client-id", "mine", "--client-metadata-url", DOCUMENT], {}, "mine"),
        (["--client-metadata-url", DOCUMENT], {}, DOCUMENT),
        (["--client-metadata-url", DOCUMENT], {"client_id_metadata_document_supported": None}, "dynamic-"),
    ],
)
def test_the_identity_is_chosen_in_the_specifications_order(sign_in, servers, options, metadata, client):
    assert sign_in(*options, metadata=metadata)["exit_code"] == 0
    assert servers[0].used[-1].startswith(client)


@pytest.mark.parametrize(
    ("changes", "link", "words"),
    [
        ({"metadata": {"code_challenge_methods_supported": None}}, "discovery", "PKCE"),
        ({"metadata": {"registration_endpoint": None}}, "client", "--client-id"),
        ({"agrees": False}, "authorization", "access_denied"),
        ({"redirect": lambda url: url.replace("state=", "state=x")}, "authorization", "state"),
        ({"redirect": lambda url: url + "/other"}, "authorization", "not the issuer"),
        ({"redirect": lambda url: url.partition("&iss=")[0]}, "authorization", "lacks the iss"),
        ({"redirect": lambda url: url.replace("code=", "code=x")}, "token", "invalid_grant"),
        ({"audience": "https://other.test/mcp"}, "access", "audience"),
    ],
)
def test_it_says_where_the_flow_breaks(sign_in, changes, link, words):
    found = sign_in(**changes)
    *before, last = found["login"]
    assert (last["name"], last["holds"], found["exit_code"]) == (link, False, 1)
    assert words in last["text"] and all(each["holds"] for each in before)


@pytest.mark.parametrize(
    ("query", "options", "exit_code"),
    [
        ("", ["-H", "Authorization: Bearer expired", "--strict"], 1),
        ("", ["-H", "Authorization: Bearer expired"], 1),
        ("", ["-H", "Authorization: Bearer ", "--strict"], 2),
        ("?api_key=revoked", [], 1),
        ("?api_key=", ["--strict"], 1),
        ("", ["--call", "count"], 1),
        ("", [], 0),
    ],
)
def test_refused_or_empty_credentials_fail(servers, query, options, exit_code):
    assert run(servers[1] + query, *options).exit_code == exit_code
