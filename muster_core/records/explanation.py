"""What is said about a check beyond its record. `workers/explain` makes it; a terminal or a page shows it.

Its text has its secrets masked, and is escaped where it is shown.
"""

from typing import Any, Literal

import msgspec

from muster_core.records.check import Era

Level = Literal["must", "should"]
Mark = Literal["pass", "fail", "not_applicable", "skipped", "unmeasured"]


class Diagnosis(msgspec.Struct):
    code: str
    """A confusion, or else the check's reason."""
    cause: str
    fix: str


class Repeat(msgspec.Struct):
    command: str
    variables: dict[str, str]
    """What to set each of the command's variables to."""


class Message(msgspec.Struct):
    headers: dict[str, str]
    body: str


class ShownStep(msgspec.Struct, omit_defaults=True):
    name: str
    method: str | None
    url: str | None
    status: int | None
    elapsed_ms: int | None
    note: str
    decisive: bool
    request: Message | None = None
    reply: Message | None = None


class ShownClient(msgspec.Struct):
    name: str
    connects: bool | None
    """Whether it gets as far as the whole tool list. None if that was not learned."""
    why: str | None


class Inventory(msgspec.Struct):
    """A list is None unless it was read to its end."""

    supported_versions: list[str] = []
    instructions: str | None = None
    tool_list_bytes: int | None = None
    tools: list[dict[str, Any]] | None = None
    prompts: list[dict[str, Any]] | None = None
    resources: list[dict[str, Any]] | None = None


class Place(msgspec.Struct):
    where: str
    detail: str


class ShownFinding(msgspec.Struct):
    code: str
    level: str
    meaning: str
    fix: str
    places: list[Place]


class AuthLink(msgspec.Struct):
    """One link in the chain from a refusal to a login. `text` may quote the server: mask and escape it."""

    name: str
    holds: bool | None
    """None for what is optional and absent, or could not be learned."""
    text: str


class RuleResult(msgspec.Struct):
    rule: str
    era: Era
    revision: str | None
    result: Mark
    seen: str
    level: Level | None = None
    expected: str | None = None


class Explanation(msgspec.Struct, kw_only=True):
    """In --json, these fields stand beside those of the check."""

    diagnosis: Diagnosis | None
    repeat: Repeat | None
    exchange: list[ShownStep]
    clients: list[ShownClient]
    inventory: Inventory
    auth_chain: list[AuthLink]
    review: list[ShownFinding]
    conformance: list[RuleResult] | None = None
    conformance_exchange: list[ShownStep] | None = None
    objections: list[str] = []
    """Why the command fails, apart from the outcome."""
    exit_code: int = 0
