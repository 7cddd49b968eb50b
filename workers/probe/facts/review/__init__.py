"""Reviews a server's tools and instructions for problems, such as a missing description or prompt injection.

The problems never change whether the server counts as up. Each server's daily thorough check repeats the
review, which keeps its results in the published statistics.
"""

import logging

import msgspec

from workers.probe.facts.review.rules import ToolFinding, review_instructions, review_size, review_tool
from workers.probe.judging.observation import Observation
from workers.probe.mcp.lists import definitions
from workers.probe.net.connection import SLICE_BYTES
from workers.probe.steps import limits
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.clock import Clock

log = logging.getLogger(__name__)


async def review(
    observation: Observation, tool_hash: str | None, clock: Clock, explain: bool
) -> list[ToolFinding]:
    """Look for problems, such as prompt injection, in a server's instructions and tools, and return them.

    The tools are reviewed only if `tool_hash` is given. Unless `explain` is set, a returned problem may hold
    only its code, without the tool's name or any detail.
    """
    remarks = []
    try:
        if observation.description and observation.description.instructions:
            remarks += review_instructions(observation.description.instructions)
        if tool_hash is not None:
            remarks += await _review_list(observation.lists["tools"], clock, explain)
    except TimeoutError:
        remarks.append(ToolFinding("review_incomplete", detail="the check's time ran out"))
    except Exception as error:
        # The message is left out: it may quote the server.
        log.error(
            "The review of tool list %s failed with %s. Please report this as a bug in Muster.",
            tool_hash,
            type(error).__name__,
        )
        remarks.append(ToolFinding("review_incomplete", detail="the review failed with an error of its own"))
    return remarks


async def _review_list(lines: Buffer, clock: Clock, explain: bool) -> list[ToolFinding]:
    if lines.size > SLICE_BYTES:
        await clock.let_others_run()
    remarks, chosen, sizes = _choose(lines)
    position = paused_at = 0
    for size in sizes:
        if position + size - paused_at > SLICE_BYTES:
            paused_at = position
            await clock.let_others_run()
            if clock.remaining <= 0:
                raise TimeoutError
        found = review_tool(msgspec.json.decode(chosen.read(position, size)), explain)
        remarks += found if explain else {ToolFinding(remark.code) for remark in found}.difference(remarks)
        position += size
    return remarks


def _choose(lines: Buffer) -> tuple[list[ToolFinding], Buffer, list[int]]:
    """Select the tools that are small enough to be reviewed for problems.

    Return any warnings about the list's size, the selected tools' JSON one after another, and each one's
    length. The JSON is returned in a `Buffer`, so that a large list waits on disk while other checks run.
    """
    tools = definitions(lines)
    remarks = review_size(len(tools), sum(map(len, tools)) + len(tools) + 1)
    chosen, sizes = Buffer(), []
    for tool in tools:
        if len(tool) <= min(limits.REVIEWED_TOOL_BYTES, limits.REVIEWED_LIST_BYTES - chosen.size):
            chosen.write(tool)
            sizes.append(len(tool))
    if skipped := len(tools) - len(sizes):
        remarks.append(
            ToolFinding("review_incomplete", detail=f"{skipped} of {len(tools)} tools were left out")
        )
    return remarks, chosen, sizes
