"""Brings the figures up to date, by building each outdated day again.

A day's figures are never edited. A new version of them, called a build, is made in three steps:

- Build: the day's rows are written under a new build number, which no reader uses yet.
- Verify: the new tables are compared with the checks from which they were made.
- Commit: one row in `day_builds` makes the new build the one that readers see.

A run that is killed at any point therefore leaves the previous figures whole. Replaced builds are deleted
later.
"""

import random
import time
from collections import Counter
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

from analytics.build.days import METHOD_VERSION, WINDOW_DAYS, DayInputs, first_outdated, stored_rows, survey
from analytics.build.steps import Build, write_tables
from muster_core.catalog.remasking import remask_rows
from muster_core.errors import StoreRefused
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now
from muster_core.store.errors import STAY_ON_ONE_SERVER
from muster_core.store.lock import locked

CENSUS_DAYS = 7

# A build's number is its day (counted from 1970) times this constant, plus the Unix time in milliseconds at
# which its run began.
_BUILDS_A_DAY = 10**13
# A late check or another run can make a build fail verification, but hardly this often in a row.
_MOST_SPOILT_BUILDS = 3
_IS_SHOWN = "SELECT max(build) = {build:UInt64} FROM day_builds WHERE day = {day:Date}"
_PARTITIONS = """
SELECT table, groupUniqArray(partition_id) AS partitions FROM system.parts
WHERE database = currentDatabase() AND active AND match(table, '^(day|work)_') AND table != 'day_builds'
    AND toDate(toUInt64OrZero(splitByChar('-', partition_id)[-1]) DIV {builds_a_day:UInt64}) > {last:Date}
GROUP BY table
"""
_OWN_PARTITIONS = """
SELECT table, groupUniqArray(partition_id) AS partitions FROM system.parts
WHERE database = currentDatabase() AND active AND match(table, '^(day|work)_')
    AND toUInt64OrZero(splitByChar('-', partition_id)[-1]) = {build:UInt64}
GROUP BY table
"""


@dataclass(frozen=True)
class Analysis:
    """Says what a run did: `rounds` counts the rounds that are new in the figures, and `days` were built.

    A check that arrives late has its day built again, and adds no round.
    """

    rounds: int = 0
    days: tuple[date, ...] = ()


def analyze(
    store: Store, now: datetime | None = None, as_of: date | None = None, *, polling: bool = False
) -> Analysis:
    """Update the figures with every round that had closed by `now`, up to the day `as_of` if it is given.

    A process that calls this every few seconds sets `polling`. The checks are then not read to look for late
    arrivals, so a late check enters the figures only when its day's open round has closed.
    """
    now = now or trusted_now(store)
    shown: list[DayInputs] = []
    spoilt: Counter[date] = Counter()
    outdated = first_outdated(store, survey(store, now, as_of), read_checks=not polling) is not None
    while outdated:
        outdated = False
        with locked(store):
            days = survey(store, now, as_of)
            if days and not as_of:
                _withdraw_after(store, days[-1].day)
            for day, build in _plan(days, first_outdated(store, days, read_checks=not polling)):
                if outdated := not _build_and_show(store, day, build, spoilt):
                    break
                shown.append(day)
    new_rounds = sum(day.rounds - day.built.get("rounds", 0) for day in shown)
    return Analysis(new_rounds, tuple(sorted({day.day for day in shown})))


def _plan(days: list[DayInputs], first: int | None) -> list[tuple[DayInputs, Build]]:
    """List the days to calculate again, which are `days[first]` and all the later days.

    Each gets a `Build`, which stands for a new version of its figures. A day whose raw checks have been
    deleted is left out.
    """
    if first is None:
        return []
    builds, earlier = [], days[:first]
    for day in days[first:]:
        if not day.expired:
            builds.append((day, Build(_parameters(day, earlier))))
        earlier.append(day if day.expired else replace(day, built=builds[-1][1].parameters))
    return builds


def _parameters(day: DayInputs, earlier: list[DayInputs]) -> dict[str, Any]:
    """Number a new version (build) of a day's figures, and return the parameters of its SQL queries."""
    build = (day.day - date(1970, 1, 1)).days * _BUILDS_A_DAY + time.time_ns() // 10**6
    if build <= day.build:
        # This machine's clock is behind, so count on from the last build. The step is random, to avoid the
        # number of a run that was killed.
        build = day.build + random.randrange(1, 10**6)

    def within(days: int) -> list[int]:
        return [*(other.build for other in earlier if (day.day - other.day).days < days), build]

    return {
        "day": day.day,
        "build": build,
        "replaces": day.build,
        "follows": earlier[-1].build if earlier else 0,
        "carried": next((other.build for other in reversed(earlier) if other.rounds), 0),
        "week": within(CENSUS_DAYS),
        "month": within(WINDOW_DAYS),
        "method": METHOD_VERSION,
        "closed_by": day.closed_by,
        "misdated": day.misdated,
    }


def _build_and_show(store: Store, day: DayInputs, build: Build, spoilt: Counter[date]) -> bool:
    """Calculate a day's figures, verify them, and make them the version that readers see.

    Return False if the day has to be calculated again, for example because a late check arrived meanwhile.
    """
    # This is read before the checks are, so that a row which arrives meanwhile leaves the day outdated.
    stored = stored_rows(store, day)
    if wrong := write_tables(store, day, build, stored):
        drop_partitions(store, _OWN_PARTITIONS, build=build.parameters["build"])
        spoilt[day.day] += 1
        if spoilt[day.day] < _MOST_SPOILT_BUILDS:
            return False
        raise StoreRefused(
            f"The figures of {day.day} were left as they were: a step did not see the rows of the one "
            f"before (wrong: {', '.join(wrong)}). {STAY_ON_ONE_SERVER}"
        )
    # A region's spool can deliver an earlier release's rows after the migration, with keys in their URLs.
    # Looking for them after the steps finds every such row that the build has read.
    if remask_rows(store):
        return False
    digests = {"inputs": day.inputs, "inserts": day.inserts, "checks": stored.digest}
    build.run(store, "commit", rounds=day.rounds, **digests, **build.ask(store, "fingerprint"))
    # A run that was suspended, and so lost the lock, may find that another has overtaken it.
    if not store.value(_IS_SHOWN, **build.parameters):
        return False
    drop_partitions(store, sql(__package__, "garbage"))
    return True


def _withdraw_after(store: Store, last: date) -> None:
    """Delete the figures of the days after `last`. Such days exist only if a clock once ran ahead."""
    if store.value("SELECT count() FROM day_builds WHERE day > {last:Date}", last=last):
        store.execute(
            "ALTER TABLE day_builds DELETE WHERE day > {last:Date} SETTINGS mutations_sync = 2", last=last
        )
        drop_partitions(store, _PARTITIONS, last=last)


def drop_partitions(store: Store, query: str, **parameters: Any) -> None:
    """Delete the partitions that the query lists for each table."""
    for row in store.rows(query, builds_a_day=_BUILDS_A_DAY, **parameters):
        drops = ", ".join(f"DROP PARTITION ID '{partition}'" for partition in row["partitions"])
        store.execute(f"ALTER TABLE {{table:Identifier}} {drops}", table=row["table"])
