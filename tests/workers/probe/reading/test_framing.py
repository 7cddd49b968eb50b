import gzip
import json
import threading
import time
import zlib

import brotli
import pytest

from tests.workers.probe.probing import check_of, probe_server
from tests.workers.probe.servers import (
    error,
    handshake,
    in_turn,
    listed,
    result,
    tool,
    welcome,
)
from tests.workers.probe.wire import CLOSE, EVENTS, HOLD, JSON, encoded, event, head, reply
from workers.probe.reading.body import zstd

NOTICE = {"jsonrpc": "2.0", "method": "notifications/message", "params": {}}
SOME = "some_clients_fail"
PING = {"jsonrpc": "2.0", "id": 3, "method": "ping"}


def streamed(*parts):
    return lambda request: [head(200, EVENTS), *(p(request) if callable(p) else p for p in parts)]


def answer_event(request):
    return event(listed(request))


def chunked(data):
    return (
        head(200, JSON | {"Transfer-Encoding": "chunked"})
        + b"".join(b"1\r\n%c\r\n" % byte for byte in data)
        + b"0\r\n\r\n"
    )


def pretty(request):
    return (
        b"".join(b"data:%s\r" % line for line in json.dumps(listed(request), indent=1).encode().splitlines())
        + b"\r"
    )


READABLE = {
    "the stream stays open": streamed(answer_event, HOLD),
    "an empty first event": streamed(b"id: 1\ndata: \n\n", answer_event, CLOSE),
    "comments and chatter": streamed(
        b": hi\n\ndata: ping\n\ndata: {\n\n", event(NOTICE), event(PING), answer_event, HOLD
    ),
    "data over lines that end in CR": streamed(pretty, HOLD),
    "a BOM before the stream": streamed(lambda r: b"\xef\xbb\xbfdata: %s\n\n" % encoded(listed(r)), HOLD),
    "a line separator": streamed(
        lambda r: event(result(r, tools=[tool(n, title="a\u2028b\x85") for n in "abc"])), HOLD
    ),
    "another request's result first": streamed(
        event({"jsonrpc": "2.0", "id": 77, "result": {}}), answer_event, HOLD
    ),
    "an endpoint event first": streamed(b"event: endpoint\ndata: /mcp\n\n", answer_event, HOLD),
    "an array": lambda r: reply([NOTICE, listed(r)]),
    "a label in capitals": lambda r: reply(
        listed(r), headers={"content-type": "Application/JSON; charset=utf-8"}
    ),
    "no length": lambda r: [head(200, JSON), encoded(listed(r)), CLOSE],
    "tiny chunks": lambda r: chunked(encoded(listed(r))),
    "early hints": lambda r: head(103, {"Link": "</a>"}) + reply(listed(r)),
    "bare newlines": lambda r: reply(listed(r)).replace(b"\r\n", b"\n"),
    "bytes after the reply": lambda r: reply(listed(r)) + b"surplus",
    "a folded header": lambda r: reply(listed(r), headers=JSON | {"X-Policy": "a;\r\n  b"}),
    "a control character in a header": lambda r: reply(listed(r), headers=JSON | {"X-Trace": "a\x01b"}),
    "padding before JSON": lambda r: reply(b" " * 9000 + encoded(listed(r))),
    "padding before events": streamed(b" " * 9000 + b"\n", answer_event, HOLD),
    "a meaningless encoding": lambda r: reply(listed(r), headers=JSON | {"Content-Encoding": "utf-8"}),
}


NOT_FOR_ALL = {
    "comments and chatter",
    "a BOM before the stream",
    "another request's result first",
    "an array",
    "bare newlines",
    "a control character in a header",
}


@pytest.mark.parametrize("case", READABLE)
def test_unusual_replies_that_clients_read(case):
    check = check_of(handshake(tools=READABLE[case]))
    assert (check.outcome, check.tool_count) == ("up", 3)
    assert check.findings == ["some_clients_fail"] * (case in NOT_FOR_ALL)
    assert check.statuses[-1] == 200, "the check ran out of time"


@pytest.mark.parametrize(
    ("coding", "pack"),
    [
        ("gzip", gzip.compress),
        ("br", brotli.compress),
        ("zstd", zstd.compress),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("zstd", lambda data: zstd.compress(data[:20]) + zstd.compress(data[20:])),
        ("gzip", lambda data: gzip.compress(data[:20]) + gzip.compress(data[20:]) + b"\r\n"),
        ("gzip, br", lambda data: brotli.compress(gzip.compress(data))),
    ],
)
def test_compression_is_read_whether_or_not_it_was_asked_for(coding, pack):
    packed = JSON | {"Content-Encoding": coding}
    seen, server = probe_server(handshake(tools=lambda r: reply(pack(encoded(listed(r))), headers=packed)))
    assert (seen.check.outcome, seen.check.tool_count) == ("up", 3)
    assert server.requests[0].headers["Accept-Encoding"] == "gzip, deflate"


def test_a_compressed_stream_that_stays_open():
    def tools(request):
        packer = zlib.compressobj(wbits=31)
        yield head(200, EVENTS | {"Content-Encoding": "gzip"})
        for part in (event(NOTICE), answer_event(request)):
            yield packer.compress(part) + packer.flush(zlib.Z_SYNC_FLUSH)
            time.sleep(0.1)
        yield HOLD

    assert check_of(handshake(tools=tools)).tool_count == 3


