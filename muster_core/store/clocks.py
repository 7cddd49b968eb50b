"""Compares this machine's clock with ClickHouse's, so that one wrong clock cannot misdate stored data."""

from datetime import UTC, datetime, timedelta

from muster_core.errors import WrongClock
from muster_core.store.client import Store

TOLERANCE = timedelta(minutes=5)
"""Two clocks agree if they are this close. The views that hide future days use the same number."""


def trusted_now(store: Store) -> datetime:
    """Return this machine's time, or ClickHouse's time if the two clocks disagree."""
    theirs, ours = _store_time(store), datetime.now(UTC)
    return ours if abs(ours - theirs) <= TOLERANCE else theirs


def require_agreement(store: Store) -> None:
    """Raise `WrongClock` if this machine's clock and ClickHouse's differ by more than `TOLERANCE`."""
    theirs, ours = _store_time(store), datetime.now(UTC)
    if abs(ours - theirs) > TOLERANCE:
        raise WrongClock(
            f"This machine's clock says {ours:%F %T} UTC, and ClickHouse's says {theirs:%F %T}. "
            "No round is planned until they agree. Set the one that is wrong."
        )


def after_last(store: Store, table: str, column: str) -> datetime:
    """Return the current time, or a time just after the column's latest value if that is later.

    A new event with this time counts as the latest, even if a fast clock dated an earlier event.
    """
    moment: datetime = store.value(
        f"SELECT greatest(now64(6, 'UTC'), max({column}) + toIntervalMillisecond(1)) FROM {table}"
    )
    return moment


def next_sequence(store: Store) -> int:
    """Return the number of the next round of checks, which keeps rounds in order even if a clock is wrong."""
    return int(store.value("SELECT max(sequence) + 1 FROM raw_plans"))


def _store_time(store: Store) -> datetime:
    moment: datetime = store.value("SELECT now64(3, 'UTC')")
    return moment
