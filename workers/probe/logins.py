"""Chooses the login and the token with which a check is made, and decides what a refused token means.

There are two kinds of token. With an OAuth client's secret, the probe gets a token itself. The token of a
sign-in, which the operator made with `muster login`, comes with the job. Any other login is sent as it is.
"""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from datetime import datetime

from msgspec.structs import replace

from muster_core.records.jobs import Job
from workers.probe.mcp.oauth_tokens import fetch_token, is_current
from workers.probe.net.urls import parse_url
from workers.probe.result import ProbeResult
from workers.probe.sending.exchange import Exchange

_Check = Callable[[Job], Awaitable[ProbeResult]]


async def log_in_and_check(
    job: Job,
    check: _Check,
    exchange_with: Callable[[str], AbstractAsyncContextManager[Exchange]],
    now: Callable[[], datetime],
) -> ProbeResult:
    """Run `check`, after getting an OAuth token if the job's login needs a new one.

    `check` sends whatever login and token its job has. `exchange_with` opens an exchange with a token URL.
    """
    if job.login and job.login.signed_in:
        return await _check_signed_in(job, check, now)
    if not (job.login and (client := job.login.oauth)):
        return await check(job)
    started = now().timestamp()
    if job.token and is_current(job.token, client, started):
        result = await check(job)
        # A token can be revoked before it expires, so a refused token is replaced and tried once more.
        if result.check.reason != "credentials_refused":
            return result
    async with exchange_with(client.token_url) as exchange:
        token = await fetch_token(exchange, client, parse_url(job.real_url).copy_with(userinfo=b""), started)
    result = await check(replace(job, token=token))
    result.seen.token = token
    return result


async def _check_signed_in(job: Job, check: _Check, now: Callable[[], datetime]) -> ProbeResult:
    """Run the check with a sign-in's access token, or without any login if there is no valid token.

    Only the dispatcher can replace the token, so a refusal measures nothing until it has done that.
    """
    if not (token := job.token) or now().timestamp() >= token.ends_at:
        return await check(replace(job, login=None, token=None))
    result = await check(job)
    counts = token.last_chance and now().timestamp() < token.ends_at
    if result.check.reason == "credentials_refused" and not counts:
        result.check.outcome, result.check.reason = "unmeasured", "token_refused"
    return result
