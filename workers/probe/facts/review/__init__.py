"""Reviews a server's tools and instructions for problems, such as a missing description or prompt injection.

The problems never change whether the server counts as up. Each server's daily thorough check repeats the
review, which keeps its results in the published statistics.
"""

import logging
from typing import Any

import msgspec

from muster_core.method.tool_facts import facts_of
from muster_core.records.check import Check
from workers.probe.facts.review.rules import (
    ToolFinding,
    review_for_apps,
    review_instructions,
    review_size,
    review_tool,
)
from workers.probe.judging.observation import Observation
from workers.probe.mcp.lists import definitions
from workers.probe.net.connection import SLICE_BYTES
from workers.probe.steps import limits
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.clock import Clock

log = logging.getLogger(__name__)


async def review(
    observation: Observation, check: Check | None, clock: Clock, explain: bool
) -> list[ToolFinding]:
    """Look for problems, such as prompt injection, in a server's instructions and tools, and return them.

    The tools are reviewed only if `check` is given, which then gets their estimated tokens and whether one of
    them is an MCP App. Unless `explain` is set, a returned problem may hold only its code, without the tool's
    name or any detail.
    """
    remarks = []
    try:
        if observation.description and observation.description.instructions:
            remarks += review_instructions(observation.description.instructions)
        if check is not None:
            remarks += await _review_list(observation.lists["tools"], check, clock, explain)
    except TimeoutError:
        remarks.append(ToolFinding("review_incomplete", detail="the check's time ran out"))
    except Exception as error:
        # The message is left out: it may quote the server.
        log.error(
            "The review of tool list %s failed with %s. Please report this as a bug in Muster.",
            check and check.tool_hash,
            type(error).__name__,
        )
        remarks.append(ToolFinding("review_incomplete", detail="the review failed with an error of its own"))
    return remarks


async def _review_list(lines: Buffer, check: Check, clock: Clock, explain: bool) -> list[ToolFinding]:
    if lines.size > SLICE_BYTES:
        await clock.let_others_run()
    tools, sizes = _set_aside(lines)
    remarks = review_size(len(sizes), sum(sizes) + len(sizes) + 1)
    position = paused_at = reviewed_bytes = skipped = tokens = 0
    mcp_apps = False
    for size in sizes:
        if position + size - paused_at > SLICE_BYTES:
            paused_at = position
            await clock.let_others_run()
            if clock.remaining <= 0:
                raise TimeoutError
        facts = facts_of(tools.read(position, size))
        tokens, mcp_apps = tokens + facts.tokens, mcp_apps or facts.is_app
        if size <= min(limits.REVIEWED_TOOL_BYTES, limits.REVIEWED_LIST_BYTES - reviewed_bytes):
            found = _review_one(msgspec.json.decode(tools.read(position, size)), facts.tokens, explain)
            remarks += found if explain else {ToolFinding(one.code) for one in found}.difference(remarks)
            reviewed_bytes += size
        else:
            skipped += 1
        position += size
    if skipped:
        detail = f"{skipped} of {len(sizes)} tools were left out"
        remarks.append(ToolFinding("review_incomplete", detail=detail))
    check.tool_tokens, check.mcp_apps = tokens, mcp_apps
    return remarks


def _review_one(tool: dict[str, Any], tokens: int, explain: bool) -> list[ToolFinding]:
    return review_tool(tool, explain) + review_for_apps(tool, tokens)


def _set_aside(lines: Buffer) -> tuple[Buffer, list[int]]:
    """Return the tools' JSON one after another, and each one's length.

    The JSON is returned in a `Buffer`, so that a large list waits on disk while other checks run.
    """
    tools, sizes = Buffer(), []
    for tool in definitions(lines):
        tools.write(tool)
        sizes.append(len(tool))
    return tools, sizes
