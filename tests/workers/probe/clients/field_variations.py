"""Each field of a valid reply: missing, null, of another type, or with a value that clients look at."""

import json

from tests.workers.probe.clients.altered import IDENTITY, MISSING, altered, both_eras, sets
from tests.workers.probe.wire import EVENTS, event, reply

KINDS = [MISSING, None, 7, "text", [], {}]
ENVELOPE = ["jsonrpc", "id", "result", "error", "extra", "result _meta"]
CAPABILITIES = """capabilities, capabilities tools, capabilities tools listChanged, capabilities prompts,
    capabilities resources subscribe, capabilities logging, capabilities completions,
    capabilities experimental, capabilities experimental x, capabilities extensions,
    capabilities extensions x, capabilities tasks, capabilities tasks requests tools call,
    capabilities other, instructions"""
INITIALIZE = """protocolVersion, serverInfo, serverInfo name, serverInfo version, serverInfo title,
    serverInfo description, serverInfo websiteUrl, serverInfo icons, serverInfo icons 0 src"""
MODERN = f"resultType, ttlMs, cacheScope, _meta {IDENTITY}"
LIST = "tools, tools 0, nextCursor, _meta progressToken"
TOOL = """name, title, description, inputSchema, inputSchema type, inputSchema $schema,
    inputSchema properties, inputSchema properties x, inputSchema required, outputSchema, outputSchema type,
    outputSchema $schema, outputSchema properties, outputSchema properties x, outputSchema required,
    annotations, annotations title, annotations readOnlyHint, execution, execution taskSupport, icons,
    icons 0 sizes, icons 0 theme, _meta"""


def header(name="Region", kind="string"):
    return {"type": kind, "x-mcp-header": name}


VALUES = {
    "protocolVersion": [
        "2024-10-07",
        "2024-11-05",
        "2025-03-26",
        "2025-06-18",
        "2026-07-28",
        "2025-01-01",
        "",
    ],
    "capabilities tools": [True, False],
    "capabilities tools listChanged": [True, 1, "true", "No", 0.5],
    "capabilities logging": [True],
    "supportedVersions": ["2026-07-28", ["2026-07-28", 7], ["2025-11-25", "2026-07-28"]],
    "resultType": ["input_required", ""],
    "ttlMs": [-1, 1.5, 2.0, "60", True, 2**53],
    "cacheScope": ["public", "PUBLIC"],
    "nextCursor": ["", False],
    "tools 0 name": ["", "a b"],
    "tools 0 inputSchema type": ["array", ["object"]],
    "tools 0 inputSchema required": [[7], True],
    "tools 0 inputSchema properties x": [True, 1, {"type": "text"}, {"$ref": "#/nowhere"}],
    "tools 0 inputSchema properties": [
        {"x": header()},
        {"x": {"properties": {"y": header(kind="integer")}}},
        {"x": {"default": header("a b")}},
        {"x-mcp-header": {}},
        {"x": header("")},
        {"x": header("a b")},
        {"x": header(7)},
        {"x": header(kind="number")},
        {"x": header(kind=["string", "null"])},
        {"x": header(), "y": header("REGION")},
        {"x": {"items": header()}},
        {"x": {"anyOf": [header()]}},
    ],
    "tools 0 outputSchema type": ["array"],
    "tools 0 outputSchema $schema": ["https://json-schema.org/draft/2020-12/schema"],
    "tools 0 outputSchema $id": ["urn:own:tool"],
    "tools 0 outputSchema $defs": [{"unused": {"type": "text"}}],
    "tools 0 outputSchema": [
        {"type": "object", "properties": {"x": {"$ref": "#/$defs/x"}}, "$defs": {"x": x}}
        for x in ({"type": "text"}, {"items": {"$ref": "#/$defs/x"}})
    ],
    "tools 0 outputSchema properties x": [
        True,
        {"type": "text"},
        {"type": ["string", "null"]},
        {"type": None},
        {"$ref": "#"},
        {"$ref": "#/nowhere"},
        {"$ref": "other.json"},
        {"$ref": "http://json-schema.org/draft-07/schema#"},
        {"nullable": True},
        {"type": "string", "nullable": True},
        {"type": "string", "required": True},
        {"type": "number", "exclusiveMinimum": True},
        {"type": "string", "maxLength": None},
        {"type": "string", "format": "unheard-of", "description": None},
        {"enum": []},
        {"id": "x", "type": "string"},
        {"anyOf": [{"items": {"type": "int"}}]},
        *({"pattern": text} for text in (r"^[\w\-.]+\/\p{L}\\_$", r"a\-b", r"\Aa\Z", "(?P<x>a)", r"[\w-.]")),
    ],
    "tools 0 annotations readOnlyHint": ["false", 0],
    "tools 0 execution taskSupport": ["optional"],
    "tools 0 icons 0 sizes": [["48x48"], [48]],
}


