"""Decides which of a day's checks count towards uptime, and stores those decisions and any shared outages."""

import itertools
from collections import Counter
from dataclasses import dataclass
from datetime import date
from typing import Any

import numpy as np

from analytics.discounts.checks import Checks, Mask, any_by
from analytics.discounts.history import History
from analytics.discounts.incidents import Incidents
from analytics.discounts.loading import StagedDay
from analytics.discounts.regions import Judgement
from analytics.discounts.verdicts import settle_round
from muster_core.store.client import Store, sql

LISTED_SPANS = sql("analytics", "listed_spans")

_LEADING_REASONS = 3
_UNCOUNTED = np.dtype([("build", "<u8"), ("endpoint", "<u8"), ("round", "<u4"), ("attempt", "u1")])
# A history that was stored by another version of the method is ignored.
_MEMORY = """
SELECT archive FROM day_memory
WHERE build = {build:UInt64} AND build IN (SELECT build FROM day_builds WHERE method = {method:UInt16})
"""
_REMEMBER = """
INSERT INTO day_memory (day, build, archive)
SELECT {day:Date}, {build:UInt64}, archive FROM input('archive String') FORMAT RawBLOB"""
_STILL_OPEN = """
SELECT * EXCEPT (day, build) REPLACE (toUInt32(started_at) AS started_at) FROM day_incidents
WHERE build = {carried:UInt64} AND ended_at IS NULL
"""


@dataclass
class VerdictTally:
    """Counts the checks, passes and failures that were seen while judging one day.

    `verify.sql` compares the day's tables with these counts, to detect missing rows.
    """

    read_checks: int = 0
    counted_checks: int = 0
    uncounted_checks: int = 0
    region_rounds: int = 0
    passes: int = 0
    fails: int = 0
    remembered: bool = False
    carried_incidents: int = 0
    incidents: int = 0

    def add(self, checks: Checks, counts: Mask, endpoints: int) -> None:
        passed = any_by(checks.endpoint, checks.passed & counts, endpoints)
        failed = any_by(checks.endpoint, checks.failed & counts, endpoints)
        self.read_checks += len(counts)
        self.counted_checks += int(np.count_nonzero(counts))
        self.uncounted_checks += int(np.count_nonzero((checks.passed | checks.failed) & ~counts))
        self.passes += int(np.count_nonzero(passed))
        self.fails += int(np.count_nonzero(failed & ~passed))


def settle_day(store: Store, day: date, build: int, carried: int, method: int) -> VerdictTally:
    """Decide whether each endpoint passed or failed each round of a day, and store the results.

    `build` identifies the version of the day's figures that is being written. `carried` identifies the
    figures of the last earlier day with checks, from which the endpoints' past results and the ongoing
    outages are taken.
    """
    remembered = _recall(store, carried, method)
    history = remembered or History()
    region_rounds = store.rows(sql(__package__, "region_rounds"), day=day, build=build)
    staged = StagedDay(store, history, day, build, {row["region"] for row in region_rounds})
    still_open = store.rows(_STILL_OPEN, carried=carried)
    tally = VerdictTally(
        region_rounds=len(region_rounds), remembered=bool(remembered), carried_incidents=len(still_open)
    )
    incidents = Incidents(history, still_open, staged.providers, staged.reasons)
    uncounted = _settle(history, staged, region_rounds, incidents, tally, build)
    tally.incidents = len(incidents.rows)

    if providers := incidents.open_providers():
        retired = sql(__package__, "retired_providers", listed_spans=LISTED_SPANS)
        for provider, time in store.stream(retired, providers=providers, day=day):
            incidents.retire(provider, time)

    key = {"day": day, "build": build}
    unstored = ("decided", "tries")
    store.insert(
        "day_rounds", [{k: v for k, v in row.items() if k not in unstored} | key for row in region_rounds]
    )
    store.insert("day_incidents", [row | key for row in incidents.rows])
    with store.writing() as client:
        settings = {"async_insert": 0}
        if uncounted:
            client.raw_insert("work_uncounted", _UNCOUNTED.names, uncounted, settings, "RowBinary")
        # `client.insert` would import pandas, which takes 45 MB.
        client.command(_REMEMBER, key, history.to_bytes(), settings)
    return tally


def _recall(store: Store, build: int, method: int) -> History | None:
    """Load the endpoints' and regions' past results, as they were saved with one version of a day's figures.

    Return None if nothing was saved under `build`, or if a version of the rules other than `method` saved it.
    """
    with store.client() as client:
        archive = client.raw_query(_MEMORY, {"build": build, "method": method}, fmt="RawBLOB")
    return History.from_bytes(archive) if archive else None


def _settle(
    history: History,
    staged: StagedDay,
    region_rounds: list[dict[str, Any]],
    incidents: Incidents,
    tally: VerdictTally,
    build: int,
) -> bytes:
    """Decide whether each endpoint passed or failed each round, and return the checks that do not count.

    The result is binary rows for the table `work_uncounted`. Each row of `region_rounds` is also updated, to
    say whether that region's checks count in that round, and why.
    """
    rounds = {
        start: {row["region"]: row for row in rows}
        for start, rows in itertools.groupby(region_rounds, lambda row: int(row["round"].timestamp()))
    }
    uncounted = []
    for (start, parts), checks in zip(rounds.items(), staged.rounds([*rounds]), strict=True):
        decisions = {name: row["decided"] for name, row in parts.items() if row["decided"] is not None}
        regions = [name if name in parts else "" for name in staged.regions]
        tries = max(row["tries"] for row in parts.values())
        every = max(row["every"] for row in parts.values())
        settled = settle_round(history.of_rounds(every), start, checks, regions, decisions, tries)
        if not every:
            # A few watched servers cannot show whether an outage that many servers share goes on.
            incidents.note(start, checks, settled)
        tally.add(checks, settled.counts, len(history.endpoint_keys))
        for name, judgement in settled.regions.items():
            first = (checks.region == regions.index(name)) & (checks.attempt == 1)
            parts[name] |= _region_round(judgement, checks, first, staged)
            parts[name]["members"] = history.endpoint_keys[judgement.affected].tolist()
        lost = checks.where((checks.passed | checks.failed) & ~settled.counts)
        keys = np.zeros(len(lost.endpoint), _UNCOUNTED)
        keys["build"], keys["round"] = build, start
        keys["endpoint"], keys["attempt"] = history.endpoint_keys[lost.endpoint], lost.attempt
        uncounted.append(keys.tobytes())
    return b"".join(uncounted)


def _region_round(judgement: Judgement, checks: Checks, first: Mask, staged: StagedDay) -> dict[str, Any]:
    """Return the columns of `day_rounds` that say whether a region's checks count in a round, and why."""
    suspect = np.flatnonzero(first & (checks.failed | (checks.plain_reply > 0)))
    gone = checks.reason[suspect[judgement.away[checks.provider[suspect]]]]
    reasons = Counter(staged.reasons[number] for number in gone.tolist())
    set_aside = sorted(filter(None, (staged.providers[n] for n in np.flatnonzero(judgement.set_aside))))
    return judgement.evidence._asdict() | {
        "measured": int(np.count_nonzero(first & (checks.passed | checks.failed))),
        "failed": int(np.count_nonzero(first & checks.failed)),
        "discounted": bool(judgement.cause),
        "cause": judgement.cause,
        "unwitnessed": judgement.unwitnessed,
        "reasons": dict(sorted(reasons.items(), key=lambda item: (-item[1], item[0]))[:_LEADING_REASONS]),
        "set_aside": set_aside,
        "flagged": bool(set_aside),
    }
