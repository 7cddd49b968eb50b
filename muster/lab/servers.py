"""Defines the replies of each kind of made-up MCP server that the demo and the tests use.

The first segment of a URL's path names the kind. For example, `/login/mcp` answers 401.
"""

import json
from functools import cache
from http import HTTPStatus
from typing import Any, NamedTuple

MODERN = "2026-07-28"


class Kind(NamedTuple):
    """Holds what a correct check must find for one kind of made-up server.

    `era` is the style of MCP that the server speaks: `modern` (no sessions), `handshake` (begins with
    `initialize`) or `sse` (the older HTTP+SSE transport).
    """

    outcome: str
    era: str = "unknown"
    version: str | None = None


KINDS = {
    "modern": Kind("up", "modern", MODERN),
    "dual": Kind("up", "modern", MODERN),
    "session": Kind("up", "handshake", "2025-11-25"),
    "streaming": Kind("up", "handshake", "2025-06-18"),
    "stateless": Kind("up", "handshake", "2025-03-26"),
    "sse": Kind("up", "sse", "2024-11-05"),
    "broken": Kind("degraded", "handshake", "2025-06-18"),
    "login": Kind("gated"),
    "page": Kind("down"),
    "gone": Kind("down"),
    "failing": Kind("down"),
    "hanging": Kind("down"),
    "throttling": Kind("unmeasured"),
}


class Reply(NamedTuple):
    status: int
    body: bytes = b""
    headers: str = ""

    def on_the_wire(self) -> bytes:
        head = f"HTTP/1.1 {self.status} {HTTPStatus(self.status).phrase}\r\n{self.headers}"
        return f"{head}Content-Length: {len(self.body)}\r\n\r\n".encode() + self.body


JSON_LABEL = "Content-Type: application/json\r\n"
_FIXED = {
    "login": Reply(401, headers="WWW-Authenticate: Bearer\r\n"),
    "page": Reply(200, b"<!doctype html><h1>Welcome</h1>", "Content-Type: text/html\r\n"),
    "gone": Reply(404, b"Not found"),
    "failing": Reply(503, b"No healthy upstream"),
    "throttling": Reply(429, headers="Retry-After: 1\r\n"),
}
_SERVER_INFO = {"name": "muster-lab", "version": "1.0"}


def reply_to(kind: str, method: str, body: bytes) -> Reply:
    """Return the reply that a server of this kind gives to an HTTP request.

    The kinds `sse` and `hanging` need control of the connection, so `listener.py` handles those two.
    """
    if kind not in KINDS or kind in _FIXED:
        return _FIXED.get(kind, _FIXED["gone"])
    if method != "POST":
        return Reply(200 if method == "DELETE" else 405)
    request = json.loads(body)
    if "id" not in request:
        return Reply(202)
    status, message = message_for(kind, request)
    if status == 200 and kind == "streaming":
        return Reply(200, event("message", message), "Content-Type: text/event-stream\r\n")
    session = kind == "session" and request["method"] == "initialize"
    return Reply(status, message, JSON_LABEL + ("Mcp-Session-Id: lab\r\n" if session else ""))


def message_for(kind: str, request: dict[str, Any]) -> tuple[int, bytes]:
    """Return the HTTP status and the JSON-RPC message with which this kind of server answers."""
    modern = "io.modelcontextprotocol/protocolVersion" in request.get("params", {}).get("_meta", {})
    return _message(kind, request["method"], modern, request["id"])


def event(name: str, data: bytes) -> bytes:
    """Return one server-sent event as bytes."""
    return b"event: %s\ndata: %s\n\n" % (name.encode(), data)


@cache
def _message(kind: str, method: str, modern: bool, id: int) -> tuple[int, bytes]:
    status, content = (
        _modern(method) if modern and KINDS[kind].era == "modern" else _older(kind, method, modern)
    )
    return status, json.dumps({"jsonrpc": "2.0", "id": id} | content).encode()


def _modern(method: str) -> tuple[int, dict[str, Any]]:
    """Return the status and the answer for a request of MCP 2026-07-28 to a server that speaks it."""
    results: dict[str, dict[str, Any]] = {
        "tools/list": {"tools": _tools()},
        "server/discover": {"supportedVersions": [MODERN], "capabilities": {"tools": {}}},
    }
    if method not in results:
        return 404, _error(-32601, "Method not found")
    meta = {"io.modelcontextprotocol/serverInfo": _SERVER_INFO}
    return 200, {
        "result": {"resultType": "complete", "ttlMs": 0, "cacheScope": "private", "_meta": meta}
        | results[method]
    }


def _older(kind: str, method: str, modern: bool) -> tuple[int, dict[str, Any]]:
    """Return the status and the answer when either the server or the request uses an older version of MCP."""
    if kind == "modern":
        return 400, _error(-32022, "Unsupported protocol version", data={"supported": [MODERN]})
    if modern:
        return 400, _error(-32000, "Not initialized")
    if method == "initialize":
        version = "2025-11-25" if kind == "dual" else KINDS[kind].version
        return 200, {
            "result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": _SERVER_INFO}
        }
    if method == "tools/list" and kind != "broken":
        return 200, {"result": {"tools": _tools()}}
    return 200, _error(-32603, "Internal error")


def _error(code: int, message: str, **more: object) -> dict[str, Any]:
    return {"error": {"code": code, "message": message} | more}


def _tools() -> list[dict[str, Any]]:
    """Return nine tools that take up 6 kB, which is the median tool list in public surveys."""
    return [
        {
            "name": f"{verb}_{noun}",
            "description": f"{verb.title()} {noun} in the workspace. Results come a page at a time, "
            "newest first, and each carries the id that the other tools take. "
            "Archived entries are left out unless asked for.",
            "inputSchema": {
                "type": "object",
                "properties": {
                    "query": {"type": "string", "description": "Words that the title or the body must hold."},
                    "limit": {"type": "integer", "minimum": 1, "description": "The most entries to return."},
                    "cursor": {"type": "string", "description": "Where the previous page ended."},
                    "archived": {"type": "boolean", "description": "Whether to include archived entries."},
                },
                "required": ["query"],
            },
        }
        for verb in ("list", "search", "count")
        for noun in ("notes", "tasks", "files")
    ]
