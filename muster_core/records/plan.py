"""Defines the rows that record which checks a round planned. The tables' migrations describe each field."""

from datetime import datetime

import msgspec

from muster_core.method.tries import MOST_FAILURES

SLOW_TIER_ROUNDS = 6
"""An endpoint of the slow tier is planned once in this many rounds."""


class Plan(msgspec.Struct, kw_only=True):
    """A row of `raw_plans`."""

    round: datetime
    round_seconds: int
    planned: int
    closes_at: datetime
    sequence: int = 0
    tries: int = MOST_FAILURES


class PlannedCheck(msgspec.Struct, gc=False):
    """A row of `raw_planned_checks`."""

    url: str
    round: datetime
    region: str
    host: str
    provider: str


class FalsePassDecision(msgspec.Struct):
    """A row of `round_decisions`, by which the dispatcher discounts a region that passed dead servers."""

    round: datetime
    region: str
    reason: str
    decided_at: datetime
    discounted: bool = True
    cause: str = "false_passes"
