"""Servers that follow the specification. A keyword replaces the reply in the situation of that name."""

import itertools

from tests.workers.probe.servers import TOOLS, TYPED, answers, discovers, error, welcome
from tests.workers.probe.wire import reply

MODERN = "2026-07-28"
LISTED = answers(tools=TOOLS, **TYPED)
ALLOWED = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "Content-Type,MCP-Protocol-Version,Mcp-Method,Mcp-Name, Mcp-Session-Id",
}
_EXPOSED = {"Content-Type": "application/json", "Access-Control-Expose-Headers": "Mcp-Session-Id"}


def _replying(situation_of, replies):
    def answer(request):
        given = replies[situation_of(request)]
        return given(request) if callable(given) else given

    return answer


def _any_era(request):
    own = f"http://{request.headers['Host']}"
    if request.verb == "OPTIONS":
        return "cors_preflight" if request.headers["Origin"] == own else "foreign_preflight"
    if "Origin" in request.headers:
        return "own_origin" if request.headers["Origin"] == own else "foreign_origin"
    return {"GET": "get", "DELETE": "delete", "POST": "malformed_json"}.get(request.method)


_REPLIES = {
    "cors_preflight": reply(status=204, headers=ALLOWED),
    "foreign_preflight": reply(status=403),
    "foreign_origin": reply(status=403),
    "own_origin": lambda request: reply(
        {"jsonrpc": "2.0", "id": request.body["id"], "result": {}}, 200, _EXPOSED
    ),
    "malformed_json": error(-32700),
    "get": reply(status=405),
    "tools": LISTED,
}


def strict_modern(**changes):
    def situation_of(request):
        version = request.params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion")
        headers = request.headers
        situations = {
            "initialize": request.method == "initialize",
            "missing_version_header": "MCP-Protocol-Version" not in headers,
            "missing_method_header": "Mcp-Method" not in headers,
            "mismatched_version_header": headers["MCP-Protocol-Version"] != version,
            "mismatched_method_header": headers["Mcp-Method"] != request.method,
            "unsupported_version": version != MODERN,
            "discover": request.method == "server/discover",
            "unknown_method": request.method != "tools/list",
        }
        return _any_era(request) or next((name for name, holds in situations.items() if holds), "tools")

    replies = {
        f"{fault}_{name}_header": error(-32020)
        for fault in ("missing", "mismatched")
        for name in ("version", "method")
    } | {
        "initialize": error(-32022, supported=[MODERN]),
        "unsupported_version": error(-32022, supported=[MODERN]),
        "discover": discovers(MODERN),
        "unknown_method": error(-32601, 404),
        "delete": reply(status=405),
    }
    return _replying(situation_of, _REPLIES | replies | changes)


def strict_handshake(version="2025-11-25", **changes):
    numbers, ended = itertools.count(), set()

    def situation_of(request):
        session = request.headers["Mcp-Session-Id"]
        if request.verb == "DELETE":
            ended.add(session)
        situations = {
            "version_negotiation": request.params.get("protocolVersion", "") > MODERN,
            "initialize": request.method == "initialize",
            "opening": request.modern,
            "missing_session": session is None,
            "ended_session": session in ended,
            "unsupported_version": request.headers["MCP-Protocol-Version"] != version,
            "initialized": request.method == "notifications/initialized",
            "unknown_method": request.method != "tools/list",
        }
        return _any_era(request) or next((name for name, holds in situations.items() if holds), "tools")

    def initialize(request):
        return welcome(version, f"s{next(numbers)}")(request)

    replies = {
        "initialize": initialize,
        "version_negotiation": initialize,
        "opening": error(-32000),
        "missing_session": error(-32000),
        "ended_session": error(-32001, 404),
        "unsupported_version": error(-32000),
        "initialized": reply(status=202),
        "unknown_method": error(-32601, 200),
        "delete": reply(),
    }
    return _replying(situation_of, _REPLIES | replies | changes)
