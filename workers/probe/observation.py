"""What one way of talking to the server has shown."""

import msgspec

from muster_core.records.check import Era, Outcome
from muster_core.records.reasons import REASONS
from workers.probe.answer import RpcResult
from workers.probe.buffer import Buffer
from workers.probe.failure import Failure
from workers.probe.judging import fault
from workers.probe.step import Step


class AuthLink(msgspec.Struct):
    """One link in the chain from a refusal to a login. `text` may quote the server: mask and escape it."""

    name: str
    holds: bool | None
    """None for what is optional and absent, or could not be learned."""
    text: str


class Observation(msgspec.Struct, kw_only=True):
    era: Era = "unknown"
    spoke: bool = False
    """Whether the server has shown that it speaks MCP."""
    problem: Failure | None = None
    decisive: Step | None = None
    """The step at which the problem arose."""
    findings: set[str] = set()

    version: str | None = None
    dual_era: bool | None = None
    session_issued: bool | None = None
    framing: str | None = None
    description: RpcResult | None = None
    """The answer to `initialize` or `server/discover`."""
    first_page: RpcResult | None = None
    counts: dict[str, int] = {}
    lists: dict[str, Buffer] = {}
    """By kind, the lines of each list that was read to its end."""
    auth_chain: list[AuthLink] = []
    auth_postponed: bool = False
    """Whether metadata on another host was left unread, to spare that host."""

    @property
    def outcome(self) -> Outcome:
        if self.problem is None:
            return "up"
        outcome = REASONS[self.problem.reason].outcome
        return "degraded" if outcome == "down" and self.spoke else outcome

    def declares(self, kind: str) -> bool:
        return self.description is not None and kind in (self.description.capabilities or ())

    def read(self, step: Step) -> None:
        """Note how an answer was delivered."""
        self.findings.update(step.findings)
        self.framing = step.framing or self.framing
        if step.flaw:
            self.fail(Failure(step.flaw.reason, f"{step.name}: {step.flaw.detail or step.flaw.reason}"), step)

    def fail_at(self, step: Step) -> "Observation":
        return self.fail(fault(step), step)

    def fail(self, problem: Failure, step: Step | None = None) -> "Observation":
        """The first problem stands, as a client would have stopped there. A later 429 is none."""
        if problem.reason == "throttled" and self.spoke:
            self.findings.add("throttled")
        elif self.problem is None:
            self.problem, self.decisive = problem, step
        return self
