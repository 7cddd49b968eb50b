"""Copies what a check observed into the row that is stored, and decides whether to store its tool list."""

import sys

from muster_core.records.check import FAILING, Check, ToolList
from muster_core.records.jobs import CheckSummary, Job
from muster_core.records.tool_credit import charged, has_credit
from workers.probe.judging.observation import Observation
from workers.probe.mcp.lists import tool_list
from workers.probe.reading.messages import safe_text
from workers.probe.reading.reply_hashes import KNOWN_LIST
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.failure import Failure

_TOOL_LIST_BYTES = 64 * 2**20
_DETAIL_LENGTH = 160
_OUT_OF_TIME = {"connect_timeout", "tls_timeout", "read_timeout", "no_endpoint_event", "connection_reset"}


class NewToolLists:
    """Holds the new tool lists of one batch in memory until the batch stores them.

    A batch is a group of checks that a worker runs and writes to the database together. All the batches of a
    process share one memory limit. A list that does not fit is left for a later check.
    """

    _bytes_in_process = 0

    def __init__(self) -> None:
        self._by_hash: dict[str, ToolList] = {}
        self._bytes = 0

    def close(self) -> None:
        """Stop counting these tool lists against the memory limit that the whole process shares."""
        NewToolLists._bytes_in_process -= self._bytes

    def record(self, lines: Buffer, job: Job, check: Check, seen: CheckSummary) -> ToolList | None:
        """Put the hash of a server's tool list on the check, and return the list if it should be stored.

        Return None if the list is stored already or does not fit in memory. Also return None if the server
        has changed its list so often that it has used up its storage allowance.
        """
        check.tool_hash, tools = (
            (job.tool_hash, None) if lines is KNOWN_LIST else tool_list(lines, job.tool_hash)
        )
        admitted = None
        if tools and has_credit(job.paid_off_at, job.round):
            size = len(tools.tools.encode())
            tools.url, tools.round = job.url, job.round
            tools.paid_off_at = charged(job.paid_off_at, size, job.round)
            admitted = self._admit(tools)
            seen.tool_bytes = size if admitted else 0
        seen.tool_hash = check.tool_hash if admitted or not tools else None
        return admitted

    def _admit(self, tools: ToolList) -> ToolList | None:
        """Keep the list in memory and return it, or return None if the process has no room for it."""
        if tools.tool_hash not in self._by_hash:
            size = sys.getsizeof(tools.tools)
            if self._bytes_in_process + size > _TOOL_LIST_BYTES * (1 if size > 2**18 else 2):
                return None
            self._bytes += size
            NewToolLists._bytes_in_process += size
            self._by_hash[tools.tool_hash] = tools
        return self._by_hash[tools.tool_hash]


def blame_our_own_faults(observation: Observation, exchange: Exchange) -> None:
    """Turn a failure into "not measured" if our own machine ran out of resources or was too slow."""
    if observation.outcome not in FAILING:
        return
    reasons = {step.failure.reason for step in exchange.steps if step.failure and step.name != "delete"}
    if "out_of_resources" in reasons:
        observation.problem = Failure("out_of_resources")
    elif exchange.clock.held_up and (reasons & _OUT_OF_TIME or exchange.clock.remaining <= 0):
        observation.problem = Failure("probe_stalled")


def record(check: Check, observation: Observation, exchange: Exchange) -> None:
    """Fill in the row that will be stored (`check`) from what the conversation with the server showed.

    This copies the outcome, the name and status of each request, and what the server said about itself.
    """
    check.outcome = observation.outcome
    if observation.problem:
        check.reason = observation.problem.reason
        check.detail = safe_text(observation.problem.detail, exchange.redactor, _DETAIL_LENGTH) or None
    check.findings = sorted(observation.findings | exchange.findings)
    check.redirect_target = exchange.redirect_target
    check.steps = [step.name for step in exchange.steps]
    check.statuses = [step.status for step in exchange.steps]

    check.era, check.dual_era, check.protocol_version = (
        observation.era,
        observation.dual_era,
        observation.version,
    )
    check.session_issued, check.framing = observation.session_issued, observation.framing
    check.tool_count = observation.counts.get("tools")
    check.prompt_count = observation.counts.get("prompts")
    check.resource_count = observation.counts.get("resources")
    for result in (observation.first_page, observation.description):
        if result and result.identified:
            check.server_name, check.server_version = result.server_name, result.server_version
    if observation.description and observation.description.capabilities is not None:
        check.described = True
        check.capabilities, check.extensions = (
            observation.description.capabilities,
            observation.description.extensions,
        )
    if observation.first_page and observation.era == "modern":
        check.cache_ttl_ms, check.cache_scope = (
            observation.first_page.cache_ttl_ms,
            observation.first_page.cache_scope,
        )
