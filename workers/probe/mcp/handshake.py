"""Speaks the versions of MCP in which a session begins with the `initialize` handshake.

The messages here go over Streamable HTTP. `HttpSse` subclasses `Handshake` to send them over the older
HTTP+SSE transport.
"""

from typing import Any, ClassVar

from muster_core import __version__
from muster_core.records.check import Era
from workers.probe.clients import versions
from workers.probe.judging import faults
from workers.probe.judging.observation import Observation
from workers.probe.mcp.lists import EXTRA_SECONDS, count_extras, list_tools, look_for_undeclared_tools
from workers.probe.mcp.sessions import Sessions
from workers.probe.sending.exchange import Exchange, Headers
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

CLIENT_INFO = {"name": "MusterProbe", "version": __version__}


class Handshake:
    """Opens a session with a server through `initialize`, and lists the server's tools in that session."""

    era: ClassVar[Era] = "handshake"

    def __init__(self, exchange: Exchange, sessions: Sessions | None = None) -> None:
        self.exchange = exchange
        self._sessions = sessions
        self._headers: Headers = {}

    async def call(self, method: str, params: dict[str, Any], until: float | None) -> Step:
        """Send a request in the session, and wait for its answer until the time `until` or the deadline."""
        return await self.exchange.post(self.exchange.request(method, params), self._headers, until=until)

    async def tell(self, message: dict[str, Any], until: float | None = None) -> Step:
        """Send a message in the session without waiting for a JSON-RPC answer."""
        return await self.exchange.post(message, self._headers, until=until, expect_answer=False)

    async def initialize(self) -> Step:
        """Send `initialize`.

        If the server refuses our protocol version and names an older one, try that one.
        """
        step = await self._offer(versions.OFFERED)
        if not (faults.answered(step) or faults.ends_check(step)) and (
            older := versions.pick_older(faults.versions_named(step))
        ):
            step = await self._offer(older)
            step.note("offer_refused")
        if step.result and faults.initialized(step):
            self._adopt(step.result.version or "", step.headers.get("mcp-session-id"))
        return step

    async def acknowledge(self, until: float | None = None) -> Step:
        return await self.tell({"jsonrpc": "2.0", "method": "notifications/initialized"}, until)

    async def finish(self, initialize: Step, deep: bool) -> Observation:
        """Complete the handshake after a successful `initialize`, and list the tools.

        If the server seems to have lost the session, a new one is opened once, as a client would do. With
        `deep`, the server's prompts and resources are counted too, and it is asked for tools even if it
        declares none.
        """
        observation = await self._use_session(initialize)
        if (
            observation.session_issued
            and "tools" not in observation.counts
            and observation.decisive
            and faults.may_have_lost_session(observation.decisive)
        ):
            again = await self.initialize()
            if faults.initialized(again):
                observation = await self._use_session(again)
                observation.findings.add("session_restarted")
            elif faults.ends_check(again):
                observation.problem = None
                observation.fail_at(again)
            if observation.problem and observation.decisive and faults.lost_session(observation.decisive):
                observation.problem = Failure("session_lost", observation.problem.detail)
        if deep:
            await count_extras(self.exchange, self.call, observation)
            await look_for_undeclared_tools(self.exchange, self.call, observation)
        return observation

    async def add_to(self, modern: Observation, initialize: Step) -> None:
        """Finish the `initialize` handshake with a server that also works without it, and list the tools.

        This shows whether older clients can use the server. The result is added to `modern`, which holds what
        the check saw without the handshake.
        """
        clock = self.exchange.clock
        # This may use all the remaining time only if the modern era failed, so that the outcome depends on
        # it.
        until = None if modern.problem else clock.within(min(EXTRA_SECONDS, clock.remaining / 2))
        older = await self._use_session(initialize, until)
        if not (older.problem and older.problem.reason.endswith("_timeout")):
            modern.add_handshake(older)

    async def _offer(self, version: str) -> Step:
        self._headers = {}
        offer = {"protocolVersion": version, "capabilities": {}, "clientInfo": CLIENT_INFO}
        return await self.call("initialize", offer, None)

    def _adopt(self, version: str, session: str | None) -> None:
        """Put the agreed protocol version and the session id in the headers of all later requests."""
        if version and version.isascii():
            self._headers["MCP-Protocol-Version"] = version
        if session and self.era != "sse":
            self._headers["Mcp-Session-Id"] = session
        if self._sessions:
            self._sessions.adopt(version, self._headers)

    async def _use_session(self, initialize: Step, until: float | None = None) -> Observation:
        """Send the `initialized` notification and list the tools, and return what that showed."""
        observation = self._describe(initialize)
        notification = await self.acknowledge(until)
        if not notification.succeeded or faults.is_challenge(notification):
            # A bare 404 may only mean that the server knows no notifications. The list will show that.
            doubtful = observation.declares("tools") and "session" not in notification.text.lower()
            lost = observation.session_issued and faults.lost_session(notification) and not doubtful
            if lost or notification.status is None or faults.ends_check(notification):
                return observation.fail_at(notification)
            if self.era == "sse":
                observation.fail_at(notification)
            notification.note("notification_404" if notification.status == 404 else "notification_refused")
        elif notification.status != 202:
            observation.findings.add("notification_not_202")
        observation.read(notification)
        if observation.declares("tools"):
            await list_tools(self.exchange, self.call, observation, None, until)
        if observation.problem is None and (observation.session_issued or self.era == "sse"):
            observation.call_in_session = self.call
        return observation

    def _describe(self, initialize: Step) -> Observation:
        """Start the record of what the check has seen from the server's answer to `initialize`."""
        result = initialize.result
        assert result is not None
        observation = Observation(era=self.era, spoke=True, version=result.version, description=result)
        observation.call = self.call
        observation.session_issued = None if self.era == "sse" else "Mcp-Session-Id" in self._headers
        observation.read(initialize)
        if result.identified and None in (result.server_name, result.server_version):
            observation.findings.add("incomplete_server_info")
        if result.version is not None and result.version not in versions.KNOWN:
            observation.findings.add("unknown_version")
        return observation
