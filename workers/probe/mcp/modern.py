"""Speaks MCP 2026-07-28 and later, which Muster calls "modern".

These versions have no `initialize` handshake. Instead each request names the client and the protocol version.
"""

from typing import Any

from workers.probe.clients import versions
from workers.probe.judging import faults
from workers.probe.judging.observation import Observation
from workers.probe.mcp.handshake import CLIENT_INFO
from workers.probe.mcp.lists import count_extras, definition_of, list_tools
from workers.probe.mcp.routing_headers import routing_headers
from workers.probe.reading.messages import METHOD_NOT_FOUND
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step


def modern_meta(version: str) -> dict[str, Any]:
    """Return the `_meta` field in which a request of MCP 2026-07-28 names the client and the version."""
    return {
        "io.modelcontextprotocol/protocolVersion": version,
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": CLIENT_INFO,
    }


class Modern:
    """Sends requests in MCP 2026-07-28 or later, which has no handshake, and lists the server's tools."""

    def __init__(self, exchange: Exchange) -> None:
        self.discover: Step | None = None
        self._exchange = exchange
        self._version = versions.MODERN
        self._tools: Buffer | None = None

    async def call(self, method: str, params: dict[str, Any], until: float | None) -> Step:
        """Send a request with the `_meta` field and the headers that MCP 2026-07-28 requires.

        Wait for the answer until the time `until`, or until the check's deadline.
        """
        meta = modern_meta(self._version)
        message = self._exchange.request(method, params | {"_meta": meta | params.get("_meta", {})})
        tool = definition_of(self._tools, params.get("name")) if method == "tools/call" else None
        headers = {"MCP-Protocol-Version": self._version}
        headers |= routing_headers(method, params, tool and tool.get("inputSchema"))
        return await self._exchange.post(message, headers, until=until)

    async def open(self) -> Step:
        """Send `tools/list` as the check's first request, since it is harmless to servers of any version."""
        return await self.call("tools/list", {}, None)

    async def confirm(self, evidence: Step, *, last_resort: bool) -> bool:
        """Send `server/discover`, and return whether the server says that it speaks MCP 2026-07-28 or later.

        `evidence` is the earlier reply that suggested so, and may name the version to ask for. Unless
        `last_resort` is set, some time is kept for trying the older `initialize` handshake afterwards.
        """
        clock = self._exchange.clock
        self._version = faults.modern_version_named(evidence) or self._version
        # Some time is left for `initialize`, in case only this method goes unanswered.
        step = await self.call(
            "server/discover", {}, None if last_resort else clock.within(clock.remaining * 0.7)
        )
        if (named := faults.modern_version_named(step)) and named != self._version:
            self._version = named
            step = await self.call("server/discover", {}, None)
        self.discover = step
        supported = (
            versions.pick_modern(step.result.versions) if step.result and faults.answered(step) else None
        )
        self._version = supported or self._version
        return supported is not None

    async def finish(self, opening: Step | None, deep: bool) -> Observation:
        """List the tools of a server that speaks MCP 2026-07-28 or later, and return what the check found.

        `opening` is the reply to an earlier `tools/list`, and is reused as the first page. With `deep`, the
        server's prompts and resources are counted too.
        """
        observation = Observation(era="modern", spoke=True, version=self._version, session_issued=False)
        if self.discover and faults.answered(self.discover):
            observation.description = self.discover.result
            observation.read(self.discover)
        if opening is None or not (faults.answered(opening) or _has_no_tools(opening)):
            opening = (
                None if observation.description and not observation.declares("tools") else await self.open()
            )
        if opening and opening.result and opening.result.page and not opening.result.typed:
            observation.fail(
                Failure("missing_result_type", "tools/list: the result lacks resultType"), opening
            )
        if opening and (observation.declares("tools") or not _has_no_tools(opening)):
            await list_tools(self._exchange, self.call, observation, opening)
        if (page := observation.first_page) and page.typed and None in (page.cache_ttl_ms, page.cache_scope):
            observation.findings.add("missing_cache_hints")
        observation.call, self._tools = self.call, observation.lists.get("tools")
        if deep:
            await count_extras(self._exchange, self.call, observation)
        return observation


def _has_no_tools(step: Step) -> bool:
    return step.error is not None and step.error.code == METHOD_NOT_FOUND
