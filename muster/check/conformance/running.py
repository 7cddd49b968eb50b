"""Tests a server against every conformance rule, which is a requirement of the MCP specification.

A server that works both with and without the `initialize` handshake is tested once in each way.
"""

from collections.abc import Callable

import msgspec

from muster.check.conformance.peer import NotStarted, Peer
from muster.check.conformance.rules import NAMES, RULES, NotApplicable, Rule
from muster_core.records.check import Check, Era
from muster_core.records.explanation import RuleResult
from muster_core.records.reasons import REASONS
from workers.probe import Exchange, Step, fault


async def run_rules(exchange: Exchange, check: Check, mask: Callable[[str], str]) -> list[RuleResult]:
    """Test the server against each conformance rule, and return the results.

    If the earlier `check` could not talk to the server, nothing is sent and every result is "unmeasured".
    """
    shut = check.outcome == "gated" or check.reason == "credentials_refused"
    silent = check.outcome not in ("up", "degraded") or check.era == "unknown"
    if shut or silent or "throttled" in check.findings:
        why = "the server wants credentials, which you can pass with --header" if shut else None
        return [
            RuleResult(
                name,
                check.era,
                None,
                "unmeasured",
                why or "the check could not start a conversation with the server",
            )
            for name in NAMES
        ]
    rulings = []
    eras: list[Era] = ["modern", "handshake"] if check.dual_era else [check.era]
    for era in eras:
        peer = Peer(
            exchange,
            era,
            check.protocol_version or "" if era == check.era else "",
            has_tools=check.tool_count is not None,
            # If the check could not tell whether the server also speaks older MCP, assume that it does.
            dual_era=check.era == "modern" and check.dual_era is not False,
        )
        rulings += await _run_era(peer)
    return [msgspec.structs.replace(ruling, seen=mask(ruling.seen)) for ruling in rulings]


async def _run_era(peer: Peer) -> list[RuleResult]:
    stopped = "the server answered 429" if peer.exchange.retry_after is not None else await _start(peer)
    rules = {rule.name: rule for rule in RULES if peer.era in rule.eras}
    no_rule = "not tested over HTTP+SSE" if peer.era == "sse" else "this version of MCP has no such rule"
    rulings = []
    for name in NAMES:
        ruling = RuleResult(name, peer.era, peer.version or None, "not_applicable", no_rule)
        if rule := rules.get(name):
            ruling.level, ruling.expected = rule.level, rule.expected
            if stopped:
                ruling.result, ruling.seen = "unmeasured", stopped
            else:
                stopped = await _apply(rule, peer, ruling)
        rulings.append(ruling)
    await peer.end()
    return rulings


async def _start(peer: Peer) -> str | None:
    """Connect to the server as a correct client would, before any conformance rule is tested.

    Return None if that worked, or else a text that says why it did not.
    """
    try:
        await peer.start()
    except NotStarted as refusal:
        return f"a correct {refusal.step.name} got {_seen(refusal.step)}"
    return None


async def _apply(rule: Rule, peer: Peer, ruling: RuleResult) -> str | None:
    """Test one rule, and write its result into `ruling`.

    Return None if testing can go on, or else a text that says why no further rule can be tested.
    """
    safe = rule.name in ("delete", "ended_session") and peer.survives_delete
    if rule.can_break and peer.fragile and not safe:
        ruling.result, ruling.seen = (
            "skipped",
            "the test can crash a server that speaks MCP 2025-03-26 or older",
        )
        return None
    peer.exchange.clock.renew()
    try:
        passed, step, seen, minor = await rule.test(peer)
    except NotApplicable as why:
        ruling.seen = str(why)
        return None
    ruling.result, ruling.seen = "pass" if passed else "fail", seen or _seen(step)
    if minor:
        ruling.level = "should"
    if _says_nothing(step):
        ruling.result = "unmeasured"
    if step.status == 429:
        return "the server answered 429"
    if not passed and peer.deletion is None:
        try:
            await peer.confirm_alive()
        except NotStarted as refusal:
            return f"after {rule.name}, a correct {refusal.step.name} got {_seen(refusal.step)}"
    return None


def _says_nothing(step: Step) -> bool:
    """Return whether the request was stopped before it reached the server, and so proves nothing about it."""
    if step.status is None and step.waiting_for != "reply":
        return True
    # The server has just accepted a correct request, so a bare 403 is its own answer to this wrong one.
    reason = fault(step).reason
    return step.status == 401 or (REASONS[reason].outcome == "unmeasured" and reason != "unexplained_refusal")


def _seen(step: Step) -> str:
    """Return a few words on the reply, such as "400 and error -32020"."""
    if step.status is None:
        return f"no reply ({fault(step).reason})"
    if step.error:
        return f"{step.status} and error {step.error.code}"
    if step.result:
        return f"{step.status} and a result"
    media_type = step.media_type.partition(";")[0]
    return f"{step.status} with {media_type}" if step.succeeded and media_type else str(step.status)
