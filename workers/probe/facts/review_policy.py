"""Decides when a check looks for problems in a server's tools.

That review runs in the daily thorough ("deep") check, and whenever the tools differ from what the previous
check saw. A check that has review results is marked as `reviewed`, so that they replace the earlier ones in
the published statistics.
"""

import msgspec

from muster_core.records.check import Check
from muster_core.records.jobs import Job
from muster_core.records.tool_credit import has_credit
from workers.probe.facts.review import review
from workers.probe.facts.review.rules import ToolFinding
from workers.probe.judging.observation import Observation
from workers.probe.steps.clock import Clock

SMALL_LIST_BYTES = 32 * 2**10
"""A changed tool list up to this size is always reviewed for problems.

A larger one waits for the daily thorough check if its server has used up its allowance for storing lists.
"""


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
        if codes is not None:
            check.tool_tokens, check.mcp_apps = 0, False
    elif job.deep or (check.tool_hash != job.tool_hash and _affordable(job, observation)):
        # What a deep check finds in the instructions is kept apart, so that a new list does not replace it.
        subject = msgspec.structs.replace(observation, description=None) if job.deep else observation
        found = await review(subject, check, clock, explain)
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
