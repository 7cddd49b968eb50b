"""Finds the days whose figures are out of date.

A day's figures are calculated from its finished rounds of checks, the changes to the list of servers, the
operator's decisions, and the figures of the day before. So when one day is calculated again, every later day
is out of date too.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any, NamedTuple

from analytics.build.misdated import misdated_rounds
from muster_core.store.client import Store, sql
from muster_core.store.clocks import TOLERANCE
from muster_core.store.one_server import SERVER

# Raise this with any change to how figures follow from the inputs: every day is then built again.
METHOD_VERSION = 4
WINDOW_DAYS = 30

CLOSED_ROUNDS = """
SELECT round FROM plans
WHERE toDate(round) = {day:Date} AND closes_at <= {closed_by:DateTime64(3, 'UTC')}
    AND toUInt32(round) NOT IN {misdated:Array(UInt32)}
"""

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class DayInputs:
    """Describes the data from which a day's figures would be calculated now.

    `inputs` and `inserts` are hashes that change when that data does. `built` is the day's row of
    `day_builds`, which describes the last calculation, and is empty before the first.
    """

    day: date
    rounds: int
    has_open_round: bool
    closed_by: datetime
    inputs: int
    inserts: int
    built: dict[str, Any]
    expired: bool
    misdated: list[int]
    """The start times of the day's rounds that were recorded while a clock was wrong."""

    @property
    def build(self) -> int:
        return int(self.built.get("build", 0))


class StoredRows(NamedTuple):
    """Holds how many checks and planned checks are stored for a day's finished rounds of checks.

    `digest` is a hash that changes when those rows do. `server` names the ClickHouse server that counted
    them.
    """

    checks: int
    plans: int
    digest: int
    server: str


def survey(store: Store, now: datetime, as_of: date | None) -> list[DayInputs]:
    """Describe the stored data of every day that has or should have figures, oldest first.

    `first_outdated` uses the result to tell which days must be calculated again.
    """
    built = {row["day"]: row for row in store.rows("SELECT * FROM day_builds FINAL")}
    expired = {row["day"] for row in store.rows("SELECT day FROM expired_days")}
    wrong, misdated = misdated_rounds(store, now), defaultdict(list)
    for start in wrong:
        misdated[datetime.fromtimestamp(start, UTC).date()].append(start)
    query = sql(__package__, "day_inputs")
    found = {row["day"]: row for row in store.rows(query, now=now, misdated=sorted(wrong))}
    begun = [day for day in built if day <= (now + TOLERANCE).astimezone(UTC).date() or day in expired]

    days = []
    events = [(day, row["events"]) for day, row in reversed(found.items())]
    catalog = 0
    for day in _calendar((day for day, row in found.items() if row["rounds"]), begun, as_of):
        while events and events[-1][0] <= day:
            catalog += events.pop()[1]
        row = found.get(
            day, {"rounds": 0, "has_open_round": 0, "closed_by": _EPOCH, "inputs": 0, "inserts": 0}
        )
        days.append(
            DayInputs(
                day,
                row["rounds"],
                bool(row["has_open_round"]),
                row["closed_by"],
                (row["inputs"] + catalog) % 2**64,
                row["inserts"],
                built.get(day, {}),
                day in expired,
                misdated[day],
            )
        )
    return days


def first_outdated(store: Store, days: list[DayInputs], *, read_checks: bool = False) -> int | None:
    """Return the position of the first day that must be built again, or None if all are current.

    While a day has an open round, new checks are assumed to belong to that round. With `read_checks`, the
    checks are read to see whether any of them is a late arrival from a closed round.
    """
    comparable = {row["day"] for row in store.rows(sql(__package__, "late_tool_lists"))}
    follows = 0
    for position, day in enumerate(days):
        if not day.expired and (not _is_current(store, day, follows, read_checks) or day.day in comparable):
            return position
        follows = day.build
    return None


def stored_rows(store: Store, day: DayInputs) -> StoredRows:
    query = sql(__package__, "day_checks", closed_rounds=CLOSED_ROUNDS, server=SERVER)
    closed = {"day": day.day, "closed_by": day.closed_by, "misdated": day.misdated}
    return StoredRows(**store.rows(query, **closed)[0])


def _is_current(store: Store, day: DayInputs, follows: int, read_checks: bool) -> bool:
    """Say whether a day's figures came from the current version of the rules and the current data."""
    built = day.built
    if [built.get(name) for name in ("method", "follows", "inputs")] != [METHOD_VERSION, follows, day.inputs]:
        return False
    if built["inserts"] == day.inserts:
        return True
    return day.has_open_round and (not read_checks or built["checks"] == stored_rows(store, day).digest)


def _calendar(with_rounds: Iterable[date], built: Iterable[date], as_of: date | None) -> list[date]:
    """Return the days that should have figures.

    A day on which nothing was checked has figures too, if something was checked in the 30 days up to it.
    """
    measured, days = set(with_rounds), set(built)
    if not measured:
        return []
    last = as_of or max(measured | days)
    days |= {day + timedelta(later) for day in measured for later in range(WINDOW_DAYS)}
    return sorted(day for day in days | {last} if min(measured) <= day <= last)
