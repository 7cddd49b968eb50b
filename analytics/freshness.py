"""Decides when a figure is too old to say what is true now."""

from datetime import datetime, timedelta

from muster_core.records.plan import SLOW_TIER_ROUNDS
from muster_core.store.client import Store

# The next check can come late in the next round, and is analysed only when that round closes.
_FRESH_ROUNDS = 3
_GRACE = timedelta(minutes=1)
_LAST_ANALYSED = """
SELECT round, round_seconds FROM plans
WHERE round = (
    SELECT max(round) FROM rounds WHERE day = (SELECT max(day) FROM analysed_days WHERE rounds > 0)
)
"""


def is_stale(moment: datetime, round_seconds: int, now: datetime, *, slow: bool = False) -> bool:
    """Say whether more than three rounds have passed since `moment`, so that its result is out of date.

    An endpoint that is checked only every few rounds (`slow`) also gets the rounds that it skips.
    """
    rounds = _FRESH_ROUNDS + (SLOW_TIER_ROUNDS - 1 if slow else 0)
    return now - moment > timedelta(seconds=rounds * round_seconds) + _GRACE


def last_analysed(store: Store) -> tuple[datetime, int] | None:
    """Return the start and the length in seconds of the latest round in the figures, if there is one."""
    return next(((row["round"], row["round_seconds"]) for row in store.rows(_LAST_ANALYSED)), None)
