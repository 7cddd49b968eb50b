"""Decides when a figure is too old to say what is true now."""

from datetime import datetime, timedelta
from typing import Any

from muster_core.records.plan import SLOW_TIER_ROUNDS
from muster_core.store.client import Store, sql

# The next check can come late in the next round, and is analysed only when that round closes.
_FRESH_ROUNDS = 3
_GRACE = timedelta(minutes=1)


def is_stale(moment: datetime, round_seconds: int, now: datetime, *, slow: bool = False) -> bool:
    """Say whether more than three rounds have passed since `moment`, so that its result is out of date.

    An endpoint that is checked only every few rounds (`slow`) also gets the rounds that it skips.
    """
    rounds = _FRESH_ROUNDS + (SLOW_TIER_ROUNDS - 1 if slow else 0)
    return now - moment > timedelta(seconds=rounds * round_seconds) + _GRACE


def last_analysed(store: Store) -> dict[str, Any] | None:
    """Return the start (`round`) of the latest analysed round, and the `round_seconds` for `is_stale`."""
    return next(iter(store.rows(sql(__package__, "last_analysed"))), None)
