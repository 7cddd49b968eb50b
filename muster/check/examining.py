"""Checks one URL for `muster check`, and builds the report about it."""

import time
from urllib.parse import parse_qsl, urlsplit

from msgspec.structs import replace

from muster.check.baseline import compare_with
from muster.check.calls import CallRunner
from muster.check.options import CheckOptions, with_token
from muster.check.report import Report, exit_code_of
from muster_core.catalog.access import Login
from muster_core.catalog.detector import is_credential
from muster_core.catalog.masking import mask_url, secrets_in
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from workers.explain.explaining import explain
from workers.explain.mask import Mask
from workers.explain.steps import show_steps
from workers.probe import Prober, ProbeResult

_AUTH_COLUMNS = (
    "auth_kind",
    "oauth_pkce",
    "oauth_client_id_metadata",
    "oauth_registration",
    "oauth_issuer_host",
    "identity_provider",
)
_AUTH_FINDINGS = ("oauth_", "challenge_", "login_")


async def examine(
    settings: Settings, url: str, options: CheckOptions, stranger: ProbeResult | None = None
) -> Report:
    """Check the URL, run any further tests that the options ask for, and return the report.

    A check with headers also needs one without them, to see how the server asks for a login. Pass that check
    as `stranger` if it has already been made.
    """
    mask = Mask(url, options.owner)
    calls = CallRunner(options, mask)
    async with Prober(settings, region="local", interactive=True, owner=options.owner) as prober:
        result = await prober.check(_job(url, _login(options)), then=calls)
        if result.seen.token:
            options = with_token(options, result.seen.token.value)
            mask = Mask(url, options.owner)
        answered = (
            result.check.outcome in ("up", "degraded", "gated")
            or result.check.reason == "unexplained_refusal"
        )
        if options.owner.headers and answered and result.seen.retry_after is None:
            _adopt_auth(result, stranger or await probe_as_stranger(settings, url))
        if result.check.outcome == "gated" and _gave_credentials(url, options):
            result.check.outcome, result.check.reason = "degraded", "credentials_refused"
        check, explanation = result.check, explain(result, url, options.owner, settings, options.verbose)
        if options.conformance and check.reason != "invalid_url":
            from muster.check.conformance.running import run_rules

            async with (
                Prober(settings, region="local", interactive=True, owner=options.owner) as with_any_token,
                with_any_token.exchange(url) as exchange,
            ):
                explanation.conformance = await run_rules(exchange, check, mask.text)
            if options.verbose:
                explanation.conformance_exchange = show_steps(exchange.steps, None, mask, verbose=True)
    return conclude(Report(check, explanation, calls.extras), options, calls)


async def probe_as_stranger(settings: Settings, url: str) -> ProbeResult:
    """Check the URL without any of the user's headers."""
    async with Prober(settings, region="local", interactive=True) as prober:
        return await prober.check(_job(url))


def _job(url: str, login: Login | None = None) -> Job:
    return Job(url=mask_url(url), secret_url=url, round=int(time.time()), deep=True, login=login)


def _login(options: CheckOptions) -> Login | None:
    """Return the login to use for a server that was picked from a file of servers, or None.

    The file's row may give an OAuth client, and a tool to call as a health check. Any `--header` options are
    merged in. If `--call` names the same tool, the health check is dropped so that the tool is called only
    once.
    """
    if not (row := options.listed):
        return None
    tool = "" if options.call and options.call.name == row.tool else row.tool
    return replace(row, headers=options.owner.headers, tool=tool)


def _gave_credentials(url: str, options: CheckOptions) -> bool:
    """Return whether the user gave credentials, even empty ones, in a header or in the URL.

    Other headers, and keys in the URL's path, may only name a tenant. They count only with --strict.
    """
    given = [*options.owner.headers.items(), *parse_qsl(urlsplit(url).query, keep_blank_values=True)]
    return (
        any(is_credential(name, value) for name, value in given)
        or "@" in urlsplit(url).netloc
        or (options.strict and bool(options.owner.headers or secrets_in(url)))
    )


def _adopt_auth(inside: ProbeResult, outside: ProbeResult) -> None:
    """Copy the facts about the server's login from the check without headers to the check with them.

    The report should describe the login that a new client meets, which the user's headers may have bypassed.
    """
    if inside.check.reason == "unexplained_refusal" and outside.check.outcome == "gated":
        # Without the headers the server asks for a login, so it is alive and refuses these credentials.
        inside.check.outcome, inside.check.reason = "gated", "forbidden"
    for column in _AUTH_COLUMNS:
        setattr(inside.check, column, getattr(outside.check, column))
    inside.check.findings = sorted(
        [code for code in inside.check.findings if not code.startswith(_AUTH_FINDINGS)]
        + [code for code in outside.check.findings if code.startswith(_AUTH_FINDINGS)]
    )
    if inside.observation and outside.observation:
        inside.observation.auth_chain = outside.observation.auth_chain


def conclude(report: Report, options: CheckOptions, calls: CallRunner) -> Report:
    """Set the report's exit code from its outcome and from the tests that the user asked for."""
    check, explanation, _ = report
    explanation.exit_code = exit_code_of(check.outcome)
    rulings, expected = explanation.conformance or [], options.expected_tools
    if expected and check.tool_hash != expected and check.outcome != "unmeasured":
        report.add_objection(
            f"The tool list's hash is {check.tool_hash}, not the expected {expected}."
            if check.tool_hash
            else "--expect-tools fails, because the tool list could not be read."
        )
    failed = [
        ruling.rule
        for ruling in rulings
        if ruling.result == "fail" and (options.strict or ruling.level == "must")
    ]
    if failed:
        report.add_objection(f"Conformance fails on {', '.join(dict.fromkeys(failed))}.")
    if options.strict and (
        warnings := [found.code for found in explanation.review if found.level == "warning"]
    ):
        report.add_objection(f"--strict fails on {', '.join(warnings)}.")
    if not explanation.exit_code and any(ruling.result == "unmeasured" for ruling in rulings):
        report.add_objection("Some conformance rules could not be tested.", 3)
    calls.conclude(report)
    if options.saved:
        compare_with(options.saved, report, calls.mask, options.strict)
    return report
