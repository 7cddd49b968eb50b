"""Tells which SDK a server is built with, from the replies that a check gets anyway.

Each SDK has habits that the protocol leaves open, such as the order of keys in JSON, and handwritten code
rarely shares them. The version that a server reports is not used, because its author can set it to anything.
"""

import re
from collections.abc import Callable

from workers.probe.judging.observation import Observation
from workers.probe.steps.step import Step

Sign = Callable[[list[Step], Observation], bool]

_OPENERS = ("tools/list", "server/discover", "initialize", "stream")
_JSONRPC_FIRST = rb'\{"jsonrpc":"2\.0","id":\d+,"result":\{'


def _sends(pattern: bytes) -> Sign:
    """Return a function that tests whether a reply to one of a check's first requests matches the pattern.

    The replies searched are those to `initialize`, `server/discover`, `tools/list` and the GET of an event
    stream.
    """
    search = re.compile(pattern).search
    return lambda steps, _: any(search(step.excerpt) for step in steps if step.name in _OPENERS)


def _accepts_as_json(steps: list[Step], _: Observation) -> bool:
    return any(step.status == 202 and step.media_type == "application/json" for step in steps)


def _names_itself(_: list[Step], observation: Observation) -> bool:
    return bool(observation.first_page and observation.first_page.identified)


def _has_fastmcp_tools(observation: Observation) -> bool:
    first = observation.first_page
    return bool(first and first.page and first.page.by_fastmcp)


_RESULT_FIRST = _sends(rb'\{"result":\{"(?:protocolVersion|supportedVersions|tools)":')

SIGNS: tuple[tuple[str, tuple[Sign, ...]], ...] = (
    # The Python SDK 1.x refuses the modern opening request with these words.
    (
        "python",
        (_sends(rb'\A\{"jsonrpc":"2\.0","id":"server-error","error":\{"code":-32600,'),),
    ),
    # The Python SDK 1.x makes the handshake in this way.
    (
        "python",
        (
            _accepts_as_json,
            _sends(_JSONRPC_FIRST + rb'"protocolVersion":"[\d-]+","capabilities":\{"experimental":\{'),
        ),
    ),
    # The Python SDK 2.x sorts a result's keys, but puts `_meta` last.
    (
        "python",
        (
            _names_itself,
            _sends(_JSONRPC_FIRST + rb'"cacheScope":"\w+",(?:"nextCursor"|"resultType")'),
        ),
    ),
    # Both versions of the Python SDK open an HTTP+SSE stream in this way.
    ("python", (_sends(rb"event: endpoint\r\ndata: [^\r]*\?session_id=[0-9a-f]{32}\r\n"),)),
    # The C# SDK puts the result first too, but `id` before `jsonrpc`.
    ("typescript", (_RESULT_FIRST, _sends(rb'\},"jsonrpc":"2\.0","id":\d+\}'))),
    # This row is for a reply so long that the excerpt lacks its end.
    ("typescript", (_RESULT_FIRST, _sends(rb'"code":-32000,"message":"Bad Request: [^"]*"\},"id":null\}'))),
)
"""Each row has an SDK's name and tests for its habits. The first row whose tests all pass names the SDK."""


def sdk_of(steps: list[Step], observation: Observation) -> str | None:
    """Return the name of the SDK that the server is built with, judging by the habits in its replies.

    Return "unknown" if the replies fit no known SDK, and None if the server never spoke MCP.
    """
    if not observation.spoke:
        return None
    sdk = next((name for name, signs in SIGNS if all(sign(steps, observation) for sign in signs)), "unknown")
    # A gateway forwards FastMCP's marks on tools, so they count only with the Python SDK's own signs.
    return "python-fastmcp" if sdk == "python" and _has_fastmcp_tools(observation) else sdk
