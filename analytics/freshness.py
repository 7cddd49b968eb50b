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
    return now - moment > _lifetime(round_seconds, slow=slow)


def _lifetime(round_seconds: int, *, slow: bool = False) -> timedelta:
    rounds = _FRESH_ROUNDS + (SLOW_TIER_ROUNDS - 1 if slow else 0)
    return timedelta(seconds=rounds * round_seconds) + _GRACE


def last_analysed(store: Store) -> dict[str, Any] | None:
    """Return the start (`round`) of the latest analysed round, and the `round_seconds` for `is_stale`."""
    return next(iter(store.rows(sql(__package__, "last_analysed"))), None)


class Freshness:
    """Says whether an endpoint's result is out of date, going by the rounds that the endpoint is checked in.

    `round_seconds` is the length of the ordinary rounds.
    """

    def __init__(self, store: Store, round_seconds: int) -> None:
        self._round_seconds = round_seconds
        rows = store.stream(sql(__package__, "watched_lately"))
        self._watched = {url: (round.timestamp(), seconds) for url, round, seconds in rows}

    def is_stale(self, url: str, moment: datetime, now: datetime, *, slow: bool) -> bool:
        return now > self.fresh_until(url, moment, slow=slow)

    def fresh_until(self, url: str, moment: datetime, *, slow: bool) -> datetime:
        """Return the last time at which a result from `moment` still says what is true of the endpoint."""
        round, seconds = self._watched.get(url, (0, 0))
        # A result from after the endpoint's last watched round shows that it is back in the ordinary rounds.
        if seconds and moment.timestamp() < round + seconds:
            return moment + _lifetime(seconds)
        return moment + _lifetime(self._round_seconds, slow=slow)
