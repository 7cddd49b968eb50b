"""Finds out which style of MCP a server speaks, and lists the server's tools in that style.

There are three styles, called eras, and each has its own opening request. `modern` has no sessions and opens
with `tools/list`, `handshake` opens with `initialize`, and `sse` opens with a GET of an HTTP+SSE event
stream. They are tried in turn, beginning with the era that the server spoke last time.

If an opening request gets no reply within 30% of the timeout, it is left running while the next one starts.
That gives the right result both for a server that ignores a request and for one that is merely slow.
"""

import asyncio

from muster_core.records.check import PASSING, Era
from workers.probe.judging import faults
from workers.probe.judging.observation import Observation
from workers.probe.mcp.handshake import Handshake
from workers.probe.mcp.http_sse import HttpSse
from workers.probe.mcp.lists import EXTRA_SECONDS, list_tools
from workers.probe.mcp.modern import Modern
from workers.probe.mcp.sessions import Sessions
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

_ORDER: dict[Era, tuple[Era, ...]] = {
    "unknown": ("modern", "handshake", "sse"),
    "modern": ("modern", "handshake", "sse"),
    "handshake": ("handshake", "modern", "sse"),
    "sse": ("sse", "modern", "handshake"),
}
_SHARE = 0.3


class Detection:
    """Tries each style of MCP on one server until one works, or until the failure can be explained.

    The styles, called eras, are `modern` (no sessions), `handshake` (begins with `initialize`) and `sse` (the
    older HTTP+SSE transport).
    """

    def __init__(self, exchange: Exchange, sessions: Sessions, hint: Era, deep: bool) -> None:
        """Prepare to find out which style of MCP the server speaks.

        `hint` is the style that the server spoke last time, and is tried first. The daily thorough check
        (`deep`) uses the default order instead.
        """
        self._exchange = exchange
        self._deep = deep
        self._hint: Era = "unknown" if deep else hint
        # An HTTP+SSE server owes a POST to its stream no particular answer, or any.
        self._likely_sse = hint == "sse" or exchange.url.path.rstrip("/").endswith("/sse")
        self._modern = Modern(exchange)
        self._handshake = Handshake(exchange, sessions)
        self._sse = HttpSse(exchange, expected=hint == "sse")
        self._tasks: dict[Era, asyncio.Task[Step]] = {}
        self._replies: dict[Era, Step] = {}

    async def run(self) -> Observation:
        """Hold the conversation with the server, and return what it showed."""
        try:
            observation = await self._detect()
            worth_it = observation.objections or (self._deep and observation.problem is None)
            if observation.era == "modern" and worth_it:
                await self._try_handshake_too(observation)
            elif observation.era in ("handshake", "sse") and self._is_not_modern():
                observation.dual_era = False
            _refine_refusal(observation)
            return observation
        finally:
            if running := [task for task in self._tasks.values() if task.cancel()]:
                await asyncio.wait(running)

    async def _detect(self) -> Observation:
        for era in _ORDER[self._hint]:
            if self._worth_trying(era):
                self._start(era)
                if observation := await self._follow_replies(self._exchange.clock.timeout * _SHARE):
                    return observation
        while self._unread():
            if observation := await self._follow_replies(None):
                return observation
            if self._worth_trying("sse"):
                self._start("sse")
        return await self._explain_failure()

    def _worth_trying(self, era: Era) -> bool:
        if era in self._tasks or (self._tasks and self._exchange.clock.remaining <= 0):
            return False
        if era != "sse" or self._likely_sse:
            return True
        return "handshake" in self._replies and faults.may_be_sse(self._replies["handshake"])

    def _start(self, era: Era) -> asyncio.Task[Step]:
        if era not in self._tasks:
            opener = {
                "modern": self._modern.open,
                "handshake": self._handshake.initialize,
                "sse": self._sse.open,
            }
            self._tasks[era] = asyncio.create_task(opener[era]())
        return self._tasks[era]

    def _unread(self) -> list[Era]:
        return [era for era in self._tasks if era not in self._replies]

    async def _follow_replies(self, patience: float | None) -> Observation | None:
        """Wait up to `patience` seconds for the server to answer, and continue from the replies that come.

        The pending requests each try one style of MCP, such as the `initialize` handshake. Return what the
        whole check found, or None if the replies so far do not decide the check.
        """
        tasks = [self._tasks[era] for era in self._unread()]
        while True:
            done, _ = await asyncio.wait(tasks, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
            if done:
                break
            # While we are still connecting, asking differently cannot help.
            if any(step.waiting_for == "reply" for step in self._exchange.steps):
                return None
        for era in self._unread():
            if self._tasks[era].done() and (observation := await self._follow(era)):
                return await self._unless_modern_after_all(observation)
        return None

    async def _follow(self, era: Era) -> Observation | None:
        """Continue the check from the reply to the first request in `era`, one of the styles of MCP.

        Return what the whole check found, or None if the reply decides nothing and another style may be
        tried.
        """
        step = self._replies[era] = self._tasks[era].result()
        if era == "sse" and self._sse.endpoint is not None:
            return await self._sse.follow(step, self._deep)
        if faults.ends_check(step):
            doubtful = "handshake" not in self._replies and faults.may_concern_only_this_request(step)
            return None if doubtful else await self._stop_at(step)
        if era == "modern" and faults.suggests_modern(step):
            return await self._follow_modern(step)
        if era == "handshake":
            return await self._follow_initialize(step)
        return None

    async def _stop_at(self, step: Step) -> Observation:
        """End the check at a reply, such as a 401, after which trying other versions of MCP is pointless."""
        if (
            self._deep
            and "handshake" not in self._tasks
            and (step.status, faults.fault(step).reason) == (401, "login_required")
        ):
            # Some servers keep only their tools behind the login. Nothing else would reveal their era.
            initialize = await self._extra_initialize()
            if initialize and faults.initialized(initialize):
                observation = await self._handshake.finish(initialize, self._deep)
                if observation.outcome not in PASSING or "throttled" in observation.findings:
                    observation.problem, observation.decisive = faults.fault(step), step
                return observation
        replies = list(self._replies.values())
        if step.name == "stream" or (step.status is None and Observation().fail_at(step).outcome == "down"):
            step = faults.most_telling(replies)
        return Observation().fail_at(step)

    async def _follow_modern(self, opening: Step) -> Observation | None:
        """Confirm that the server speaks MCP 2026-07-28 or later, and list its tools in that version.

        Return None if the server does not confirm it, so that older versions can be tried.
        """
        listed = faults.answered(opening)
        # "No such method" is not enough even with a hint: any JSON-RPC server may say it.
        if (listed and self._hint == "modern") or await self._modern.confirm(
            opening, last_resort="handshake" in self._tasks
        ):
            return await self._modern.finish(opening, self._deep)
        discover = self._modern.discover
        if discover and faults.fault(discover).reason in ("throttled", "edge_blocked", "out_of_resources"):
            observation = await self._modern.finish(opening, False) if listed else Observation()
            return observation.fail_at(discover)
        return None

    async def _follow_initialize(self, step: Step) -> Observation | None:
        """Continue from the reply to `initialize`, or return None if the reply shows no MCP server."""
        if faults.initialized(step):
            return await self._handshake.finish(step, self._deep)
        if faults.serves_one_session(step):
            problem = Failure("single_session", faults.fault(step).detail)
            return Observation(era="handshake", spoke=True).fail(problem, step)
        if not faults.modern_version_named(step):
            return None
        confirmed = await self._modern.confirm(step, last_resort=True)
        discover = self._modern.discover
        assert discover is not None
        if not confirmed and faults.ends_check(discover):
            observation = Observation(era="modern").fail_at(discover)
            observation.spoke = True
            return observation
        if "modern" in self._unread():
            self._replies["modern"] = await self._tasks["modern"]
        observation = await self._modern.finish(self._replies.get("modern"), self._deep)
        observation.dual_era = False
        return observation if confirmed else observation.fail_at(discover)

    async def _unless_modern_after_all(self, observation: Observation) -> Observation:
        """Prefer a late answer in the newest style of MCP to an `initialize` handshake that has just worked.

        A check first sends a request that needs no handshake. A server that was waking up may answer that
        request only after we have fallen back to `initialize`. Return `observation` if no such answer comes.
        """
        if observation.era != "handshake" or "modern" not in self._unread():
            return observation
        done, _ = await asyncio.wait(
            [self._tasks["modern"]], timeout=min(0.25, self._exchange.clock.remaining)
        )
        late = await self._follow("modern") if done else None
        if late and late.era == "modern" and late.problem is None:
            late.dual_era = True
            late.add_handshake(observation)
            return late
        return observation

    async def _extra_initialize(self) -> Step | None:
        """Send an `initialize` that the check could do without, to learn whether the server accepts it.

        Return the request with its reply, or None if no reply comes within a few seconds.
        """
        task = self._start("handshake")
        done, _ = await asyncio.wait([task], timeout=min(EXTRA_SECONDS, self._exchange.clock.remaining / 2))
        return task.result() if done else None

    async def _try_handshake_too(self, observation: Observation) -> None:
        """Find out whether a server that works without `initialize` also accepts it, for older clients."""
        if observation.dual_era is not None or self._exchange.retry_after is not None:
            return
        step = await self._extra_initialize()
        if step and faults.initialized(step):
            observation.dual_era = True
            await self._handshake.add_to(observation, step)
        elif step and faults.refused(step):
            observation.dual_era = False

    def _is_not_modern(self) -> bool:
        """Return whether the server has rejected a request of MCP 2026-07-28, so it speaks only older MCP."""
        step = self._modern.discover or self._replies.get("modern")
        return step is not None and step.status is not None and not faults.ends_check(step)

    async def _explain_failure(self) -> Observation:
        """Return the failure that best explains why no version of MCP worked with the server."""
        opening, initialize, discover = (
            self._replies.get("modern"),
            self._replies.get("handshake"),
            self._modern.discover,
        )
        if discover and faults.ends_check(discover):
            return Observation().fail_at(discover)
        if opening and opening.result and opening.result.page and faults.answered(opening):
            observation = Observation(spoke=True)
            if discover and not (faults.refused(discover) or faults.answered(discover)):
                observation.era = "modern"
                observation.fail_at(discover)
            elif initialize:
                observation.fail(Failure("no_initialize", faults.fault(initialize).detail), initialize)
            else:
                observation.fail(Failure("read_timeout", "no time was left for initialize"))
            await list_tools(self._exchange, self._modern.call, observation, opening)
            return observation
        return Observation().fail_at(faults.most_telling(list(self._replies.values())))


def _refine_refusal(observation: Observation) -> None:
    """Describe a server's refusal more exactly, using everything that the check has seen.

    For example, a bare 403 from a server that has already spoken MCP is the server's own and not a
    firewall's. A server that asks for a login without a 401 also gets a warning.
    """
    problem, step = observation.problem, observation.decisive
    if not (problem and step):
        return
    if problem.reason == "unexplained_refusal" and observation.spoke and step.status in (402, 403):
        # The server spoke MCP before it refused, so the refusal is its own and not a firewall's.
        problem.reason = "forbidden" if step.status == 403 else "payment_unexplained"
    if observation.outcome == "gated" and (finding := faults.login_finding(step)):
        observation.findings.add(finding)
