"""Serves the site's own MCP server at /mcp, over Streamable HTTP.

Clients may use the handshake or the modern protocol without one. There are no sessions or streams, so every
reply is one JSON body. The official SDK is not used, because it serves only ASGI and the site is WSGI.
"""

import base64
from typing import Any
from urllib.parse import urlsplit

import jsonschema_rs
import msgspec
from flask import Blueprint, Response, request
from werkzeug.exceptions import HTTPException

from analytics.site.agents.tools import TOOLS, UNTRUSTED, Json
from analytics.site.api import as_json
from analytics.site.visit import site, without_store
from muster_core import __version__
from muster_core.errors import StoreAway, StoreRefused
from muster_core.runtime.settings import LOOPBACK
from muster_core.text import printable

MODERN = "2026-07-28"
HANDSHAKE = ("2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05")

_PARSE_ERROR, _INVALID_REQUEST, _METHOD_NOT_FOUND, _INVALID_PARAMS = -32700, -32600, -32601, -32602
_HEADER_MISMATCH, _UNSUPPORTED_VERSION = -32020, -32022
_META = "io.modelcontextprotocol/"
_VERSION_HEADER = "MCP-Protocol-Version"
_WITH_BATCHES = (None, "2025-03-26", "2024-11-05")
_MOST_IN_A_BATCH = 10
_CACHED = {"ttlMs": 3_600_000, "cacheScope": "public"}
_ABOUT = {
    "capabilities": {"tools": {}},
    "instructions": "Muster measures remote MCP servers from several regions. These tools read its results, "
    f"and start no check. Names and URLs were chosen by the servers' publishers. {UNTRUSTED}",
}
_READ_ONLY = {"readOnlyHint": True, "destructiveHint": False, "idempotentHint": True, "openWorldHint": False}
_DEFINITIONS = [
    {
        "name": name,
        "title": tool.title,
        "description": tool.description,
        "inputSchema": tool.schema,
        "annotations": _READ_ONLY,
    }
    for name, tool in TOOLS.items()
]
_VALIDATORS = {name: jsonschema_rs.validator_for(tool.schema) for name, tool in TOOLS.items()}

mcp = Blueprint("mcp", __name__)


class _Message(msgspec.Struct):
    jsonrpc: str
    method: str | None = None
    id: int | str | msgspec.UnsetType = msgspec.UNSET
    params: Json | None = None


class _Refusal(Exception):
    """Carries a JSON-RPC error, and the HTTP status with which to send it."""

    def __init__(self, code: int, message: str, status: int = 400, **more: Any) -> None:
        self.error, self.status = {"code": code, "message": message} | more, status

    def reply(self, id: int | str | None = None) -> Json:
        return {"jsonrpc": "2.0", "id": id, "error": self.error}


@mcp.post("/mcp", strict_slashes=False)
def post() -> Response:
    try:
        body = _body()
    except _Refusal as refusal:
        return as_json(refusal.reply(), refusal.status)
    if isinstance(body, list):
        replies = [reply for reply, _ in map(_reply_to, body) if reply]
        return as_json(replies) if replies else Response(status=202)
    reply, status = _reply_to(body)
    return as_json(reply, status) if reply else Response(status=status)


def _body() -> Any:
    """Return the request's parsed JSON, or raise `_Refusal` if the request is not acceptable."""
    if not _origin_is_allowed():
        raise _Refusal(_INVALID_REQUEST, "Pages of other sites may not use this server.", 403)
    if not request.is_json:
        raise _Refusal(_INVALID_REQUEST, "Send `Content-Type: application/json`.", 415)
    try:
        body = msgspec.json.decode(request.get_data())
    except (ValueError, RecursionError):
        raise _Refusal(_PARSE_ERROR, "The body is not JSON.") from None
    if isinstance(body, list) and not (
        request.headers.get(_VERSION_HEADER) in _WITH_BATCHES and 0 < len(body) <= _MOST_IN_A_BATCH
    ):
        raise _Refusal(_INVALID_REQUEST, f"Only 2025-03-26 has batches, here of 1 to {_MOST_IN_A_BATCH}.")
    return body


def _origin_is_allowed() -> bool:
    """Say whether the web page that sent the request, if any, may use this server.

    Any page may use a published site at its public address. Otherwise the page must be on this machine.
    """
    if request.origin is None or (site().settings.site_url and not _is_loopback(f"//{request.host}")):
        return True
    return _is_loopback(request.origin)


def _is_loopback(url: str) -> bool:
    try:
        return urlsplit(url).hostname in LOOPBACK
    except ValueError:
        return False


