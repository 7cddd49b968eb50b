"""Decides when a check looks for problems in a server's OAuth setup or in its tools.

That review runs in the daily thorough ("deep") check, and whenever the login or the tools differ from what
the previous check saw. A check that has review results is marked as `reviewed`, so that they replace the
earlier ones in the published statistics.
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
"""A changed tool list up to this size is always reviewed for problems.

A larger one waits for the daily thorough check if its server has used up its allowance for storing lists.
"""


async def review_login(
    check: Check, job: Job, exchange: Exchange, observation: Observation, others: OtherHosts | None
) -> None:
    """Record on the check what kind of login the server asks for, such as OAuth or a token.

    In the daily thorough check, or if the kind has changed, also fetch the OAuth metadata and record its
    problems.
    """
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
    """Return whether the kind of login that a server asks for has clearly changed from the `last` kind.

    `kind` was found without reading the OAuth metadata, so it is None where OAuth and a plain token look
    alike. That does not count as a change from either of them.
    """
    return last is not None and kind != last and not (kind is None and last in LOOK_ALIKE_AUTH)


async def review_tools(
    check: Check, job: Job, observation: Observation, clock: Clock, explain: bool
) -> list[ToolFinding]:
    """Look for problems in the server's tools, add their codes to the check, and return their details.

    The tools are reviewed in the daily thorough check, and when the list has changed. An unchanged list keeps
    the codes from its last review. The review sends no requests, so it costs the server nothing.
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
