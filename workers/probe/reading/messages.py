"""Reduces a JSON-RPC result or error to the few facts that a check needs, each of limited size.

The decoded message is dropped at once, so a server cannot make us hold it while we wait for its next reply.
"""

import re
from typing import Any

import msgspec

from muster_core.catalog.masking import Redactor
from muster_core.records.summaries import ITEM_KEYS
from muster_core.text import printable
from workers.probe.clients.official import Objection
from workers.probe.clients.schemas import HEADER_KEYWORD, header_fault
from workers.probe.clients.validating import check_result, check_tools
from workers.probe.clients.versions import REVISION
from workers.probe.reading.reply_hashes import KNOWN_LIST
from workers.probe.steps import limits
from workers.probe.steps.answer import ListPage, RpcError, RpcResult
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.failure import Failure

METHOD_NOT_FOUND = -32601
UNSUPPORTED_VERSION = -32022
MODERN_ERRORS = (-32020, -32021, UNSUPPORTED_VERSION)
TOOL_NAME = re.compile(r"[A-Za-z0-9_.-]{1,128}")

_KEPT_WHOLE = ("tools/call", "resources/read", "prompts/get")
_NAMES = 32
_MARKS_SOUGHT = 4
_sorted_json = msgspec.json.Encoder(order="sorted").encode

_SEARCHED_OBJECTS = 50_000
"""The schemas in a page of tools are examined closely only if the page has at most this many JSON objects.

Other checks have to wait while the schemas are examined.
"""


def read_error(message: dict[str, Any], redactor: Redactor) -> RpcError | None:
    """Return the JSON-RPC error in a message, or None if there is none or it is some other API's error."""
    error = message.get("error")
    fields = error if isinstance(error, dict) else {"message": error}
    code = fields.get("code")
    code = code if isinstance(code, int) and abs(code) < 2**31 else None
    if not error or not ("jsonrpc" in message or (code or 0) <= -32000):
        return None
    data = _mapping(fields.get("data"))
    versions = _revisions(data.get("supported") or data.get("supportedVersions"))
    # Drafts of the modern era numbered two of its errors differently.
    if code == -32004 and versions:
        code = UNSUPPORTED_VERSION
    elif code == -32003 and "requiredCapabilities" in data:
        code = -32021
    return RpcError(code, safe_text(fields.get("message"), redactor, 400) or "", versions)


def read_result(
    value: Any, method: str, redactor: Redactor, modern: bool, reply_hash: int | None, known: bool
) -> RpcResult:
    """Extract the facts from a JSON-RPC result, and note which official clients would reject the result.

    `reply_hash` is the hash of the whole reply. If `known` is set, an earlier check found nothing wrong with
    the tools in the very same reply, so the tools are only counted.
    """
    fields = _mapping(value)
    identity = _mapping(fields.get("_meta")).get("io.modelcontextprotocol/serverInfo") or fields.get(
        "serverInfo"
    )
    version, ttl = fields.get("protocolVersion"), fields.get("ttlMs")
    result = RpcResult(
        typed=isinstance(fields.get("resultType"), str),
        version=version if _revisions([version]) else safe_text(version, redactor, 40),
        versions=_revisions(fields.get("supportedVersions")),
        identified=isinstance(identity, dict),
        server_name=safe_text(_mapping(identity).get("name"), redactor, 200),
        server_version=safe_text(_mapping(identity).get("version"), redactor, 100),
        cache_ttl_ms=int(min(ttl, 2**53)) if isinstance(ttl, int | float) and ttl >= 0 else None,
        cache_scope=safe_text(fields.get("cacheScope"), redactor, 40),
    )
    if isinstance(capabilities := fields.get("capabilities"), dict):
        result.capabilities = _declared(capabilities, redactor)
        result.extensions = _declared(_mapping(capabilities.get("extensions")), redactor)
    if isinstance(instructions := fields.get("instructions"), str):
        result.instructions = instructions[: limits.REVIEWED_INSTRUCTIONS + 1]
    if method in _KEPT_WHOLE:
        result.value = value
        return result
    result.objections = _masked(check_result(value, method, modern), redactor)
    kind = method.removesuffix("/list")
    if known:
        result.page = ListPage([*range(len(fields[kind]))], KNOWN_LIST, None, set(), reply_hash)
    elif kind in ITEM_KEYS and isinstance(fields.get(kind), list):
        result.page = _read_page(kind, fields[kind], fields.get("nextCursor"), redactor)
        if kind == "tools":
            objections, findings = _judge_tools(fields[kind], result.page, modern, redactor)
            result.objections += objections
            result.page.findings.update(findings)
            whole = result.page.cursor is None and len({*result.page.keys}) == len(fields[kind])
            result.page.reply_hash = reply_hash if whole and not (objections or findings) else None
    if result.page and kind == "tools":
        result.page.by_fastmcp = any(map(_has_fastmcp_mark, fields[kind][:_MARKS_SOUGHT]))
    return result


