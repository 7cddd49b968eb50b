"""Defines `Observation`, which gathers what a conversation with a server has shown."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any

import msgspec

from muster_core.records.check import Era, Outcome
from muster_core.records.explanation import AuthLink
from muster_core.records.reasons import REASONS
from workers.probe.clients.official import CLIENTS, MODERN_CLIENTS, PYTHON_2, TYPESCRIPT_2, Objection
from workers.probe.judging.faults import fault
from workers.probe.steps.answer import RpcResult
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

Call = Callable[[str, dict[str, Any], float | None], Awaitable[Step]]
"""A function of this type sends one JSON-RPC request, in whichever version of MCP the server speaks.

It takes the method, its parameters, and the time until which to wait for the answer.
"""

_OPENINGS = ("initialize", "server/discover")
_OF_THE_LOGIN = ("credentials_refused", "health_call_failed")
_ONLY_MODERN = Objection(
    CLIENTS - MODERN_CLIENTS, "rpc_error", "the server refuses initialize, so only modern clients can connect"
)


class Observation(msgspec.Struct, kw_only=True):
    """Gathers what a conversation with a server has shown, and derives the check's outcome from that.

    It also tracks which of the four official clients would have managed to list the server's tools.
    """

    era: Era = "unknown"
    spoke: bool = False
    """This is True once the server has shown that it speaks MCP."""
    problem: Failure | None = None
    decisive: Step | None = None
    """The request at which the check failed, with its reply."""
    findings: set[str] = set()
    objections: dict[str, Objection] = {}
    """This maps each official client that would fail to the first thing that stops it."""
    failed_at_opening: set[str] = set()
    """The official MCP clients that would reject the answer to their first request.

    A client that can speak MCP both with and without the `initialize` handshake would then try the other way.
    """

    version: str | None = None
    dual_era: bool | None = None
    both_eras_tried: bool = False
    """Whether a server that works without `initialize` was also asked for its tools after that handshake."""
    session_issued: bool | None = None
    framing: str | None = None
    description: RpcResult | None = None
    """This is the server's answer to `initialize` or `server/discover`, in which it describes itself."""
    first_page: RpcResult | None = None
    counts: dict[str, int] = {}
    lists: dict[str, Buffer] = {}
    """This maps "tools", "prompts" and "resources" to their items, for each list that was read to its end."""
    call: Call | None = None
    """A function that sends further requests to the server, such as a tool call, until the session ends."""
    call_in_session: Call | None = None
    """A function that sends requests in the session that the server opened, or None if it opened none."""
    at_public_address: bool = False
    """Whether the server was reached at a public address, so that its users are on other machines."""
    auth_chain: list[AuthLink] = []
    auth_postponed: bool = False
    """This is True if OAuth metadata on another host was left unread because of that host's rate limit."""

    @property
    def outcome(self) -> Outcome:
        """Return the check's outcome.

        A server that fails after it has spoken MCP is `degraded`, not `down`.
        """
        if self.problem is None:
            return "up"
        outcome = REASONS[self.problem.reason].outcome
        return "degraded" if outcome == "down" and self.spoke else outcome

    @property
    def clients(self) -> dict[str, str | None]:
        """Map each official client to why it cannot list the server's tools, or to None if it can.

        A client is left out if the check did not show how that client would fare, or if that depends on
        which replica the client meets.
        """
        if self.outcome not in ("up", "degraded") or (self.problem and self.problem.reason in _OF_THE_LOGIN):
            return {}
        known: dict[str, str | None] = {}
        if self.findings.isdisjoint(("throttled", "sessions_not_shared")):
            known |= dict.fromkeys(
                CLIENTS if self.era != "modern" or self.both_eras_tried else MODERN_CLIENTS
            )
        if self.era == "modern" and self.dual_era is False:
            known |= dict.fromkeys(_ONLY_MODERN.clients, _ONLY_MODERN.detail)
        stopped = self._stopped(name for name, why in known.items() if not why)
        return known | {name: objection.detail for name, objection in stopped.items()}

    @property
    def failing_clients(self) -> list[str] | None:
        """Return the official clients that are known to fail.

        Return None if none is known to fail, but the check did not show that all of them work.
        """
        clients = self.clients
        failing = sorted(name for name, why in clients.items() if why)
        return failing if failing or len(clients) == len(CLIENTS) else None

    @property
    def working_clients(self) -> list[str]:
        """Return the official clients that can list the tools, or an empty list unless all four were judged.

        So if the list is not empty, any client that is missing from it is known to fail.
        """
        clients = self.clients
        return (
            sorted(name for name, why in clients.items() if not why) if len(clients) == len(CLIENTS) else []
        )

    def declares(self, kind: str) -> bool:
        """Return whether the server announced this capability, such as "tools"."""
        return self.description is not None and kind in (self.description.capabilities or ())

    def read(self, step: Step) -> None:
        """Add a reply's warnings to this observation, and note which official MCP clients would reject it."""
        self.findings.update(step.findings)
        self.framing = step.framing or self.framing
        self._object(step, step.objections)

    def add_handshake(self, older: "Observation") -> None:
        """Combine this observation with `older`, to work out which official MCP clients can use the server.

        This observation comes from talking to the server without `initialize`, as MCP 2026-07-28 does, and
        `older` from talking to it with that handshake. The server counts as up if any client can use it in
        either way.
        """
        if not {self.outcome, older.outcome} <= {"up", "degraded"} or "throttled" in older.findings:
            return
        new, old = self._stopped(MODERN_CLIENTS), older._stopped(CLIENTS)
        # Python 2 opens with the modern era and TypeScript 2 with the handshake. Each turns to the other
        # only if that opening fails.
        modern = (PYTHON_2 - self.failed_at_opening) | (TYPESCRIPT_2 & older.failed_at_opening)
        stopped = {name: why for name in CLIENTS if (why := (new if name in modern else old).get(name))}
        self.objections, self.both_eras_tried = stopped, True
        self.call_in_session = older.call_in_session
        self.findings.discard("some_clients_fail")
        if len(stopped) < len(CLIENTS):
            self.call = older.call if self.problem else self.call
            self.problem = self.decisive = None
            self.counts, self.lists = older.counts | self.counts, older.lists | self.lists
            self.findings.update(["some_clients_fail"] if stopped else [])
        elif self.problem is None:
            self.problem, self.decisive = older.problem or Failure(*stopped[min(modern)][1:]), older.decisive

    def fail_at(self, step: Step) -> "Observation":
        """Record this request's failure as the reason why the check failed, and return this observation.

        An earlier failure is not replaced.
        """
        return self.fail(fault(step), step)

    def fail(self, problem: Failure, step: Step | None = None) -> "Observation":
        """Record why the check failed, and return this observation.

        Only the first failure is kept, because a client would have stopped there. A 429 after the server has
        spoken MCP does not fail the check, and is only noted as `throttled`.
        """
        if problem.reason == "throttled" and self.spoke:
            self.findings.add("throttled")
        elif self.problem is None:
            self.problem, self.decisive = problem, step
            self.findings.discard("some_clients_fail")
        return self

    def _object(self, step: Step, objections: list[Objection]) -> None:
        """Note which official MCP clients would reject this reply, and fail the check if no client is left.

        Each of the `objections` names some clients and the reason for which they reject the reply.
        """
        speakers = MODERN_CLIENTS if self.era == "modern" else CLIENTS
        # One objection that all share explains a failure better than several.
        for objection in sorted(objections, key=lambda each: not each.clients >= speakers):
            if self.problem or not (stopped := (objection.clients & speakers).difference(self.objections)):
                continue
            placed = objection._replace(detail=f"{step.name}: {objection.detail}")
            self.objections |= dict.fromkeys(stopped, placed)
            if step.name in _OPENINGS and objection.reason != "invalid_http":
                self.failed_at_opening |= stopped
            self.findings.add("some_clients_fail")
            if speakers.issubset(self.objections):
                self.fail(Failure(placed.reason, placed.detail), step)

    def _stopped(self, names: Iterable[str]) -> dict[str, Objection]:
        """Map each official MCP client that cannot use the server to the reason why it cannot.

        If the check itself failed, that failure is the reason for each client in `names` that had no earlier
        one.
        """
        if self.problem is None:
            return self.objections
        ending = Objection(CLIENTS, self.problem.reason, self.problem.detail or self.problem.reason)
        return dict.fromkeys(names, ending) | self.objections
