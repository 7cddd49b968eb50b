import errno

import pytest

from tests.workers.probe.probing import check_of, probe, probe_server
from tests.workers.probe.servers import (
    LANDING_PAGE,
    error,
    handshake,
    http_sse,
)
from tests.workers.probe.wire import CLOSE, EVENTS, HOLD, HTML, head, reply, serving
from workers.probe.net.dialer import Dialer


@pytest.mark.parametrize(
    "refusal",
    [
        reply(status=400),
        reply(b"<pre>Cannot POST</pre>", 404, HTML),
        reply(status=405),
        reply(status=501),
        LANDING_PAGE,
        [head(200, EVENTS), b"event: endpoint\ndata: /messages\n\n", HOLD],
    ],
)
def test_the_stream_is_found_however_a_post_is_refused(refusal):
    seen, server = probe_server(http_sse(refusal=refusal))
    check = seen.check
    assert (check.outcome, check.era, check.protocol_version, check.tool_count) == (
        "up",
        "sse",
        "2024-11-05",
        3,
    )
    assert server.methods[2:6] == ["GET", "initialize", "notifications/initialized", "tools/list"]
    assert set(server.methods[6:]) == {"ping"}
    assert (server.requests[2].headers["Accept"], server.requests[3].path) == (
        "text/event-stream",
        "/messages?session=1",
    )


@pytest.mark.parametrize(
    ("server", "expected"),
    [
        (http_sse(endpoint="messages"), ("up", "")),
        (http_sse(endpoint="http://["), ("degraded", "foreign_endpoint")),
        (http_sse(accepted=reply(status=404)), ("degraded", "wrong_path")),
        (http_sse(accepted=error(-32603, 200)), ("up", "")),
        (http_sse(accepted=error(-32603, 200), tools=lambda _: {}), ("degraded", "rpc_error")),
        (http_sse(accepted=reply(status=401)), ("gated", "login_required")),
        (http_sse(tools=lambda _: CLOSE), ("degraded", "empty_response")),
    ],
)
def test_after_the_endpoint_event(server, expected):
    check = check_of(server, era="sse")
    assert (check.outcome, check.reason, check.era) == (*expected, "sse")


def test_an_endpoint_on_another_origin_is_never_asked():
    with serving(handshake()) as other:
        check = check_of(http_sse(endpoint=other.url))
    assert (check.outcome, check.reason, other.connections) == ("degraded", "foreign_endpoint", 0)


def test_a_stream_without_an_endpoint_event():
    check = check_of(
        lambda r: [head(200, EVENTS), b": hi\n\n", HOLD] if r.verb == "GET" else reply(status=405), timeout=2
    )
    assert (check.outcome, check.reason, check.era) == ("down", "no_endpoint_event", "unknown")


@pytest.mark.parametrize("refusal", [reply(status=500), error(-32000, 200), CLOSE, HOLD])
@pytest.mark.parametrize(("path", "hint"), [("/sse", "unknown"), ("/mcp", "sse")])
def test_a_deep_check_finds_a_likely_stream_whatever_a_post_meets(refusal, path, hint):
    with serving(http_sse(refusal=refusal)) as server:
        check = probe(server.origin + path, era=hint, deep=True, timeout=5 if refusal is HOLD else 30).check
    assert (check.outcome, check.era, check.tool_count) == ("up", "sse", 3)


def test_a_refused_get_does_not_explain_a_silent_server():
    check = check_of(handshake(opening=HOLD, initialize=HOLD), era="sse", timeout=2)
    assert check.reason == "read_timeout"


@pytest.mark.parametrize(
    ("post", "get", "reason"),
    [
        (error(-32601, 405), reply(status=401), "login_required"),
        (error(-32601, 405), reply(status=429), "throttled"),
        (error(-32603, 400), reply(status=403), "rpc_error"),
    ],
)
def test_a_stream_that_we_were_kept_from_may_be_the_server(post, get, reason):
    assert check_of(lambda request: get if request.verb == "GET" else post).reason == reason


def test_our_own_trouble_in_opening_the_stream_blames_no_server(monkeypatch):
    dial = Dialer.dial

    async def lose_route(self, origin, step, only):
        if step.name == "stream":
            raise OSError(errno.ENETUNREACH, "connect")
        return await dial(self, origin, step, only)

    monkeypatch.setattr(Dialer, "dial", lose_route)
    check = check_of(http_sse())
    assert (check.outcome, check.reason) == ("unmeasured", "no_route")