def safe_text(value: Any, redactor: Redactor, length: int) -> str | None:
    """Return a server's text as it may be stored: without secrets, short, and harmless to a terminal.

    Return None if the value is not a string.
    """
    if not isinstance(value, str):
        return None
    return printable(redactor.shorten(value, length))[:length]


def _read_page(kind: str, items: list[Any], cursor: Any, redactor: Redactor) -> ListPage:
    if len(items) > limits.ITEMS:
        raise Failure("too_large", f"too many {kind}")
    if len(str(cursor)) > limits.CURSOR_LENGTH:
        raise Failure("too_large", "the cursor")
    key = ITEM_KEYS[kind]
    named = [item for item in items if isinstance(item, dict) and isinstance(item.get(key), str)]
    page = ListPage(
        [hash(item[key]) for item in named], Buffer(), cursor if type(cursor) in (str, int) else None, set()
    )
    lines = (
        b"%s\t%s\n" % (_sorted_json(redactor.within(item[key])), _sorted_json(redactor.within(item)))
        for item in named
    )
    page.lines.write(b"".join(lines))
    return page


def _judge_tools(
    tools: list[Any], page: ListPage, modern: bool, redactor: Redactor
) -> tuple[list[Objection], list[str]]:
    """Validate one page of a tool list, and return two lists of what is wrong with it.

    The first has the reasons for which official MCP clients would reject the page. The second has warning
    codes, such as `invalid_tool_name`.
    """
    lines = page.lines.read()
    all_named = len(page.keys) == len(tools)
    named = [tool for tool in tools if isinstance(_mapping(tool).get("name"), str)]
    schemas = [tool.get("inputSchema") for tool in named]
    searchable = len(lines) <= limits.REVIEWED_LIST_BYTES and lines.count(b"{") <= _SEARCHED_OBJECTS
    has_headers = modern and searchable and HEADER_KEYWORD.encode() in lines
    found = {
        "invalid_tool_name": not (all_named and all(TOOL_NAME.fullmatch(tool["name"]) for tool in named)),
        "invalid_input_schema": any(_mapping(schema).get("type") != "object" for schema in schemas),
        "invalid_header_annotation": has_headers and any(map(header_fault, schemas)),
    }
    objections = _masked(check_tools(tools, modern, compiling=searchable), redactor)
    return objections, [code for code, there in found.items() if there]


def _has_fastmcp_mark(item: Any) -> bool:
    meta = _mapping(item).get("_meta")
    return isinstance(meta, dict) and ("fastmcp" in meta or "_fastmcp" in meta)


def _masked(objections: list[Objection], redactor: Redactor) -> list[Objection]:
    return [each._replace(detail=safe_text(each.detail, redactor, 200) or "") for each in objections]


def _mapping(value: Any) -> dict[str, Any]:
    """Return the value if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}


def _revisions(value: Any) -> list[str]:
    """Return the protocol versions, such as "2025-11-25", that a value or a list of values holds."""
    listed = value[:_NAMES] if isinstance(value, list) else [value]
    return [version for version in listed if isinstance(version, str) and REVISION.fullmatch(version)]


def _declared(fields: dict[str, Any], redactor: Redactor) -> list[str]:
    """Return the names of the capabilities or extensions that the server has switched on."""
    names = [name for name, value in fields.items() if value is not None and value is not False]
    # Tools, prompts and resources come first, so that the limit on names never drops them.
    kept = sorted(names, key=lambda name: name not in ITEM_KEYS)[:_NAMES]
    return sorted(name if name in ITEM_KEYS else safe_text(name, redactor, 100) or "" for name in kept)
