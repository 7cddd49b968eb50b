"""What one way of talking to the server has shown."""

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
"""Sends a method with its parameters in some era's way, and waits for the answer until the given time."""

_OPENINGS = ("initialize", "server/discover")
_OF_THE_LOGIN = ("credentials_refused", "health_call_failed")
_ONLY_MODERN = Objection(
    CLIENTS - MODERN_CLIENTS, "rpc_error", "the server refuses initialize, so only modern clients can connect"
)


class Observation(msgspec.Struct, kw_only=True):
    era: Era = "unknown"
    spoke: bool = False
    """Whether the server has shown that it speaks MCP."""
    problem: Failure | None = None
    decisive: Step | None = None
    """The step at which the problem arose."""
    findings: set[str] = set()
    objections: dict[str, Objection] = {}
    """By official client, the first thing that stops it."""
    failed_at_opening: set[str] = set()
    """The clients that reject the answer to their opening request, and would go on to try another era."""

    version: str | None = None
    dual_era: bool | None = None
    both_eras_tried: bool = False
    """Whether a modern server was also taken through the handshake, to its tool list."""
    session_issued: bool | None = None
    framing: str | None = None
    description: RpcResult | None = None
    """The answer to `initialize` or `server/discover`."""
    first_page: RpcResult | None = None
    counts: dict[str, int] = {}
    lists: dict[str, Buffer] = {}
    """By kind, the lines of each list that was read to its end."""
    call: Call | None = None
    """For more requests in the same era and session, until the check ends it."""
    auth_chain: list[AuthLink] = []
    auth_postponed: bool = False
    """Whether metadata on another host was left unread, to spare that host."""

    @property
    def outcome(self) -> Outcome:
        if self.problem is None:
            return "up"
        outcome = REASONS[self.problem.reason].outcome
        return "degraded" if outcome == "down" and self.spoke else outcome

    @property
    def clients(self) -> dict[str, str | None]:
        """For each official client of which it was learned, why it cannot list the tools. None if it can."""
        if self.outcome not in ("up", "degraded") or (self.problem and self.problem.reason in _OF_THE_LOGIN):
            return {}
        known: dict[str, str | None] = {}
        if "throttled" not in self.findings:
            known |= dict.fromkeys(
                CLIENTS if self.era != "modern" or self.both_eras_tried else MODERN_CLIENTS
            )
        if self.era == "modern" and self.dual_era is False:
            known |= dict.fromkeys(_ONLY_MODERN.clients, _ONLY_MODERN.detail)
        stopped = self._stopped(name for name, why in known.items() if not why)
        return known | {name: objection.detail for name, objection in stopped.items()}

    @property
    def failing_clients(self) -> list[str] | None:
        """None unless some client is known to fail, or all are known to work."""
        clients = self.clients
        failing = sorted(name for name, why in clients.items() if why)
        return failing if failing or len(clients) == len(CLIENTS) else None

    @property
    def working_clients(self) -> list[str]:
        """Empty unless it was learned of each, so that a client which is missing is known to fail."""
        clients = self.clients
        return (
            sorted(name for name, why in clients.items() if not why) if len(clients) == len(CLIENTS) else []
        )

    def declares(self, kind: str) -> bool:
        return self.description is not None and kind in (self.description.capabilities or ())

    def read(self, step: Step) -> None:
        """Note how an answer was delivered."""
        self.findings.update(step.findings)
        self.framing = step.framing or self.framing
        self._object(step, step.objections)

    def add_handshake(self, older: "Observation") -> None:
        """Judge a modern server's clients anew, given what its other era has shown."""
        if not {self.outcome, older.outcome} <= {"up", "degraded"} or "throttled" in older.findings:
            return
        new, old = self._stopped(MODERN_CLIENTS), older._stopped(CLIENTS)
        # Python 2 opens with the modern era and TypeScript 2 with the handshake. Each turns to the other
        # only if that opening fails.
        modern = (PYTHON_2 - self.failed_at_opening) | (TYPESCRIPT_2 & older.failed_at_opening)
        stopped = {name: why for name in CLIENTS if (why := (new if name in modern else old).get(name))}
        self.objections, self.both_eras_tried = stopped, True
        self.findings.discard("some_clients_fail")
        if len(stopped) < len(CLIENTS):
            self.call = older.call if self.problem else self.call
            self.problem = self.decisive = None
            self.counts, self.lists = older.counts | self.counts, older.lists | self.lists
            self.findings.update(["some_clients_fail"] if stopped else [])
        elif self.problem is None:
            self.problem, self.decisive = older.problem or Failure(*stopped[min(modern)][1:]), older.decisive

    def fail_at(self, step: Step) -> "Observation":
        return self.fail(fault(step), step)

    def fail(self, problem: Failure, step: Step | None = None) -> "Observation":
        """The first problem stands, as a client would have stopped there. A later 429 is none."""
        if problem.reason == "throttled" and self.spoke:
            self.findings.add("throttled")
        elif self.problem is None:
            self.problem, self.decisive = problem, step
            self.findings.discard("some_clients_fail")
        return self

    def _object(self, step: Step, objections: list[Objection]) -> None:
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
        """The objections. A problem stops those of the clients `names` that got so far."""
        if self.problem is None:
            return self.objections
        ending = Objection(CLIENTS, self.problem.reason, self.problem.detail or self.problem.reason)
        return dict.fromkeys(names, ending) | self.objections
