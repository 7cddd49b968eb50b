"""Defines the records of a recheck, which is an immediate check that a visitor or the operator asks for.

They are the request, each region's result, and the stored recheck that collects the results.
"""

import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import msgspec

from muster_core.rechecks.rules import REPEAT_SECONDS
from muster_core.records.check import Check, Outcome
from muster_core.records.explanation import Diagnosis, Explanation
from muster_core.records.findings import FINDINGS

KEPT = timedelta(days=7)
"""How long a recheck is kept. This must match the TTL of the table `rechecks`."""
PICKUP = timedelta(seconds=15)
"""How long a request waits for a dispatcher before it is dropped."""
SUBMITTABLE_FOR = timedelta(minutes=15)

SubmissionState = Literal["submitted", "accepted", "rejected", "removed"]
State = Literal["waiting", "running", "done", "refused", "limited", "repeat", SubmissionState]
LeftOut = Literal["login", "headers", "health check"]

SUBMISSION_NEWS: dict[State, str] = {
    "submitted": "Your submission waits for the operator of this site. If it is accepted, the server will "
    "get a status page.",
    "accepted": "The submission was accepted. The server is listed, and is checked regularly.",
    "rejected": "The operator of this site decided not to list the server.",
    "removed": "The submission was accepted, but the server has since been taken off this site's list.",
}
"""What the visitor is told in each state of a submission."""

LOGIN_LEFT_OUT = Diagnosis(
    "login_left_out",
    "The server asked for a login. Scheduled checks use the operator's, but a visitor's check never does, so "
    "this check cannot tell whether the server works.",
    "Wait for the next scheduled check, or ask the operator of this site to run `muster recheck URL`, which "
    "logs in.",
)

_STAMP = "%Y%m%dT%H%M%SZ"
_ID = re.compile(r"([0-9]{8}T[0-9]{6}Z)-[0-9a-f]{24}")
_BEST_FIRST: tuple[Outcome, ...] = ("up", "gated", "degraded", "down", "unmeasured")
_ONLY_IN_THE_COMMAND = ("conformance", "conformance_exchange", "objections", "exit_code")


def new_id(now: datetime) -> str:
    """Return an unguessable id for a request.

    The id starts with the time, so ids sort in order of creation.
    """
    return f"{id_from(now)}-{secrets.token_hex(12)}"


def id_from(moment: datetime) -> str:
    """Return the time prefix of an id, which sorts before every id created in that second or later."""
    return moment.astimezone(UTC).strftime(_STAMP)


def time_of(id: str) -> datetime | None:
    """Return the time at which an id was created, or None if the text is not an id."""
    with suppress(ValueError):
        if found := _ID.fullmatch(id):
            return datetime.strptime(found[1], _STAMP).replace(tzinfo=UTC)
    return None


