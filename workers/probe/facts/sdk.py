"""Tells the SDK behind a server from the replies that a check gets anyway.

The signs are habits of serialising that the protocol leaves open, so code written by hand rarely has them.
A version that the server gives is no sign: its author may set any. Where no row fits, the SDK is `unknown`.
"""

import re
from collections.abc import Callable

from workers.probe.judging.observation import Observation
from workers.probe.steps.step import Step

Sign = Callable[[list[Step], Observation], bool]

_OPENERS = ("tools/list", "server/discover", "initialize", "stream")
_JSONRPC_FIRST = rb'\{"jsonrpc":"2\.0","id":\d+,"result":\{'


def _sends(pattern: bytes) -> Sign:
    """The start of some reply has this."""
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
    # 1.x, in its refusal of the opening request.
    (
        "python",
        (_sends(rb'\A\{"jsonrpc":"2\.0","id":"server-error","error":\{"code":-32600,'),),
    ),
    # 1.x, in the handshake.
    (
        "python",
        (
            _accepts_as_json,
            _sends(_JSONRPC_FIRST + rb'"protocolVersion":"[\d-]+","capabilities":\{"experimental":\{'),
        ),
    ),
    # 2.x sorts a result's keys, but puts `_meta` last.
    (
        "python",
        (
            _names_itself,
            _sends(_JSONRPC_FIRST + rb'"cacheScope":"\w+",(?:"nextCursor"|"resultType")'),
        ),
    ),
    # Both, over HTTP+SSE.
    ("python", (_sends(rb"event: endpoint\r\ndata: [^\r]*\?session_id=[0-9a-f]{32}\r\n"),)),
    # The C# SDK puts the result first too, but `id` before `jsonrpc`.
    ("typescript", (_RESULT_FIRST, _sends(rb'\},"jsonrpc":"2\.0","id":\d+\}'))),
    # For a reply so long that its end is not kept.
    ("typescript", (_RESULT_FIRST, _sends(rb'"code":-32000,"message":"Bad Request: [^"]*"\},"id":null\}'))),
)
"""The first row with all its signs names the SDK."""


def sdk_of(steps: list[Step], observation: Observation) -> str | None:
    if not observation.spoke:
        return None
    sdk = next((name for name, signs in SIGNS if all(sign(steps, observation) for sign in signs)), "unknown")
    # A gateway forwards FastMCP's marks on tools, so they count only with the Python SDK's own signs.
    return "python-fastmcp" if sdk == "python" and _has_fastmcp_tools(observation) else sdk
