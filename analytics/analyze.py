"""Brings the derived tables up to date: builds each outdated day whole, then shows it with one write."""

import time
from dataclasses import dataclass
from datetime import UTC, date, datetime

from analytics.changes import record_changes
from analytics.claim import sole_analyst
from analytics.days import METHOD_VERSION, WINDOW_DAYS, Day, checks_digest, first_outdated, survey
from analytics.discounts import REASONS_WITH_A_REPLY, record_discounts
from muster_core.store import Store, sql

CENSUS_DAYS = 7

# In order: each may read what those before it wrote.
_STEPS = (
    "uncounted",
    "verdicts",
    "outages",
    "incidents",
    "observations",
    "uptime",
    "bands",
    "census_endpoints",
    "census",
    "latency",
)
# A build's number is its day, counted from 1970, times this, plus the millisecond in which it began.
_BUILDS_A_DAY = 10**13


@dataclass(frozen=True)
class Analysis:
    """`rounds` counts the rounds that are new in the figures. Late rows make `days` alone grow."""

    rounds: int = 0
    days: tuple[date, ...] = ()


def analyze(store: Store, now: datetime | None = None, as_of: date | None = None) -> Analysis:
    """On return the figures hold every round that closed by `now`, up to the day `as_of` if one is given."""
    now = now or datetime.now(UTC)
    if first_outdated(store, survey(store, now, as_of)) is None:
        return Analysis()
    with sole_analyst(store):
        days = survey(store, now, as_of)
        first = first_outdated(store, days)
        if first is None:
            return Analysis()
        builds = {day.day: day.build for day in days}
        outdated = [day for day in days[first:] if not day.expired]
        for day in outdated:
            earlier = {other: build for other, build in builds.items() if other < day.day}
            builds[day.day] = _build(store, day, earlier)
            _collect_garbage(store)
    new_rounds = sum(day.rounds - day.built.get("rounds", 0) for day in outdated)
    return Analysis(new_rounds, tuple(day.day for day in outdated))


def _build(store: Store, day: Day, earlier: dict[date, int]) -> int:
    build = max((day.day - date(1970, 1, 1)).days * _BUILDS_A_DAY + time.time_ns() // 10**6, day.build + 1)
    follows = earlier[max(earlier)] if earlier else 0

    def within(days: int) -> list[int]:
        return [*(number for other, number in earlier.items() if (day.day - other).days < days), build]

    parameters = {
        "day": day.day,
        "build": build,
        "follows": follows,
        "closed_by": day.closed_by,
        "week": within(CENSUS_DAYS),
        "month": within(WINDOW_DAYS),
    }
    # Taken before the checks are read, so that a row which arrives meanwhile leaves the day outdated.
    checks = checks_digest(store, day)
    store.execute(sql("analytics", "stage"), reasons_with_a_reply=REASONS_WITH_A_REPLY, **parameters)
    record_discounts(store, day.day, build, follows)
    for step in _STEPS:
        store.execute(sql("analytics", step), **parameters)
    record_changes(store, parameters)
    store.execute(
        sql("analytics", "commit"),
        replaces=day.build,
        method=METHOD_VERSION,
        rounds=day.rounds,
        inputs=day.inputs,
        inserts=day.inserts,
        checks=checks,
        **parameters,
    )
    return build


def _collect_garbage(store: Store) -> None:
    for row in store.rows(sql("analytics", "garbage"), builds_a_day=_BUILDS_A_DAY):
        drops = ", ".join(f"DROP PARTITION ID '{partition}'" for partition in row["partitions"])
        store.execute(f"ALTER TABLE {{table:Identifier}} {drops}", table=row["table"])
