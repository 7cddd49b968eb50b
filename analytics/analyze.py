"""Brings the derived tables up to date: builds each outdated day whole, then shows it with one write."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any

from analytics.changes import record_changes
from analytics.claim import sole_analyst
from analytics.days import METHOD_VERSION, WINDOW_DAYS, Day, checks_digest, first_outdated, survey
from analytics.discounts import REASONS_WITH_A_REPLY, record_discounts
from muster_core.store import Store, sql

CENSUS_DAYS = 7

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
        outdated = [day for day in days[first:] if not day.expired]
        for position, day in enumerate(days):
            if position >= first and not day.expired:
                days[position] = replace(day, built={"build": _build(store, day, days[:position])})
                _collect_garbage(store)
    new_rounds = sum(day.rounds - day.built.get("rounds", 0) for day in outdated)
    return Analysis(new_rounds, tuple(day.day for day in outdated))


def _build(store: Store, day: Day, earlier: list[Day]) -> int:
    build = (day.day - date(1970, 1, 1)).days * _BUILDS_A_DAY + time.time_ns() // 10**6
    if build <= day.build:
        # This clock is behind. The step is random so that it misses the number of a run that was killed.
        build = day.build + random.randrange(1, 10**6)

    def within(days: int) -> list[int]:
        return [*(other.build for other in earlier if (day.day - other.day).days < days), build]

    parameters = {
        "day": day.day,
        "build": build,
        "method": METHOD_VERSION,
        "closed_by": day.closed_by,
        "carried": next((other.build for other in reversed(earlier) if other.rounds), 0),
        "week": within(CENSUS_DAYS),
        "month": within(WINDOW_DAYS),
        "reasons_with_a_reply": REASONS_WITH_A_REPLY,
    }
    # Taken before the checks are read, so that a row which arrives meanwhile leaves the day outdated.
    checks = checks_digest(store, day)
    _fill(store, day, parameters)
    store.execute(
        sql("analytics", "commit"),
        replaces=day.build,
        follows=earlier[-1].build if earlier else 0,
        rounds=day.rounds,
        inputs=day.inputs,
        inserts=day.inserts,
        checks=checks,
        **parameters,
    )
    return build


def _fill(store: Store, day: Day, parameters: dict[str, Any]) -> None:
    """Two lines of work go side by side, since much of a single query runs on one core."""

    def run(*steps: str) -> None:
        for step in steps:
            store.execute(sql("analytics", step), **parameters)

    with ThreadPoolExecutor(1) as beside:
        if day.rounds:
            staged = beside.submit(run, "stage_checks")
            run("stage_plans")
            staged.result()
            record_discounts(store, day.day, parameters["build"], parameters["carried"])
            run("uncounted")
            observed = beside.submit(run, "observations")
            run("verdicts", "outages", "incidents", "latency")
            record_changes(store, parameters)
            observed.result()
        counted = beside.submit(run, "census_endpoints", "census")
        run("uptime", "bands")
        counted.result()


def _collect_garbage(store: Store) -> None:
    for row in store.rows(sql("analytics", "garbage"), builds_a_day=_BUILDS_A_DAY):
        drops = ", ".join(f"DROP PARTITION ID '{partition}'" for partition in row["partitions"])
        store.execute(f"ALTER TABLE {{table:Identifier}} {drops}", table=row["table"])