@pytest.mark.parametrize(
    ("tools", "reason", "count"),
    [
        (lambda r: reply(answer_event(r)), "content_type_mismatch", 3),
        (lambda r: [head(200, JSON), answer_event(r), HOLD], "content_type_mismatch", 3),
        (lambda r: reply(listed(r), headers=EVENTS), "content_type_mismatch", 3),
        (lambda r: reply(listed(r), headers={}), "content_type_mismatch", 3),
        (lambda r: reply(answer_event(r)[:-2], headers=EVENTS), "unterminated_event", 3),
        (lambda r: reply(listed(r) | {"id": 0}), "invalid_envelope", 3),
        (lambda r: reply(listed(r) | {"jsonrpc": None}), "invalid_envelope", 3),
        (reply(headers=EVENTS), "empty_response", None),
        (reply(status=202), "empty_response", None),
        (streamed(event(NOTICE), CLOSE), "empty_response", None),
        (streamed(b'data: {"result":\n\n', CLOSE), "invalid_json", None),
        (reply(b'{"result":'), "invalid_json", None),
        (lambda r: [reply(listed(r))[:-9], CLOSE], "connection_reset", None),
        (reply(b"plain", headers=JSON | {"Content-Encoding": "gzip"}), "invalid_http", None),
        (
            streamed(event({"jsonrpc": "2.0", "id": "server-error", "error": {"code": -32603}}), HOLD),
            "rpc_error",
            None,
        ),
    ],
)
def test_replies_that_stop_a_client(tools, reason, count):
    check = check_of(handshake(tools=tools))
    assert (check.outcome, check.reason, check.tool_count) == ("degraded", reason, count)


@pytest.mark.parametrize(
    ("tools", "findings"),
    [
        (lambda r: reply(listed(r) | {"id": str(r.body["id"])}), ["irregular_envelope"]),
        (lambda r: reply(listed(r) | {"error": None}), ["irregular_envelope", SOME]),
        (lambda r: reply(b"\xef\xbb\xbf" + encoded(listed(r))), ["irregular_json", SOME]),
        (
            lambda r: reply(encoded(listed(r)).replace(b'"name"', b'"size": NaN, "name"')),
            ["irregular_json", SOME],
        ),
    ],
)
def test_irregular_replies_draw_findings(tools, findings):
    check = check_of(handshake(tools=tools))
    assert (check.outcome, check.tool_count, check.findings) == ("up", 3, findings)


@pytest.mark.parametrize(
    "accepted", [reply(b"null"), head(204), error(-32601, 200), [head(200, EVENTS), HOLD]]
)
def test_a_notification_that_is_accepted_without_202(accepted):
    check = check_of(handshake(initialized=accepted))
    assert (check.outcome, check.tool_count, check.findings) == ("up", 3, ["notification_not_202"])


def test_a_server_that_waits_for_its_ping_to_be_answered():
    answered = threading.Event()

    def pong(request):
        if request.body == {"jsonrpc": "2.0", "id": 3, "result": {}}:
            answered.set()
        return reply(status=202)

    def tools(request):
        yield head(200, EVENTS) + event(PING)
        yield answer_event(request) if answered.wait(20) else CLOSE

    assert check_of(handshake(tools=tools, POST=pong)).tool_count == 3


@pytest.mark.parametrize(
    ("resumption", "reason"),
    [
        (reply(event({"jsonrpc": "2.0", "id": 3, "result": {"tools": []}}), headers=EVENTS), ""),
        (reply(status=405), "empty_response"),
    ],
)
def test_a_stream_that_is_closed_early_is_resumed(resumption, reason):
    seen, server = probe_server(
        handshake(tools=streamed(b"id: e7\nretry: 1\ndata:\n\n", CLOSE), GET=resumption)
    )
    resume = server.requests[server.methods.index("GET")]
    assert (seen.check.reason, resume.headers["Last-Event-ID"], resume.headers["Mcp-Session-Id"]) == (
        reason,
        "e7",
        "s1",
    )


@pytest.mark.parametrize(
    ("initialize", "reason"),
    [
        (reply(b'{"result":'), "invalid_json"),
        (reply(status=202), "empty_response"),
        (b"SSH-2.0\r\n", "invalid_http"),
    ],
)
def test_an_unreadable_initialize_says_more_than_the_refused_opening(initialize, reason):
    check = check_of(handshake(initialize=initialize))
    assert (check.outcome, check.reason) == ("down", reason)


def test_a_body_that_trails_a_204_does_not_spoil_the_next_reply():
    tools = in_turn(lambda r: b"null" + reply(listed(r)), lambda r: reply(listed(r)))
    check = check_of(handshake(initialized=head(204), tools=tools))
    assert (check.outcome, check.tool_count) == ("up", 3)


def test_a_connection_is_not_used_again_after_a_refusal():
    """Had the server left our body unread, it would garble the next request."""
    seen, server = probe_server(handshake())
    assert (seen.check.outcome, server.connections - server.methods.count("ping")) == ("up", 2)


def test_revisions_are_found_in_a_refusal_in_plain_text():
    refusal = reply(b"Unknown protocol 2025-11-25. Supported: 2025-03-26", 400, {})
    seen, server = probe_server(handshake(initialize=in_turn(refusal, welcome("2025-03-26"))))
    assert (seen.check.tool_count, server.requests[2].params["protocolVersion"]) == (3, "2025-03-26")
