import pytest

from tests.workers.probe.probing import check_of, probe_server
from tests.workers.probe.servers import (
    LANDING_PAGE,
    error,
    handshake,
    http_sse,
)
from tests.workers.probe.wire import CLOSE, EVENTS, HOLD, HTML, head, reply, serving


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
    assert server.methods[2:] == ["GET", "initialize", "notifications/initialized", "tools/list"]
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
        (http_sse(accepted=error(-32603, 200)), ("degraded", "rpc_error")),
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
