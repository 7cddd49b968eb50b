"""Calls one tool that a person has named, in whichever version of the protocol the server speaks."""

from typing import Any

from workers.probe.judging.observation import Observation
from workers.probe.reading.answers import OnProgress
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.step import Step


async def call_tool(
    exchange: Exchange,
    observation: Observation,
    name: str,
    arguments: dict[str, Any],
    on_progress: OnProgress | None = None,
) -> Step:
    """Call the tool once, within the check's time, and return the step.

    The result is in `step.result.value`.
    """
    assert observation.call is not None
    params: dict[str, Any] = {"name": name, "arguments": arguments}
    if on_progress:
        params["_meta"] = {"progressToken": "muster"}
    exchange.on_progress = on_progress
    try:
        return await observation.call("tools/call", params, None)
    finally:
        exchange.on_progress = None
