"""A request, and what became of it."""

import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec

from muster_core.records.check import Check, Outcome
from muster_core.records.explanation import Explanation

KEPT = timedelta(days=7)
"""The table's TTL has the same number."""
PICKUP = timedelta(seconds=15)
"""A request that no dispatcher has taken by then is never taken."""
SUBMITTABLE_FOR = timedelta(minutes=15)

State = Literal["waiting", "running", "done", "refused", "limited", "repeat", "submitted", "accepted"]

_STAMP = "%Y%m%dT%H%M%SZ"
_ID = re.compile(r"([0-9]{8}T[0-9]{6}Z)-[0-9a-f]{24}")
_BEST_FIRST: tuple[Outcome, ...] = ("up", "gated", "degraded", "down", "unmeasured")
_ONLY_IN_THE_COMMAND = ("conformance", "conformance_exchange", "objections", "exit_code")


def new_id(now: datetime) -> str:
    return f"{id_from(now)}-{secrets.token_hex(12)}"


def id_from(moment: datetime) -> str:
    """It sorts before every id of that second or a later one."""
    return moment.astimezone(UTC).strftime(_STAMP)


def time_of(id: str) -> datetime | None:
    """None for a text that is no id."""
    with suppress(ValueError):
        if found := _ID.fullmatch(id):
            return datetime.strptime(found[1], _STAMP).replace(tzinfo=UTC)
    return None


class Request(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A row of `recheck_requests`, whose migration describes each field."""

    id: str
    url: str = ""
    submits: str = ""
    name: str = ""
    visitor: str = ""
    published: bool = False
    by_operator: bool = False
    """No column has this, so the site cannot claim it. The operator's requests come through Redis."""


class RegionCheck(msgspec.Struct, kw_only=True):
    region: str
    outcome: Outcome = "unmeasured"
    """Unlike the check's own, it is `unmeasured` for a silence without a witness."""
    note: str = ""
    """Why there is no check, or why it proves nothing."""
    check: Check | None = None
    explanation: Explanation | None = None
    privileged: bool = False
    """It used the operator's credentials or networks, and so saw more than a stranger could."""
    retry_after: float | None = None

    @property
    def found_mcp(self) -> bool:
        """Any website can answer 401, so a login counts only with the OAuth metadata of an MCP server."""
        links = self.explanation.auth_chain if self.explanation else []
        described = any(link.name == "resource metadata" and link.holds for link in links)
        return self.outcome in ("up", "degraded") or (self.outcome == "gated" and described)

    def as_fields(self) -> dict[str, Any]:
        """Those of `muster check --json`, where there is a check."""
        fields: dict[str, Any] = {}
        for part in filter(None, (self.check, self.explanation)):
            fields |= msgspec.to_builtins(part)
        fields |= {"region": self.region, "outcome": self.outcome, "note": self.note or None}
        return {name: value for name, value in fields.items() if name not in _ONLY_IN_THE_COMMAND}


class Recheck(msgspec.Struct, kw_only=True):
    id: str
    asked_at: datetime
    state: State
    url: str = ""
    message: str = ""
    """Why it was refused, or what became of a submission."""
    same_as: str = ""
    """For a repeat, the id of the recheck that answers it."""
    listed: bool = False
    ends_by: datetime | None = None
    waiting_for: list[str] = []
    checks: list[RegionCheck] = []

    @property
    def best_first(self) -> list[RegionCheck]:
        return sorted(
            self.checks, key=lambda one: (_BEST_FIRST.index(one.outcome), not one.check, one.region)
        )

    @property
    def outcome(self) -> Outcome:
        """The best of any region, as one pass settles a round."""
        return self.best_first[0].outcome if self.checks else "unmeasured"

    def diagnoses(self, *, every: bool = False) -> list[tuple[list[str], RegionCheck]]:
        """One check for each thing that was seen, with the regions that saw it."""
        seen: dict[object, tuple[list[str], RegionCheck]] = {}
        for one in self.best_first:
            if check := one.check:
                gist = (one.outcome, check.reason, check.era, check.tool_hash, *check.findings)
                seen.setdefault(one.region if every else gist, ([], one))[0].append(one.region)
        return list(seen.values())

    def obstacle_to_submitting(self, now: datetime) -> str:
        if self.listed:
            return "That URL is listed already."
        if not any(one.found_mcp for one in self.checks):
            return "Only a URL that has just answered as an MCP server can be submitted."
        return "That check is too old. Check the URL again." if now > self.asked_at + SUBMITTABLE_FOR else ""

    def add(self, check: RegionCheck) -> None:
        self.waiting_for = [region for region in self.waiting_for if region != check.region]
        self.checks = sorted([*self.checks, check], key=lambda one: one.region)
        self.state = "running" if self.waiting_for else "done"

    def end_if_overdue(self, now: datetime) -> None:
        if self.ends_by and now > self.ends_by:
            for region in self.waiting_for:
                self.add(RegionCheck(region=region, note="No result came in time. That is our fault."))

    def as_fields(self) -> dict[str, Any]:
        fields = {
            "id": self.id,
            "state": self.state,
            "message": self.message or None,
            "url": self.url or None,
            "asked_at": self.asked_at,
            "expires_at": self.asked_at + KEPT,
            "outcome": self.outcome if self.state == "done" else None,
            "waiting_for": self.waiting_for,
            "checks": [one.as_fields() for one in self.checks],
        }
        return dict(msgspec.to_builtins(fields))
