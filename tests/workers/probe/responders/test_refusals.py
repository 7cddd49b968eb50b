"""Refusals that no vendor signs."""

import pytest

from tests.workers.probe.probing import check_of, probe_server
from tests.workers.probe.responders.pages import page, redirect
from tests.workers.probe.servers import LANDING_PAGE, error, handshake, http_sse
from tests.workers.probe.wire import reply

STOCK_403 = page(403, "<html><title>403 Forbidden</title><center>nginx</center></html>")
ERAS = pytest.mark.parametrize("era", ["unknown", "modern", "handshake", "sse"])


def seen(answer, **options):
    check = check_of(answer if callable(answer) else lambda _: answer, **options)
    return check.outcome, check.reason


@ERAS
@pytest.mark.parametrize(
    "answer",
    [
        STOCK_403,
        page(403),
        page(403, "Forbidden"),
        page(403, '{"message":"Forbidden"}', X_Amzn_ErrorType="ForbiddenException"),
        page(403, '{"message":"Missing Authentication Token"}'),
        page(
            403, "<h2>You do not have permission to view this page using the credentials that you supplied."
        ),
        page(
            403, "<title>Error 403 (Forbidden)!!1</title><p>Your client does not have permission to get URL"
        ),
        page(403, "CSRF token missing"),
        page(403, "This service is disabled in your country."),
        error(-32000, 403, "Your IP is not on the list"),
        page(402),
        page(402, '{"error":"Payment Required"}'),
        page(451),
    ],
)
def test_a_refusal_from_nobody_in_particular_is_unmeasured(answer, era):
    assert seen(answer, era=era) == ("unmeasured", "unexplained_refusal")


@pytest.mark.parametrize("text", ["<h1>This Account has been suspended.</h1>", "This project is paused"])
@pytest.mark.parametrize("status", [402, 403])
def test_any_host_may_say_that_a_deployment_is_stopped(text, status):
    assert seen(page(status, text)) == ("down", "deployment_gone")


@ERAS
@pytest.mark.parametrize("folder", [STOCK_403, page(403, "<h3>Directory listing denied</h3>")])
def test_a_web_server_that_will_not_list_a_folder_is_down(folder, era):
    assert seen(lambda asked: folder if asked.verb == "GET" else page(405), era=era) == ("down", "wrong_path")


@ERAS
@pytest.mark.parametrize(
    "answer",
    [
        page(403, 'Forbidden: invalid Host header "mcp.example.org"'),
        page(403, "Forbidden: Host not allowed"),
        page(403, "Access is only allowed at localhost:8931"),
        page(403, 'Blocked request. This host ("mcp.example.org") is not allowed.'),
        page(
            403, "<title>Action Controller: Exception caught</title><h1>Blocked hosts: mcp.example.org</h1>"
        ),
        page(403, '{"error":"host_not_allowed"}'),
        page(403, '{"error":"Request refused by DNS rebinding protection"}'),
        page(403, "Host 'mcp.example.org' is not in the allowlist"),
        page(403, "Only requests from localhost are served"),
        page(401, "Unauthorized host"),
        page(400, "Untrusted host: mcp.example.org"),
        page(400, "<h2>Bad Request - Invalid Hostname</h2>"),
        page(400, "Invalid HTTP_HOST header: 'mcp.example.org'."),
        page(500, "Error: Invalid Host header"),
        page(200, "Invalid Host header"),
        error(-32000, 403, "Host header validation failed"),
        error(-32000, 200, "Invalid Host: mcp.example.org"),
    ],
)
def test_a_rejected_host_is_down_however_it_is_worded(answer, era):
    assert seen(answer, era=era) == ("down", "host_rejected")


@pytest.mark.parametrize(
    ("answer", "reason", "finding"),
    [
        (error(-32001, 200, "API key is missing"), "login_required", "login_without_401"),
        (
            error(-32600, 400, "Missing or invalid Authorization header"),
            "login_required",
            "login_without_401",
        ),
        (page(200, '{"error":"Invalid API key"}'), "login_required", "login_without_401"),
        (page(200, '{"success":false,"message":"Please log in"}'), "login_required", "login_without_401"),
        (page(200, "Unauthorized"), "login_required", "login_without_401"),
        (page(400, "Provide your token as ?token="), "login_required", "login_without_401"),
        (page(403, '{"detail":"Not authenticated"}'), "forbidden", "login_without_401"),
        (page(403, '<form><input type="password"></form>'), "forbidden", "login_without_401"),
        (page(403, WWW_Authenticate='Bearer error="insufficient_scope"'), "forbidden", None),
        (redirect("https://id.example/x", WWW_Authenticate="Bearer"), "login_required", "login_by_redirect"),
        (redirect("https://id.example/x?response_type=code"), "login_required", "login_by_redirect"),
        (redirect("https://sso.example.org/"), "login_required", "login_by_redirect"),
        (redirect("/users/sign_in?next=%2Fmcp"), "login_required", "login_by_redirect"),
    ],
)
def test_a_login_that_is_asked_for_in_an_unusual_way_is_gated(answer, reason, finding):
    check = check_of(lambda asked: answer if asked.path == "/mcp" else page(404))
    assert (check.outcome, check.reason) == ("gated", reason)
    assert check.findings == ([finding] if finding else [])


