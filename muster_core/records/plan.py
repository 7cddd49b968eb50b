"""Defines the rows that record which checks were planned for a round, which is one pass over the servers.

The tables' migrations describe each field.
"""

from datetime import datetime

import msgspec

from muster_core.method.tries import MOST_FAILURES

SLOW_TIER_ROUNDS = 6
"""An endpoint of the slow tier is planned once in this many rounds."""


class Plan(msgspec.Struct, kw_only=True):
    """Records that a round of checks was planned: its start, its length and how many checks it has.

    It is a row of the table `raw_plans`.
    """

    round: datetime
    round_seconds: int
    planned: int
    closes_at: datetime
    sequence: int = 0
    tries: int = MOST_FAILURES
    every: int = 0


class PlannedCheck(msgspec.Struct, gc=False):
    """Records that one URL was due to be checked from one region in one round of checks.

    It is a row of the table `raw_planned_checks`.
    """

    url: str
    round: datetime
    region: str
    host: str
    provider: str


class FalsePassDecision(msgspec.Struct):
    """Records that a region's results in one round of checks do not count, because they cannot be trusted.

    The dispatcher writes this row of `round_decisions` when the region reported that servers work although
    they were down.
    """

    round: datetime
    region: str
    reason: str
    decided_at: datetime
    discounted: bool = True
    cause: str = "false_passes"
