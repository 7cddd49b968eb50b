"""Decides when a check reviews a server's login or tools: in a deep check, and whenever they have changed.

The job says what the previous check saw. A check that has review results is marked as `reviewed`, so that its
findings replace the earlier ones in the published statistics.
"""

import msgspec

from muster_core.records.check import LOOK_ALIKE_AUTH, Check
from muster_core.records.jobs import Job
from muster_core.records.tool_credit import has_credit
from workers.probe.facts.auth import read_auth
from workers.probe.facts.review import review
from workers.probe.facts.review.rules import ToolFinding
from workers.probe.judging.observation import Observation
from workers.probe.sending.document import OtherHosts
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.clock import Clock

SMALL_LIST_BYTES = 32 * 2**10
"""A new tool list up to this size is reviewed even if the endpoint has no allowance left for storing it."""


async def review_login(
    check: Check, job: Job, exchange: Exchange, observation: Observation, others: OtherHosts | None
) -> None:
    """Record the kind of login on the check, and review the OAuth metadata if that is due."""
    if check.logged_in:
        # A check that sent credentials cannot see what a stranger is asked for.
        return
    before = set(observation.findings)
    auth = await read_auth(exchange, observation, job.deep, others)
    gated = observation.outcome == "gated"
    changed = gated and not job.deep and _differs(auth.auth_kind, job.auth_kind)
    if changed:
        auth = await read_auth(exchange, observation, True, others)
    for column in auth.__struct_fields__:
        setattr(check, column, getattr(auth, column))
    if gated and (job.deep or changed):
        found = sorted(observation.findings - before)
        unread = auth.oauth_pkce is None and not any(code.startswith("oauth_") for code in found)
        if auth.auth_kind and not (auth.auth_kind == "oauth" and unread):
            check.reviewed, check.review_findings = True, found


def _differs(kind: str | None, last: str | None) -> bool:
    """Return whether a routine check can tell that the kind of login has changed since the `last` check."""
    return last is not None and kind != last and not (kind is None and last in LOOK_ALIKE_AUTH)


async def review_tools(
    check: Check, job: Job, observation: Observation, clock: Clock, explain: bool
) -> list[ToolFinding]:
    """Review the server's tools if that is due, add the findings to the check, and return their details.

    The review sends no requests, so a list that changes every time costs the server nothing more.
    """
    remarks = await review(observation, None, clock, explain) if job.deep else []
    codes: tuple[str, ...] | None = None
    if check.tool_hash is None:
        # A server that is up without a list has no tools, so nothing is left of an earlier review.
        codes = () if check.outcome == "up" and "throttled" not in check.findings else None
    elif job.deep or (check.tool_hash != job.tool_hash and _affordable(job, observation)):
        # What a deep check finds in the instructions is kept apart, so that a new list does not replace it.
        subject = msgspec.structs.replace(observation, description=None) if job.deep else observation
        found = await review(subject, check.tool_hash, clock, explain)
        remarks, codes = remarks + found, tuple({remark.code for remark in found})
    elif check.tool_hash == job.tool_hash:
        codes = job.tool_findings
    if codes is not None:
        check.reviewed, check.review_findings = True, sorted(codes)
    if remarks or codes:
        check.findings = sorted(
            {*check.findings, *check.review_findings, *(remark.code for remark in remarks)}
        )
    return remarks


def _affordable(job: Job, observation: Observation) -> bool:
    """Return whether a changed tool list is small enough, or changes rarely enough, to be reviewed now."""
    return observation.lists["tools"].size <= SMALL_LIST_BYTES or has_credit(job.paid_off_at, job.round)