def _paths(listed, prefix=""):
    return [prefix + " ".join(path.split()) for path in listed.split(",")]


def _cases(era, method, paths, make=altered, kinds=KINDS):
    for path in paths:
        for value in kinds + VALUES.get(path.removeprefix("result "), []) * (kinds is KINDS):
            shown = "missing" if value is MISSING else json.dumps(value)
            yield f"{era} {method}: {path} {shown}", make(era, method, sets(path, value))


def _in_an_event(era, method, send):
    return altered(
        era, method, lambda message, _: send(message, lambda sent: reply(event(sent), 200, EVENTS))
    )


def _one_of_two(era, method, send):
    servers = {name: altered(name) for name in ("modern", "handshake")}
    servers[era.split()[-1]] = altered(era.split()[-1], method, send)
    return both_eras(**servers)


def _in_both(_, method, send):
    return both_eras(altered("modern", method, send), altered("handshake", method, send))


_LISTED = [
    *_paths(LIST, "result "),
    *_paths(f"{TOOL}, outputSchema $defs, outputSchema $id", "result tools 0 "),
]
_FEW = [MISSING, None, []]
_SAMPLE = _paths("nextCursor, ttlMs, tools 0 inputSchema, tools 0 inputSchema type, tools 0 title", "result ")

HANDSHAKE_FIELDS = dict(
    [
        *_cases("handshake", "initialize", _paths(f"{INITIALIZE}, {CAPABILITIES}", "result ")),
        *_cases("handshake", "initialize", ENVELOPE, kinds=_FEW),
        *_cases("handshake", "tools/list", [*ENVELOPE, *_LISTED, "result resultType", "result ttlMs"]),
        *(
            (f"{name} in an event", server)
            for name, server in _cases("handshake", "tools/list", ENVELOPE, _in_an_event, [MISSING, None, 7])
        ),
        *_cases("sse", "initialize", _paths("protocolVersion, capabilities tools", "result ")),
        *_cases("sse", "tools/list", [*ENVELOPE, *_SAMPLE], kinds=[MISSING, None, 7]),
    ]
)
MODERN_FIELDS = dict(
    [
        *_cases("modern", "server/discover", _paths(f"supportedVersions, {MODERN}", "result ")),
        *_cases("modern", "server/discover", [*ENVELOPE, *_paths(CAPABILITIES, "result ")], kinds=_FEW),
        *_cases("modern", "tools/list", [*ENVELOPE, *_LISTED, *_paths(MODERN, "result ")]),
        *_cases("both eras, modern", "tools/list", _SAMPLE, _one_of_two, _FEW),
        *_cases("both eras, modern", "server/discover", ["result capabilities tools"], _one_of_two, _FEW),
        *_cases("both eras, handshake", "tools/list", _SAMPLE, _one_of_two, _FEW),
        *_cases("both eras, handshake", "initialize", ["result serverInfo version"], _one_of_two, _FEW),
        *_cases("both eras", "tools/list", _SAMPLE, _in_both, _FEW),
    ]
)