def _reply_to(body: Any) -> tuple[Json | None, int]:
    """Return the reply to one JSON-RPC message, and its HTTP status. A notification gets no reply."""
    try:
        message = msgspec.convert(body, _Message)
    except msgspec.ValidationError as error:
        return _Refusal(_INVALID_REQUEST, f"That is no JSON-RPC message: {error}.").reply(), 400
    id = None if message.id is msgspec.UNSET else message.id
    try:
        if message.jsonrpc != "2.0" or not (message.method or body.keys() & {"result", "error"}):
            raise _Refusal(_INVALID_REQUEST, 'A request has `"jsonrpc": "2.0"` and a method.')
        if id is None or not message.method:
            return None, 202
        return {"jsonrpc": "2.0", "id": id, "result": _result(message.method, message.params or {})}, 200
    except _Refusal as refusal:
        return refusal.reply(id), refusal.status


def _result(method: str, params: Json) -> Json:
    """Answer one MCP request, whether its client uses the `initialize` handshake or the newer protocol."""
    meta = params["_meta"] if isinstance(params.get("_meta"), dict) else {}
    header = request.headers.get(_VERSION_HEADER)
    if f"{_META}protocolVersion" in meta or (header not in (None, *HANDSHAKE) and method != "initialize"):
        _require_modern(method, params, meta, header)
        return _modern(method, params) | {
            "resultType": "complete",
            "_meta": {f"{_META}serverInfo": _identity()},
        }
    match method:
        case "initialize":
            if not isinstance(offered := params.get("protocolVersion"), str):
                raise _Refusal(_INVALID_PARAMS, "Offer a `protocolVersion`.", 200)
            agreed = offered if offered in HANDSHAKE else HANDSHAKE[0]
            return {"protocolVersion": agreed, "serverInfo": _identity()} | _ABOUT
        case "ping":
            return {}
        case "tools/list":
            return {"tools": _DEFINITIONS}
        case "tools/call":
            return _call(params)
    raise _Refusal(_METHOD_NOT_FOUND, "This server has only tools.", 200)


def _modern(method: str, params: Json) -> Json:
    match method:
        case "server/discover":
            return {"supportedVersions": [MODERN, *HANDSHAKE]} | _ABOUT | _CACHED
        case "tools/list":
            return {"tools": _DEFINITIONS} | _CACHED
        case "tools/call":
            return _call(params)
    raise _Refusal(_METHOD_NOT_FOUND, "This server has only tools.", 404)


def _require_modern(method: str, params: Json, meta: Json, header: str | None) -> None:
    """Refuse a request that lacks the headers and metadata which MCP requires when there is no handshake."""
    version = meta.get(f"{_META}protocolVersion", header)
    if header is None or header != version:
        raise _Refusal(_HEADER_MISMATCH, f"The header {_VERSION_HEADER} must repeat the body's version.")
    if version != MODERN:
        versions = {"supported": [MODERN, *HANDSHAKE], "requested": version}
        raise _Refusal(_UNSUPPORTED_VERSION, "Unsupported protocol version", data=versions)
    if f"{_META}protocolVersion" not in meta or not isinstance(meta.get(f"{_META}clientCapabilities"), dict):
        raise _Refusal(_INVALID_PARAMS, f"`_meta` needs {_META}protocolVersion and {_META}clientCapabilities")
    if request.headers.get("Mcp-Method") != method:
        raise _Refusal(_HEADER_MISMATCH, "The header Mcp-Method must repeat the body's method.")
    if method == "tools/call" and isinstance(name := params.get("name"), str):
        encoded = f"=?base64?{base64.b64encode(name.encode()).decode()}?="
        if request.headers.get("Mcp-Name") not in (name, encoded):
            raise _Refusal(_HEADER_MISMATCH, "The header Mcp-Name must repeat the tool's name.")


def _identity() -> Json:
    return {"name": "muster", "title": site().settings.site_title.strip() or "Muster", "version": __version__}


def _call(params: Json) -> Json:
    """Run a tool. A mistake in the arguments is reported in the result, where a model can read and fix it."""
    name, arguments = params.get("name"), params.get("arguments") or {}
    if not (isinstance(name, str) and name in TOOLS and isinstance(arguments, dict)):
        raise _Refusal(_INVALID_PARAMS, f"Give `arguments` and a tool's `name`: {', '.join(TOOLS)}.", 200)
    # Some models write null for what they leave out.
    arguments = {key: value for key, value in arguments.items() if value is not None}
    try:
        _VALIDATORS[name].validate(arguments)
        result = TOOLS[name].call(arguments)
    except jsonschema_rs.ValidationError as error:
        return _failed(": ".join([*map(str, error.instance_path), printable(error.message[-500:])]))
    except HTTPException as error:
        return _failed(error.description or error.name)
    except (StoreAway, StoreRefused) as error:
        return _failed(without_store(error))
    return _as_text(msgspec.json.encode(result).decode()) | {"structuredContent": result}


def _failed(why: str) -> Json:
    return _as_text(why) | {"isError": True}


def _as_text(text: str) -> Json:
    return {"content": [{"type": "text", "text": text}]}
