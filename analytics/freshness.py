"""When a figure is too old to say what is true now."""

from datetime import datetime, timedelta

from muster_core.records.plan import SLOW_TIER_ROUNDS
from muster_core.store.client import Store

# The next check can come late in the next round, and is analysed when that closes.
_FRESH_ROUNDS = 3
_GRACE = timedelta(minutes=1)
_LAST_ANALYSED = """
SELECT round, round_seconds FROM plans
WHERE round = (
    SELECT max(round) FROM rounds WHERE day = (SELECT max(day) FROM analysed_days WHERE rounds > 0)
)
"""


def is_stale(moment: datetime, round_seconds: int, now: datetime, *, slow: bool = False) -> bool:
    rounds = _FRESH_ROUNDS + (SLOW_TIER_ROUNDS - 1 if slow else 0)
    return now - moment > timedelta(seconds=rounds * round_seconds) + _GRACE


def last_analysed(store: Store) -> tuple[datetime, int] | None:
    """The start and the length of the latest round in the figures."""
    return next(((row["round"], row["round_seconds"]) for row in store.rows(_LAST_ANALYSED)), None)
