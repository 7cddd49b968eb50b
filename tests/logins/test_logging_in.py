import msgspec
import pytest
from msgspec.structs import replace

from muster_core.catalog.access import Login, OAuthClient
from tests.workers.probe.probing import probe

KEY = {"X-Key": "first-key-0001"}


def result(check):
    return check.outcome, check.reason


def oauth(own, **changes):
    client = OAuthClient(id="monitor", secret=own.secret, token_url=f"{own.url}/token", scope="read")
    return Login(oauth=replace(client, **changes))


def test_a_header_opens_the_server_until_it_is_revoked(own):
    url, login = f"{own.mcp}/mcp", Login(headers=KEY)
    inside = probe(url, login=login, deep=True).check
    assert (inside.outcome, inside.tool_count, inside.auth_kind, own.calls) == ("up", 2, None, [])
    own.keys.clear()
    refused = probe(url, login=login)
    assert result(refused.check) == ("degraded", "credentials_refused")
    assert "masked" in refused.check.reply_excerpt and b"first-key" not in msgspec.json.encode(refused)
    assert result(probe(url).check) == ("gated", "login_required")


@pytest.mark.parametrize(("path", "era"), [("/mcp", "modern"), ("/mcp", "handshake"), ("/sse", "sse")])
def test_a_health_check_calls_its_one_tool_and_sees_the_backend(own, path, era):
    login = Login(headers=KEY, tool="ping_backend", arguments={"table": "users"})
    check = probe(own.mcp + path, login=login, era=era).check
    assert (check.outcome, check.era) == ("up", era)
    own.backend = 503
    assert result(probe(own.mcp + path, login=login, era=era).check) == ("degraded", "health_call_failed")
    missing = probe(own.mcp + path, login=replace(login, tool="drop"), era=era).check
    assert missing.reason == "health_call_failed" and "tools/call" not in missing.steps
    assert own.calls == ["users", "users"]


@pytest.mark.parametrize("method", ["client_secret_basic", "client_secret_post"])
def test_a_token_is_used_until_it_ends_or_is_withdrawn(own, method):
    own.method, url, login = method, f"{own.mcp}/mcp", oauth(own)
    token = probe(url, login=login).seen.token
    assert (probe(url, login=login, token=token).check.outcome, own.issued) == ("up", 1)
    assert (probe(url, login=login, token=replace(token, ends_at=1)).check.outcome, own.issued) == ("up", 2)
    own.tokens.clear()
    assert (probe(url, login=login, token=token).check.outcome, own.issued) == ("up", 3)


def test_whose_fault_a_missing_token_is(own):
    url = f"{own.mcp}/mcp"
    token = probe(url, login=oauth(own)).seen.token
    wrong = probe(url, login=oauth(own, secret="mistyped"), token=token).check
    assert (wrong.reason, wrong.detail) == ("credentials_refused", "token URL: HTTP 401, invalid_client")
    assert result(probe(url, login=oauth(own, token_url=f"{own.url}/nothing")).check) == (
        "degraded",
        "no_token",
    )
