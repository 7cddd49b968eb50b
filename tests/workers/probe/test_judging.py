import pytest

from tests.workers.probe.probing import check_of, probe_server
from tests.workers.probe.servers import (
    LANDING_PAGE,
    error,
    handshake,
)
from tests.workers.probe.wire import CLOSE, HOLD, HTML, head, reply


@pytest.mark.parametrize(
    ("answer", "outcome", "reason"),
    [
        (reply(b"Invalid Host header", 421, HTML), "down", "host_rejected"),
        (error(-32000, 403, "Invalid Host: mcp.example.org"), "down", "host_rejected"),
        (reply(status=404), "down", "wrong_path"),
        (reply({"error": {"code": 404, "message": "No such API"}}, 404), "down", "wrong_path"),
        (reply(status=415), "down", "http_error"),
        (reply(b"<h1>Bad gateway</h1>", 502, HTML), "down", "server_error"),
        (LANDING_PAGE, "down", "not_mcp"),
        (reply({"status": "ok"}), "down", "not_mcp"),
        (reply({"result": "ok"}), "down", "not_mcp"),
        (reply(b"OK", headers={}), "down", "not_mcp"),
        (error(-32601, 200), "down", "rpc_error"),
        (error(-32601, 404), "down", "rpc_error"),
        (reply(status=302), "down", "redirect"),
        ([b"SSH-2.0-OpenSSH\r\n", CLOSE], "down", "invalid_http"),
        (CLOSE, "down", "connection_reset"),
    ],
)
def test_what_is_no_mcp_server(answer, outcome, reason):
    check = check_of(lambda _: answer)
    assert (check.outcome, check.reason, check.era, check.tool_count) == (outcome, reason, "unknown", None)


@pytest.mark.parametrize(
    ("answer", "outcome", "reason", "auth_kind"),
    [
        (reply(status=401), "gated", "login_required", None),
        ([head(401, {"Content-Length": 9}), HOLD], "gated", "login_required", None),
        (
            reply(status=401, headers={"WWW-Authenticate": 'Basic realm="x"'}),
            "gated",
            "login_required",
            "basic",
        ),
        (reply(status=402, headers={"PAYMENT-REQUIRED": "e30="}), "gated", "payment_required", "x402"),
        (reply({"x402Version": 1}, 402), "gated", "payment_required", "x402"),
        (reply({"price": "$5 a month"}, 402), "gated", "payment_unexplained", "payment"),
        (error(-32000, 403, headers={"WWW-Authenticate": "Bearer"}), "gated", "forbidden", "forbidden"),
        (reply(b"DEPLOYMENT_DISABLED", 402, {"Server": "Vercel"}), "down", "deployment_gone", None),
        (reply(b"Invalid Host header", 403), "down", "host_rejected", None),
        (reply(status=511), "unmeasured", "intercepted", None),
        (reply(status=429), "unmeasured", "throttled", None),
        (reply(b"<html>", 403, HTML | {"cf-mitigated": "challenge"}), "unmeasured", "edge_blocked", None),
        (reply(b"<html>", 200, HTML | {"cf-mitigated": "challenge"}), "unmeasured", "edge_blocked", None),
        (
            reply(b"<html><title>Just a moment...</title>", 503, HTML | {"CF-RAY": "1"}),
            "unmeasured",
            "edge_blocked",
            None,
        ),
        (reply(status=429, headers={"x-vercel-mitigated": "challenge"}), "unmeasured", "edge_blocked", None),
        (reply(status=202, headers={"x-amzn-waf-action": "challenge"}), "unmeasured", "edge_blocked", None),
    ],
)
def test_a_closed_door_is_knocked_on_once_and_proves_no_era(answer, outcome, reason, auth_kind):
    seen, server = probe_server(lambda _: answer, deep=False)
    check = seen.check
    assert (check.outcome, check.reason, check.auth_kind, check.era) == (
        outcome,
        reason,
        auth_kind,
        "unknown",
    )
    assert len(server.requests) == 1


@pytest.mark.parametrize("opening", [error(-32000), reply(status=401)])
def test_tools_behind_a_login(opening):
    check = check_of(handshake(opening=opening, tools=reply(status=401)))
    assert (check.outcome, check.reason, check.era, check.server_name) == (
        "gated",
        "login_required",
        "handshake",
        "fake",
    )


@pytest.mark.parametrize("step", ["initialized", "tools"])
def test_a_later_429_leaves_the_server_up(step):
    seen, server = probe_server(handshake(**{step: reply(status=429)}))
    check = seen.check
    assert (check.outcome, check.findings, check.tool_count, seen.seen.retry_after) == (
        "up",
        ["throttled"],
        None,
        0,
    )
    assert (check.statuses[-2], server.methods[-1]) == (429, "DELETE")


@pytest.mark.parametrize(
    ("value", "seconds"),
    [
        ("120", 120),
        ("soon", 0),
        ("9" * 500, 86_400),
        ("Thu, 01 Jan 2015 00:00:00 GMT", 0),
        ("Fri, 01 Jan 2100 00:00:00 GMT", 86_400),
    ],
    ids=lambda value: str(value)[:20],
)
def test_retry_after(value, seconds):
    assert (
        probe_server(lambda _: reply(status=429, headers={"Retry-After": value}))[0].seen.retry_after
        == seconds
    )


@pytest.mark.parametrize(
    ("steps", "reason"),
    [
        ({"initialize": error(-32603, message="Boom")}, "rpc_error"),
        ({"opening": reply(status=503), "initialize": CLOSE}, "server_error"),
        ({"initialize": reply(status=503)}, "server_error"),
        ({"initialize": reply(status=404)}, "rpc_error"),
        ({"opening": reply(status=405), "initialize": reply(status=405), "GET": LANDING_PAGE}, "not_mcp"),
        (
            {"opening": reply(status=405), "initialize": reply(status=405), "GET": reply(status=401)},
            "login_required",
        ),
        ({"opening": reply(status=404), "initialize": reply(status=404), "GET": CLOSE}, "wrong_path"),
    ],
)
def test_the_attempt_that_says_most_is_reported(steps, reason):
    assert check_of(handshake(**steps)).reason == reason


def test_the_detail_is_the_same_from_one_check_to_the_next():
    messages = (
        "Failed 5f0c2a1e-77aa-4bcd-9e1f-0123456789ab at 2026-01-01T10:00:00Z",
        "Failed 00aa11bb22cc33dd at 1767261600",
    )
    details = {check_of(handshake(tools=error(-32603, 500, message))).detail for message in messages}
    assert details == {"tools/list: HTTP 500, error -32603: Failed … at …"}
