"""No clock is trusted alone. This machine's is held against the store's before it dates anything."""

from datetime import UTC, datetime, timedelta

from muster_core.errors import WrongClock
from muster_core.store.client import Store

TOLERANCE = timedelta(minutes=5)
"""Clocks that are closer than this agree. The views that hide future days have the same number."""


def trusted_now(store: Store) -> datetime:
    """This machine's time, or the store's if the two disagree: rounds are dated only while they agree."""
    theirs, ours = _store_time(store), datetime.now(UTC)
    return ours if abs(ours - theirs) <= TOLERANCE else theirs


def require_agreement(store: Store) -> None:
    theirs, ours = _store_time(store), datetime.now(UTC)
    if abs(ours - theirs) > TOLERANCE:
        raise WrongClock(
            f"This machine's clock says {ours:%F %T} UTC, and ClickHouse's says {theirs:%F %T}. "
            "No round is planned until they agree. Set the one that is wrong."
        )


def after_last(store: Store, table: str, column: str) -> datetime:
    """The time for an event that must count as the latest, even if a fast clock dated an earlier one."""
    moment: datetime = store.value(
        f"SELECT greatest(now64(6, 'UTC'), max({column}) + toIntervalMillisecond(1)) FROM {table}"
    )
    return moment


def next_sequence(store: Store) -> int:
    """The number for the next round. Unlike its start, no clock can put that out of order."""
    return int(store.value("SELECT max(sequence) + 1 FROM raw_plans"))


def _store_time(store: Store) -> datetime:
    moment: datetime = store.value("SELECT now64(3, 'UTC')")
    return moment
