"""Checks one endpoint for a person, and gathers all that there is to say about it."""

import time
from typing import NamedTuple

from muster.check.conformance.running import run_rules
from muster_core.catalog.masking import mask_url
from muster_core.records.check import FAILING, Check
from muster_core.records.explanation import Explanation
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from workers.explain.explaining import explain
from workers.explain.mask import Mask
from workers.explain.steps import show_steps
from workers.probe import OwnerHeaders, Prober, ProbeResult

_AUTH_COLUMNS = (
    "auth_kind",
    "oauth_pkce",
    "oauth_client_id_metadata",
    "oauth_registration",
    "oauth_issuer_host",
    "identity_provider",
)
_AUTH_FINDINGS = ("oauth_", "challenge_", "login_")


class CheckOptions(NamedTuple):
    owner: OwnerHeaders
    verbose: bool = False
    conformance: bool = False
    strict: bool = False
    expected_tools: str | None = None


async def examine(settings: Settings, url: str, options: CheckOptions) -> tuple[Check, Explanation]:
    mask = Mask(url, options.owner)
    job = Job(url=mask_url(url), secret_url=url, round=int(time.time()), deep=True)
    async with Prober(settings, region="local", interactive=True, owner=options.owner) as prober:
        result = await prober.check(job)
        answered = (
            result.check.outcome in ("up", "degraded", "gated")
            or result.check.reason == "unexplained_refusal"
        )
        if options.owner.headers and answered and result.seen.retry_after is None:
            async with Prober(settings, region="local", interactive=True) as stranger:
                _adopt_auth(result, await stranger.check(job))
        check, explanation = result.check, explain(result, url, options.owner, settings, options.verbose)
        if options.conformance and check.reason != "invalid_url":
            async with prober.exchange(url) as exchange:
                explanation.conformance = await run_rules(exchange, check, mask.text)
            if options.verbose:
                explanation.conformance_exchange = show_steps(exchange.steps, None, mask, verbose=True)
    _conclude(check, explanation, options)
    return check, explanation


def _adopt_auth(inside: ProbeResult, outside: ProbeResult) -> None:
    """The auth posture is what a stranger meets, whatever the owner's headers opened."""
    if inside.check.reason == "unexplained_refusal" and outside.check.outcome == "gated":
        # A stranger is shown a login, so it is the server that refuses these credentials.
        inside.check.outcome, inside.check.reason = "gated", "forbidden"
    for column in _AUTH_COLUMNS:
        setattr(inside.check, column, getattr(outside.check, column))
    inside.check.findings = sorted(
        [code for code in inside.check.findings if not code.startswith(_AUTH_FINDINGS)]
        + [code for code in outside.check.findings if code.startswith(_AUTH_FINDINGS)]
    )
    if inside.observation and outside.observation:
        inside.observation.auth_chain = outside.observation.auth_chain


def _conclude(check: Check, explanation: Explanation, options: CheckOptions) -> None:
    objections, rulings = explanation.objections, explanation.conformance or []
    expected = options.expected_tools
    if expected and check.tool_hash != expected and check.outcome != "unmeasured":
        objections.append(
            f"The tool list's hash is {check.tool_hash}, not the expected {expected}."
            if check.tool_hash
            else "No tool list was read, so it is not the expected one."
        )
    failed = [
        ruling.rule
        for ruling in rulings
        if ruling.result == "fail" and (options.strict or ruling.level == "must")
    ]
    if failed:
        objections.append(f"Conformance fails on {', '.join(dict.fromkeys(failed))}.")
    if options.strict and (
        warnings := [found.code for found in explanation.review if found.level == "warning"]
    ):
        objections.append(f"--strict fails on {', '.join(warnings)}.")

    if objections or check.outcome in FAILING:
        explanation.exit_code = 1
    elif check.outcome == "unmeasured":
        explanation.exit_code = 3
    elif any(ruling.result == "unmeasured" for ruling in rulings):
        objections.append("Conformance could not be measured in full.")
        explanation.exit_code = 3
