"""Defines what one check of a server returns."""

import msgspec

from muster_core.records.check import Check, ToolList
from muster_core.records.jobs import CheckSummary
from workers.probe.facts.review.rules import ToolFinding
from workers.probe.judging.observation import Observation
from workers.probe.steps.step import Step


class ProbeResult(msgspec.Struct):
    """Holds what one check of a server produced.

    `check` is the row to store, and `tool_list` is the server's tool list if that is new. `seen` is a summary
    from which the dispatcher plans retries and the server's next check.
    """

    check: Check
    tool_list: ToolList | None
    """The server's tool list, if it is to be written to the database.

    It is None if the server has no list, the list is stored already, or a storage limit postpones it.
    """
    seen: CheckSummary
    steps: list[Step] = []
    """The check's requests and replies.

    This field, `observation` and `remarks` are filled only if the `Prober` was asked to keep them.
    """
    observation: Observation | None = None
    remarks: list[ToolFinding] = []
    lag: float = 0
    """The seconds that our own load has added to the check's timings."""
    refusal_status: int | None = None
    """The HTTP status of the reply that kept the server from being up, if a reply did."""
