"""Defines the report that `muster check` makes about one server.

Secrets in a report's text are already masked, but the text must still be escaped where it is printed.
"""

from typing import Any, Literal, NamedTuple

import msgspec

from muster_core.changes.tools import ToolChange
from muster_core.records.check import FAILING, PASSING, Check
from muster_core.records.explanation import AuthLink, Explanation


def exit_code_of(outcome: str) -> int:
    """Return 0 for an outcome that passes, 1 for one that fails, and 3 if nothing was measured."""
    return 0 if outcome in PASSING else 1 if outcome in FAILING else 3


class Trial(msgspec.Struct):
    """Holds the result of one request that --call or --exercise made or skipped."""

    method: str
    name: str
    result: Literal["pass", "fail", "skipped", "unmeasured"]
    seen: str
    elapsed_ms: int | None = None


class CallReport(Trial):
    """Holds the result of --call, with the tool's progress messages and the value that it returned."""

    progress: list[str] = []
    value: Any = None


class ProcessOutput(msgspec.Struct):
    """Holds a stdio server's exit code, and what it printed apart from its MCP messages."""

    exit_code: int | None
    stderr: list[str]
    stray_stdout: list[str]


class BaselineReport(msgspec.Struct):
    """Holds the changes to the tools since --baseline, or else the problem that prevented a comparison."""

    changes: list[ToolChange] | None
    problem: str | None = None


class Extras(msgspec.Struct):
    """Holds the parts of a report that only some checks have, such as the result of --login or --call."""

    login: list[AuthLink] | None = None
    process: ProcessOutput | None = None
    call: CallReport | None = None
    exercise: list[Trial] | None = None
    baseline: BaselineReport | None = None


class Report(NamedTuple):
    """Holds everything that `muster check` says about one server."""

    check: Check
    explanation: Explanation
    extras: Extras

    def add_objection(self, why: str, exit_code: int = 1) -> None:
        """Record a reason for the command to exit with a code other than 0.

        Once the code is 1 (a failure), a later 3 (could not be measured) does not replace it.
        """
        self.explanation.objections.append(why)
        if self.explanation.exit_code != 1:
            self.explanation.exit_code = exit_code

    def fields(self) -> dict[str, Any]:
        """Return the report as the one flat object that `--json` prints."""
        return {name: value for part in self for name, value in msgspec.to_builtins(part).items()}
