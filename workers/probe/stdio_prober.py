"""Checks an MCP server that runs as a local program and talks over stdin and stdout.

A server process keeps to the protocol style of its first request, with or without the `initialize` handshake.
So the program is started again for each style that is tried.
"""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from datetime import UTC, datetime

from muster_core import __version__
from muster_core.records.check import Check
from muster_core.records.jobs import CheckSummary, Job
from workers.probe.clients import versions
from workers.probe.facts.recording import blame_our_own_faults, record
from workers.probe.facts.review_policy import review_tools
from workers.probe.judging import faults
from workers.probe.judging.observation import Observation
from workers.probe.mcp.handshake import Handshake
from workers.probe.mcp.lists import tool_list
from workers.probe.mcp.modern import Modern
from workers.probe.mcp.stdio import NO_URL, PipeExchange, Pipes
from workers.probe.prober import FollowUp
from workers.probe.result import ProbeResult
from workers.probe.sending.credentials import OwnerHeaders
from workers.probe.steps.clock import Clock
from workers.probe.steps.step import Step

_DISCOVER_SECONDS = 2


class PipeProber:
    """Checks a stdio server, starting its program as often as the check needs."""

    def __init__(
        self, start: Callable[[], AbstractAsyncContextManager[Pipes]], timeout: float, secrets: OwnerHeaders
    ) -> None:
        """Create a prober.

        Each call of `start` must run the program anew, and each run gets the whole timeout.
        """
        self._start = start
        self._timeout = timeout
        self._secrets = secrets

    @asynccontextmanager
    async def _exchange(self) -> AsyncIterator[PipeExchange]:
        async with self._start() as pipes:
            yield PipeExchange(pipes, Clock(self._timeout), self._secrets)

    async def greet(self) -> None:
        """Start the program and send `initialize`, only to find out whether it fails at its start."""
        async with self._exchange() as exchange:
            await Handshake(exchange).initialize()

    async def check(self, then: FollowUp | None = None) -> ProbeResult:
        """Check the server.

        The first request is `initialize`, because `server/discover` crashes some old servers.
        """
        now, started = datetime.now(UTC), time.perf_counter()
        async with self._exchange() as exchange:
            handshake = Handshake(exchange)
            initialize = await handshake.initialize()
            if faults.initialized(initialize):
                observation = await handshake.finish(initialize, deep=True)
            else:
                observation = Observation().fail_at(initialize)
            blame_our_own_faults(observation, exchange)
        if _may_be_modern(initialize):
            observation = await self._with_modern(observation, initialize, exchange.steps, then)
        if then and observation.outcome == "up" and observation.era != "modern":
            async with self._exchange() as again:
                handshake = Handshake(again)
                if faults.initialized(await handshake.initialize()):
                    await handshake.acknowledge()
                    known, observation.call = len(again.steps), handshake.call
                    await then(again, observation)
                    exchange.steps += again.steps[known:]

        check = Check(url=NO_URL, round=now, region="local", attempt=1, checked_at=now, outcome="unmeasured")
        check.deep, check.probe_version = True, __version__
        record(check, observation, exchange)
        check.statuses = [None] * len(check.steps)
        if (lines := observation.lists.get("tools")) is not None:
            check.tool_hash, _ = tool_list(lines, None)
        job = Job(url=NO_URL, round=int(now.timestamp()), deep=True)
        remarks = await review_tools(check, job, observation, Clock(self._timeout), True)
        check.total_ms = round((time.perf_counter() - started) * 1000)
        seen = CheckSummary(outcome=check.outcome, reason=check.reason)
        return ProbeResult(check, None, seen, exchange.steps, observation, remarks)

    async def _with_modern(
        self, older: Observation, initialize: Step, steps: list[Step], then: FollowUp | None
    ) -> Observation:
        """Start the program again and try the modern protocol, which has no handshake.

        Return what both runs showed together, or `older` if the server does not speak the modern protocol.
        """
        async with self._exchange() as exchange:
            modern, clock = Modern(exchange), exchange.clock
            if not initialize.error:
                # An older server may ignore the request, and its first run showed how long it takes to start.
                start = (initialize.elapsed_ms or 0) / 1000 if initialize.result else 0
                clock.deadline = clock.within(_DISCOVER_SECONDS + 2 * start)
            confirmed = await modern.confirm(initialize, last_resort=True)
            clock.renew()
            observation = await modern.finish(None, deep=True) if confirmed else older
            if then and confirmed and observation.outcome == "up":
                await then(exchange, observation)
        steps += exchange.steps
        if confirmed:
            observation.dual_era = faults.initialized(initialize)
            observation.add_handshake(older)
        elif older.spoke and modern.discover and modern.discover.error:
            older.dual_era = False
        return observation


def _may_be_modern(initialize: Step) -> bool:
    """Return whether the reply to `initialize` makes it safe and worthwhile to try the modern protocol."""
    if initialize.result:
        return versions.is_recent(initialize.result.version or "")
    return initialize.failure is None or initialize.failure.reason == "read_timeout"
