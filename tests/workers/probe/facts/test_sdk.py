"""The Python SDK's own signs are asserted in test_official_sdks.py, which runs its servers anyway."""

import json

import pytest

from tests.workers.probe.mcp.test_official_sdks import official
from tests.workers.probe.probing import check_of, probe
from tests.workers.probe.servers import TYPED, error, greeting, handshake, http_sse, modern, result, tool
from tests.workers.probe.wire import EVENTS, JSON, event, reply


@pytest.mark.parametrize(
    ("package", "modes", "era", "sdk"),
    [
        ("fastmcp-2", "stateless json", "handshake", "python-fastmcp"),
        ("fastmcp-2", "http+sse", "sse", "python-fastmcp"),
        ("fastmcp-4", "stateful", "modern", "python-fastmcp"),
        ("fastmcp-4", "http+sse", "sse", "python-fastmcp"),
        ("typescript-1", "stateful", "handshake", "typescript"),
        ("typescript-1", "stateless json", "handshake", "typescript"),
        ("typescript-1", "http+sse", "sse", "typescript"),
        ("typescript-2", "modern", "modern", "typescript"),
        ("typescript-2", "stateful", "handshake", "typescript"),
        ("typescript-2", "http+sse", "sse", "typescript"),
    ],
)
def test_a_real_server_shows_its_sdk_to_deep_and_routine_checks(package, modes, era, sdk):
    with official(package, modes) as url:
        checks = [probe(url, deep=True).check, probe(url, era=era).check]
    assert [(check.outcome, check.era, check.sdk) for check in checks] == [("up", era, sdk)] * 2


def compact(message, order=("jsonrpc", "id", "result")):
    return json.dumps({key: message[key] for key in order}, separators=(",", ":")).encode()


def greets(order=("jsonrpc", "id", "result"), session="s"):
    headers = EVENTS | {"Mcp-Session-Id": session}
    return lambda request: reply(event(compact(greeting(request), order)), headers=headers)


MARKED = [tool("a", _meta={"fastmcp": {"tags": []}})]
BY_HAND = {
    "handshake": handshake(),
    "modern": modern(),
    "sse": http_sse(),
    "sse with Python's path": http_sse("/messages/?session_id=" + "a" * 32),
    "Python's session and line ends": handshake(initialize=greets(session="a" * 32)),
    "TypeScript's refusal": handshake(opening=error(-32000, message="Bad Request: Server not initialized")),
    "C#'s order": handshake(initialize=greets(("result", "id", "jsonrpc"))),
    "fastmcp's tools behind a gateway": handshake(tools=lambda r: reply(compact(result(r, tools=MARKED)))),
    "sorted keys": modern(
        opening=lambda r: reply(
            compact(result(r, **dict(sorted((TYPED | {"tools": []}).items())))), headers=JSON
        )
    ),
}


@pytest.mark.parametrize("name", BY_HAND)
def test_a_server_written_by_hand_is_unknown(name):
    check = check_of(BY_HAND[name])
    assert (check.outcome, check.sdk) == ("up", "unknown")


@pytest.mark.parametrize("words", [1, 5000])
def test_a_mark_counts_however_long_its_tool_is(words):
    marked = [tool("a", description="word " * words, _meta={"fastmcp": {"tags": []}})]
    refusal = reply(b'{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"No"}}', 400)
    server = handshake(opening=lambda _: refusal, tools=lambda r: reply(compact(result(r, tools=marked))))
    assert check_of(server).sdk == "python-fastmcp"


@pytest.mark.parametrize("status", [401, 404, 500])
def test_there_is_no_sdk_where_no_server_spoke(status):
    assert check_of(lambda _: reply(status=status)).sdk is None