@pytest.mark.parametrize(
    "body",
    [
        '{"status": "error", "msg": "Unknown access token"}',
        '{"status": "fail", "message": "API key not recognized"}',
        '{"ok": false, "error": "token_revoked"}',
        '{"ok": false, "error": "not_authed"}',
        '{"success": false, "reason": "The API key has been disabled"}',
        '{"success": 0, "message": "Token is empty"}',
        '{"errcode": 40001, "errmsg": "access_token missing"}',
        '{"code": 1002, "msg": "apikey does not exist", "data": null}',
        '{"code": -1, "msg": "token无效"}',
        '{"errorMessage": "Unrecognized credentials"}',
        '{"error": true, "code": "InvalidToken"}',
        '{"status": "error", "message": "Unknown token"}',
        '{"msg": "Missing Authorization Header"}',
        '{"success": false, "errors": [{"code": 10000, "message": "Authentication error"}]}',
        '{"error": {"type": "authentication_error"}}',
        '{"errors": ["Invalid API key"]}',
    ],
)
def test_a_product_s_own_json_about_credentials_is_gated(body):
    check = check_of(lambda asked: page(200, body) if asked.path == "/mcp" else page(404))
    assert (check.outcome, check.findings) == ("gated", ["login_without_401"])


@pytest.mark.parametrize(
    "body",
    [
        '{"status": "error", "msg": "Unknown method"}',
        '{"status": "error", "msg": "Unknown key jsonrpc"}',
        '{"status": "error", "msg": "Unknown token at position 4"}',
        '{"status": "error", "msg": "The upstream rejected our API key"}',
        '{"status": "ok", "authentication": "disabled"}',
        '{"code": 0, "msg": "ok", "hint": "An API key is required for writes"}',
        '{"code": 200, "error": "", "auth": "API key required"}',
        '{"error": {}, "errors": [], "auth": "API key required"}',
        '{"errcode": 0, "errmsg": "ok", "note": "No API key is needed"}',
    ],
)
def test_other_json_is_not_taken_for_a_login(body):
    assert seen(page(200, body)) == ("down", "not_mcp")


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (error(-32700, 400, "Parse error: invalid token at 1"), "rpc_error"),
        (error(-32603, 200, "The OPENAI_API_KEY environment variable is required"), "rpc_error"),
        (error(-32603, 500, "Invalid API key"), "server_error"),
        (page(200, '{"name":"weather","auth":"An API key is required"}'), "not_mcp"),
        (
            page(200, "<h1>Docs</h1><p>An API key is required. Invalid Host header? Set allowed_hosts."),
            "not_mcp",
        ),
        (page(502, "dial tcp: unknown host"), "server_error"),
        (redirect("https://www.example.org/"), "redirect"),
        (redirect("https://auth.example.org/mcp"), "redirect"),
        (redirect("https://example.org/authors"), "redirect"),
    ],
)
def test_what_only_sounds_like_a_login_or_a_rejected_host(answer, reason):
    assert seen(answer) == ("down", reason)


@pytest.mark.parametrize("opening", [STOCK_403, error(-32000, 400, "Unauthorized")])
def test_an_unclear_refusal_of_the_opening_request_alone_does_not_hide_a_working_server(opening):
    assert seen(handshake(opening=opening)) == ("up", "")


@pytest.mark.parametrize("refusal", [STOCK_403, error(-32000, 403)])
def test_an_unclear_refusal_costs_two_requests(refusal):
    assert probe_server(lambda _: refusal, deep=False)[1].methods == ["tools/list", "initialize"]


@pytest.mark.parametrize(
    ("refusal", "reason"),
    [
        (STOCK_403, "forbidden"),
        (page(402), "payment_unexplained"),
        (error(1, 200, "No API key"), "login_required"),
    ],
)
def test_a_server_that_let_us_begin_lives(refusal, reason):
    assert seen(handshake(tools=refusal)) == ("gated", reason)


def test_a_stream_may_be_behind_a_login_or_a_wall_of_its_own():
    for refusal, expected in [
        (page(403, "A bearer token is required"), ("gated", "forbidden")),
        (page(200, '<script id="anubis_challenge">'), ("unmeasured", "edge_blocked")),
        (LANDING_PAGE, ("down", "not_mcp")),
    ]:
        assert seen(lambda asked, get=refusal: get if asked.verb == "GET" else reply(status=405)) == expected
    assert seen(http_sse())[0] == "up"
