"""Defines each conformance rule: what the specification asks for, and the request that tests it."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from muster.check.conformance.peer import SESSION, VERSION, Changes, Peer
from muster_core.records.check import Era
from muster_core.records.explanation import Level
from workers.probe import METHOD_NOT_FOUND, OFFERED, UNSUPPORTED_VERSION, Step, answered, is_local

FOREIGN_ORIGIN = "https://foreign.invalid"
_NO_VERSION = "2099-01-01"
_PARSE_ERROR = -32700
_HEADER_MISMATCH = -32020
_LISTINGS = 3
_PAGES = 20


class RuleAttempt(NamedTuple):
    """Holds whether a server passed the test of one conformance rule, and the request that decided it."""

    passed: bool
    step: Step
    seen: str = ""
    """A few words on what the server did, if the HTTP status and JSON-RPC error of `step` do not say it."""
    minor: bool = False
    """Whether only a lesser part of the rule failed, such as the right status with the wrong error code.

    The official conformance suite treats such a failure as a warning.
    """


class NotApplicable(Exception):
    """Signals that a rule does not apply to this server. The message says why."""


class Rule(NamedTuple):
    """Describes one requirement of the MCP specification, and the function that tests a server for it.

    `eras` lists the styles of the protocol that have the requirement: `modern` (no sessions), `handshake`
    (begins with `initialize`) or `sse` (the older HTTP+SSE transport).
    """

    name: str
    eras: tuple[Era, ...]
    level: Level
    expected: str
    test: Callable[[Peer], Awaitable[RuleAttempt]]
    can_break: bool = False
    """Whether the test can crash an old server, in which case it is skipped for such servers."""


def _code(step: Step) -> int | None:
    return step.error.code if step.error else None


def _refused(step: Step) -> bool:
    return 400 <= (step.status or 0) < 500


def _need_session(peer: Peer) -> None:
    if not peer.session:
        raise NotApplicable("the server issues no session")


async def _malformed_json(peer: Peer) -> RuleAttempt:
    step = await peer.post_bytes(b'{"jsonrpc": "2.0", "id": 1, "method": ')
    return RuleAttempt(_refused(step) or (step.succeeded and _code(step) == _PARSE_ERROR), step)


async def _unknown_method(peer: Peer) -> RuleAttempt:
    step = await peer.ask(method="muster/unknown")
    return RuleAttempt(_code(step) == METHOD_NOT_FOUND and (peer.era != "modern" or step.status == 404), step)


async def _unsupported_modern_version(peer: Peer) -> RuleAttempt:
    step = await peer.ask({VERSION: _NO_VERSION}, version=_NO_VERSION)
    listed = step.error is not None and bool(step.error.versions)
    return RuleAttempt(step.status == 400 and _code(step) == UNSUPPORTED_VERSION and listed, step)


async def _unsupported_version_header(peer: Peer) -> RuleAttempt:
    if peer.version < "2025-06-18":
        raise NotApplicable("the header came with MCP 2025-06-18")
    step = await peer.ask({VERSION: _NO_VERSION})
    return RuleAttempt(step.status == 400, step)


async def _version_negotiation(peer: Peer) -> RuleAttempt:
    step = await peer.initialize(_NO_VERSION)
    if not (step.result and answered(step)):
        # The specification allows an error here: its own example refuses an unknown version.
        return RuleAttempt(step.error is not None and (step.status or 0) < 500, step)
    if (session := step.headers.get("mcp-session-id")) and not peer.fragile:
        await peer.bare("DELETE", {SESSION: session})
    version = step.result.version
    return RuleAttempt(version not in (None, _NO_VERSION), step, f"answered with {version or 'no version'}")


def _is_mismatch(step: Step) -> RuleAttempt:
    """Pass if the server refused the request with 400 and the error for a header mismatch."""
    return RuleAttempt(step.status == 400 and _code(step) == _HEADER_MISMATCH, step)


def _is_method_mismatch(step: Step) -> RuleAttempt:
    """Pass if the server refused the request with 400 and the error for a header mismatch.

    A 400 with any other error also fails, but is marked as a minor failure.
    """
    return _is_mismatch(step)._replace(minor=step.status == 400 and _code(step) != _HEADER_MISMATCH)


async def _missing_version_header(peer: Peer) -> RuleAttempt:
    tried = _is_mismatch(await peer.ask({VERSION: None}))
    if not tried.passed and peer.dual_era and (tried.step.succeeded or tried.step.status == 400):
        raise NotApplicable("a server that also speaks older MCP may read this as a 2025-03-26 request")
    return tried


async def _missing_method_header(peer: Peer) -> RuleAttempt:
    return _is_method_mismatch(await peer.ask({"Mcp-Method": None}))


async def _mismatched_version_header(peer: Peer) -> RuleAttempt:
    # The body's version may be unsupported too, and the specification ranks neither error first.
    step = await peer.ask(version=OFFERED)
    return RuleAttempt(step.status == 400 and _code(step) in (_HEADER_MISMATCH, UNSUPPORTED_VERSION), step)


async def _mismatched_method_header(peer: Peer) -> RuleAttempt:
    return _is_method_mismatch(await peer.ask({"Mcp-Method": "prompts/list"}))


async def _stable_order(peer: Peer) -> RuleAttempt:
    """Read the tool list several times, and pass if the tools always come in the same order."""
    orders: list[tuple[int, ...]] = []
    while peer.has_tools and len(orders) < _LISTINGS:
        keys: list[int] = []
        cursor = None
        for _ in range(_PAGES):
            step = await peer.ask(params=None if cursor is None else {"cursor": cursor})
            page = step.result.page if step.result else None
            # An empty cursor is valid, but some servers use it to mark the last page. They then refuse
            # the next request, or repeat a page.
            if cursor == "" and (page is None or set(keys).issuperset(page.keys)):
                break
            if page is None:
                return RuleAttempt(False, step)
            keys += page.keys
            if (cursor := page.cursor) is None:
                break
        orders.append(tuple(keys))
    if not orders or len(orders[0]) < 2:
        raise NotApplicable("the server has fewer than two tools")
    if len(set(map(frozenset, orders))) > 1 and not cursor:
        raise NotApplicable("the set of tools changed during the test")
    stable = len(set(orders)) == 1
    return RuleAttempt(stable, step, "the same order" if stable else "the order changed")


async def _foreign_origin(peer: Peer) -> RuleAttempt:
    """Test whether the server refuses a request that comes from another site's page.

    The rule protects against DNS rebinding. As in the official suite, a server on loopback may therefore
    refuse because of either the Origin header or the Host header.
    """
    local = is_local(peer.exchange.url)
    origin: Changes = {"Origin": FOREIGN_ORIGIN}
    for changes in [origin] + [origin | {"Host": FOREIGN_ORIGIN.partition("//")[2]}] * local:
        step = await (peer.bare("GET", changes) if peer.era == "sse" else peer.ask(changes))
        if not step.succeeded:
            break
    if step.succeeded and not local:
        raise NotApplicable("a server that is not on loopback may accept any origin")
    return RuleAttempt(_refused(step), step)


async def _cors_preflight(peer: Peer) -> RuleAttempt:
    """Test whether a server that offers CORS lets a browser use the headers that MCP needs."""
    names = ["content-type", VERSION.lower()]
    names += ["mcp-method", "mcp-name"] * (peer.era == "modern") + [SESSION.lower()] * bool(peer.session)
    url = peer.exchange.url
    for origin in (FOREIGN_ORIGIN, f"{url.scheme}://{url.netloc.decode()}"):
        step = await peer.preflight(origin, names)
        if step.status is None or step.status == 429 or step.status > 501 or step.status == 500:
            return RuleAttempt(False, step)
        if step.headers.get("access-control-allow-origin") in ("*", origin):
            break
    else:
        raise NotApplicable("the server offers no CORS to the origins tried")
    if not step.succeeded:
        return RuleAttempt(False, step)
    if lacking := _not_listed(names, step.headers.get("access-control-allow-headers", "")):
        return RuleAttempt(False, step, f"Access-Control-Allow-Headers lacks {lacking}")
    if peer.session:
        reply = await peer.ask({"Origin": origin})
        exposed = reply.headers.get("access-control-expose-headers", "")
        if reply.succeeded and (lacking := _not_listed([SESSION.lower()], exposed)):
            return RuleAttempt(False, reply, f"Access-Control-Expose-Headers lacks {lacking}")
    return RuleAttempt(True, step)


def _not_listed(names: list[str], header: str) -> str:
    """Return the names that a comma-separated header lacks, or "" if it has them all or has "*"."""
    listed = {name.strip() for name in header.lower().split(",")}
    return "" if "*" in listed else ", ".join(name for name in names if name not in listed)


def _not_allowed(verb: str) -> Callable[[Peer], Awaitable[RuleAttempt]]:
    """Return a test that passes if the server answers this HTTP method with 405."""

    async def test(peer: Peer) -> RuleAttempt:
        if peer.dual_era:
            raise NotApplicable("the server also speaks older MCP, in which this request is valid")
        step = await peer.bare(verb)
        return RuleAttempt(step.status == 405, step)

    return test


async def _get_stream(peer: Peer) -> RuleAttempt:
    step = await peer.bare("GET")
    return RuleAttempt(
        step.status == 405 or (step.succeeded and "text/event-stream" in step.media_type), step
    )


async def _missing_session(peer: Peer) -> RuleAttempt:
    _need_session(peer)
    step = await peer.ask({SESSION: None})
    if answered(step):
        raise NotApplicable("the server does not require its session")
    return RuleAttempt(step.status == 400, step)


async def _delete_session(peer: Peer) -> RuleAttempt:
    _need_session(peer)
    step = peer.deletion = await peer.bare("DELETE")
    return RuleAttempt(step.succeeded or step.status == 405, step)


async def _ended_session(peer: Peer) -> RuleAttempt:
    _need_session(peer)
    if not (peer.deletion and peer.deletion.succeeded):
        raise NotApplicable("the server did not end the session")
    step = await peer.ask()
    return RuleAttempt(step.status == 404, step)


_MODERN: tuple[Era, ...] = ("modern",)
_HANDSHAKE: tuple[Era, ...] = ("handshake",)
_OLDER: tuple[Era, ...] = ("handshake", "sse")
_ALL: tuple[Era, ...] = ("modern", "handshake", "sse")
_MISMATCH = "400 and error -32020"

# A rule is a "must" only where the specification says MUST.
# Rules are tested in this order, so those that end the session come last. A name appears more than once
# if the eras of MCP ask for different things.
RULES = [
    Rule("malformed_json", _ALL, "should", "a 4xx status, or error -32700", _malformed_json, can_break=True),
    Rule("unknown_method", _MODERN, "must", "404 and error -32601", _unknown_method),
    Rule("unknown_method", _OLDER, "should", "error -32601", _unknown_method, can_break=True),
    Rule(
        "unsupported_version",
        _MODERN,
        "must",
        "400 and error -32022 with the supported versions",
        _unsupported_modern_version,
    ),
    Rule("unsupported_version", _HANDSHAKE, "must", "400", _unsupported_version_header),
    Rule(
        "version_negotiation",
        _HANDSHAKE,
        "must",
        "a version that it supports, or an error",
        _version_negotiation,
    ),
    Rule("missing_version_header", _MODERN, "must", _MISMATCH, _missing_version_header),
    Rule("missing_method_header", _MODERN, "must", _MISMATCH, _missing_method_header),
    Rule("mismatched_version_header", _MODERN, "must", f"{_MISMATCH} or -32022", _mismatched_version_header),
    Rule("mismatched_method_header", _MODERN, "must", _MISMATCH, _mismatched_method_header),
    Rule("stable_order", _MODERN, "should", "the same order of tools three times", _stable_order),
    Rule("foreign_origin", _ALL, "must", "a 4xx status", _foreign_origin),
    Rule(
        "cors_preflight",
        ("modern", "handshake"),
        "should",
        "2xx with MCP's headers allowed, and a session's header exposed",
        _cors_preflight,
    ),
    Rule("get", _MODERN, "should", "405", _not_allowed("GET")),
    Rule("get", _HANDSHAKE, "must", "an event stream, or 405", _get_stream),
    Rule("missing_session", _HANDSHAKE, "should", "400", _missing_session),
    Rule("delete", _MODERN, "should", "405", _not_allowed("DELETE")),
    Rule("delete", _HANDSHAKE, "should", "2xx, or 405", _delete_session, can_break=True),
    Rule("ended_session", _HANDSHAKE, "must", "404", _ended_session, can_break=True),
]
NAMES = list(dict.fromkeys(rule.name for rule in RULES))
