"""Defines the explanation of a check: its diagnosis, its steps and what the server offers.

`workers/explain` builds an explanation, and the command line or a page shows it. Secrets in its text are
already masked, but the text must still be escaped where it is shown.
"""

from typing import Any, Literal

import msgspec

from muster_core.records.check import Era

Level = Literal["must", "should"]
Mark = Literal["pass", "fail", "not_applicable", "skipped", "unmeasured"]
AppResult = Literal["refuses", "no_known_problem", "unknown"]

_VERDICTS = {"refuses": "known problem", "no_known_problem": "no known problem", "unknown": "not known"}


class Diagnosis(msgspec.Struct):
    """Names the most likely cause of a check's result, and how to fix it."""

    code: str
    """The code of a known mistake in `workers/explain/diagnosis.py`, or else the check's reason."""
    cause: str
    fix: str


class Repeat(msgspec.Struct):
    """Holds a shell command that repeats the request at which the check failed."""

    command: str
    variables: dict[str, str]
    """The shell variables that stand for secrets in the command, each with what to set it to."""


class Message(msgspec.Struct):
    """Holds the headers and the start of the body of one request or reply."""

    headers: dict[str, str]
    body: str


class ShownStep(msgspec.Struct, omit_defaults=True):
    """Describes one request of a check and its reply, with secrets masked."""

    name: str
    method: str | None
    url: str | None
    status: int | None
    elapsed_ms: int | None
    note: str
    decisive: bool
    """Whether this is the request that decided the check's result."""
    request: Message | None = None
    reply: Message | None = None


class ShownClient(msgspec.Struct):
    """Says whether one official MCP client can use the server, and if not, why."""

    name: str
    connects: bool | None
    """Whether the client can connect and read the whole tool list. None means that the check could not tell.
    """
    why: str | None


class Inventory(msgspec.Struct):
    """Holds what the server offers. A list is None unless the check read all of it."""

    supported_versions: list[str] = []
    instructions: str | None = None
    tool_list_bytes: int | None = None
    tools: list[dict[str, Any]] | None = None
    prompts: list[dict[str, Any]] | None = None
    resources: list[dict[str, Any]] | None = None


class Place(msgspec.Struct):
    """Says where a check found a minor fault, such as in which tool, and what it found there."""

    where: str
    detail: str


class ShownFinding(msgspec.Struct):
    """Describes one minor fault of a server, with the places where the check found it, such as its tools."""

    code: str
    level: str
    meaning: str
    fix: str
    places: list[Place]


class AppProblem(msgspec.Struct):
    """Describes one thing that an app is known to refuse, with the server's tools that have it."""

    problem: str
    fix: str
    exception: str
    """Says which versions of the app are not affected, if any are known."""
    source: str
    count: int
    """The number of places, of which `places` may hold only the first."""
    places: list[Place]


class ShownApp(msgspec.Struct):
    """Says whether an app such as Claude is known to refuse the server's tools, and if so, why."""

    name: str
    result: AppResult
    finding: str
    """The code of the finding that a check has when this app refuses a tool."""
    problems: list[AppProblem]

    @property
    def verdict(self) -> str:
        """Return the result in words. They never say that the app works, since Muster has not run it."""
        return _VERDICTS[self.result]


class AuthLink(msgspec.Struct):
    """Describes one step that a client must take to log in, such as finding the OAuth metadata.

    `text` may quote the server, so it must be masked and escaped before it is shown.
    """

    name: str
    holds: bool | None
    """Whether the step works. None means that it is optional and absent, or that the check could not tell."""
    text: str


class RuleResult(msgspec.Struct):
    """Holds the result of testing one conformance rule against one version of MCP."""

    rule: str
    era: Era
    revision: str | None
    result: Mark
    seen: str
    level: Level | None = None
    expected: str | None = None


class Explanation(msgspec.Struct, kw_only=True):
    """Holds everything that is said about a check beyond its stored record.

    In the output of `muster check --json`, these fields stand beside the check's own fields.
    """

    diagnosis: Diagnosis | None
    repeat: Repeat | None
    exchange: list[ShownStep]
    clients: list[ShownClient]
    inventory: Inventory
    auth_chain: list[AuthLink]
    review: list[ShownFinding]
    apps: list[ShownApp] = []
    conformance: list[RuleResult] | None = None
    conformance_exchange: list[ShownStep] | None = None
    objections: list[str] = []
    """The reasons, other than the outcome, for which `muster check` exits with a code other than 0."""
    exit_code: int = 0
