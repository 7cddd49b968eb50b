"""All that `muster check` says of one server. Its text is masked, and is escaped where it is printed."""

from typing import Any, Literal, NamedTuple

import msgspec

from muster_core.records.check import FAILING, PASSING, Check
from muster_core.records.explanation import AuthLink, Explanation


def exit_code_of(outcome: str) -> int:
    return 0 if outcome in PASSING else 1 if outcome in FAILING else 3


class Trial(msgspec.Struct):
    """One request of --call or --exercise."""

    method: str
    name: str
    result: Literal["pass", "fail", "skipped", "unmeasured"]
    seen: str
    elapsed_ms: int | None = None


class CallReport(Trial):
    progress: list[str] = []
    value: Any = None


class Output(msgspec.Struct):
    """What a stdio server showed outside the conversation."""

    exit_code: int | None
    stderr: list[str]
    stray_stdout: list[str]


class Extras(msgspec.Struct):
    login: list[AuthLink] | None = None
    process: Output | None = None
    call: CallReport | None = None
    exercise: list[Trial] | None = None


class Report(NamedTuple):
    check: Check
    explanation: Explanation
    extras: Extras

    def object(self, why: str, exit_code: int = 1) -> None:
        """A failure outranks what could not be measured."""
        self.explanation.objections.append(why)
        if self.explanation.exit_code != 1:
            self.explanation.exit_code = exit_code

    def fields(self) -> dict[str, Any]:
        return {name: value for part in self for name, value in msgspec.to_builtins(part).items()}