class Request(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A request to check `url` at once, or to add a URL that was just checked to the monitored servers.

    In the second case, `submits` holds the id of that earlier check. The migration that creates the table
    `recheck_requests` describes the fields.
    """

    id: str
    url: str = ""
    submits: str = ""
    name: str = ""
    visitor: str = ""
    published: bool = False
    by_operator: bool = False
    """Whether the operator asked, through Redis. The table has no such column, so the site cannot set this.
    """


class RegionCheck(msgspec.Struct, kw_only=True):
    """One region's result for an immediate check that a visitor or the operator asked for."""

    region: str
    outcome: Outcome = "unmeasured"
    """The check's outcome, or `unmeasured` if nothing answered and the region's own network may be at fault.
    """
    note: str = ""
    """Why the region made no check, or why its check proves nothing."""
    check: Check | None = None
    explanation: Explanation | None = None
    privileged: bool = False
    """Whether the check used the operator's credentials or networks, and so saw more than a visitor could."""
    retry_after: float | None = None

    @property
    def found_mcp(self) -> bool:
        """Whether the check found an MCP server.

        Any website can answer 401, so a request to log in counts only if it comes with OAuth resource
        metadata.
        """
        links = self.explanation.auth_chain if self.explanation else []
        described = any(link.name == "resource metadata" and link.holds for link in links)
        return self.outcome in ("up", "degraded") or (self.outcome == "gated" and described)

    def as_fields(self) -> dict[str, Any]:
        """Return the result as JSON fields, which are those of `muster check --json` if a check was made."""
        fields: dict[str, Any] = {}
        for part in filter(None, (self.check, self.explanation)):
            fields |= msgspec.to_builtins(part)
        fields |= {"region": self.region, "outcome": self.outcome, "note": self.note or None}
        return {name: value for name, value in fields.items() if name not in _ONLY_IN_THE_COMMAND}


class Recheck(msgspec.Struct, kw_only=True):
    """The state of one request for an immediate check, and the results that the regions have sent so far."""

    id: str
    asked_at: datetime
    state: State
    url: str = ""
    message: str = ""
    """Why the request was refused, what happened to a submission, or why a status page says otherwise."""
    retry_at: datetime | None = None
    """If the request met a rate limit, the time from which it can be made again."""
    same_as: str = ""
    """If the URL was checked moments ago, the id of that earlier recheck, whose result is shown instead."""
    listed: bool = False
    left_out: list[LeftOut] = []
    """What the operator's scheduled checks of the URL use, and this check did not."""
    ends_by: datetime | None = None
    waiting_for: list[str] = []
    checks: list[RegionCheck] = []

    @property
    def next_check_at(self) -> datetime:
        """The time until which a visitor who asks for the same URL is shown this recheck."""
        return self.asked_at + timedelta(seconds=REPEAT_SECONDS)

    @property
    def warnings(self) -> list[str]:
        """The codes of the findings at the level `warning` that any region made."""
        found = {code for one in self.checks if one.check for code in one.check.findings}
        return [code for code, finding in FINDINGS.items() if code in found and finding.level == "warning"]

    @property
    def login_is_broken(self) -> bool:
        return "login_broken" in self.warnings

    @property
    def best_first(self) -> list[RegionCheck]:
        return sorted(
            self.checks, key=lambda one: (_BEST_FIRST.index(one.outcome), not one.check, one.region)
        )

    @property
    def outcome(self) -> Outcome:
        """The best outcome from any region, because one pass shows that the server works."""
        return self.best_first[0].outcome if self.checks else "unmeasured"

    def diagnoses(self, *, every: bool = False) -> list[tuple[list[str], RegionCheck]]:
        """Group the regions that saw the same thing, and return each group with one of its checks.

        With `every`, each region forms its own group.
        """
        seen: dict[object, tuple[list[str], RegionCheck]] = {}
        for one in self.best_first:
            if check := one.check:
                gist = (one.outcome, check.reason, check.era, check.tool_hash, *check.findings)
                seen.setdefault(one.region if every else gist, ([], one))[0].append(one.region)
        return list(seen.values())

    def obstacle_to_submitting(self, now: datetime) -> str:
        """Return why a visitor may not add the URL just checked to the monitored servers, or "" if they may.

        The text is written for the visitor. For example, the URL may not have answered as an MCP server.
        """
        if self.listed:
            return "That URL is listed already, so there is no need to submit it."
        if not any(one.found_mcp for one in self.checks):
            return (
                "A URL can only be submitted after it has answered as an MCP server. Make sure that the "
                "server is running, and check it again."
            )
        return (
            "That check is too old. Check the URL again, and then submit it."
            if now > self.asked_at + SUBMITTABLE_FOR
            else ""
        )

    def add(self, check: RegionCheck) -> None:
        self.waiting_for = [region for region in self.waiting_for if region != check.region]
        self.checks = sorted([*self.checks, check], key=lambda one: one.region)
        self.state = "running" if self.waiting_for else "done"

    def end_if_overdue(self, now: datetime) -> None:
        """After the deadline `ends_by`, record "no result" for each region that has not answered."""
        if self.ends_by and now > self.ends_by:
            for region in self.waiting_for:
                self.add(
                    RegionCheck(
                        region=region,
                        note="No result came in time. That is our fault, and not the server's. Try again.",
                    )
                )

    def as_fields(self) -> dict[str, Any]:
        fields = {
            "id": self.id,
            "state": self.state,
            "message": self.message or None,
            "url": self.url or None,
            "asked_at": self.asked_at,
            "expires_at": self.asked_at + KEPT,
            "next_check_at": self.next_check_at if self.state in ("running", "done") else self.retry_at,
            "outcome": self.outcome if self.state == "done" else None,
            "waiting_for": self.waiting_for,
            "checks": [one.as_fields() for one in self.checks],
        }
        return dict(msgspec.to_builtins(fields))
