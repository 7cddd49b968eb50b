"""Gathers one day's figures. The result is what `muster report --json` prints."""

from datetime import date, timedelta
from typing import Any

from analytics.build.days import WINDOW_DAYS
from analytics.citation import citation, data_id
from analytics.discounts.decisions import Row, list_rounds
from analytics.simulated import is_simulated
from muster_core.catalog.spelling import PUBLIC_SOURCES
from muster_core.errors import BadInput, MusterError
from muster_core.records.check import HEADLINES
from muster_core.store.client import Store, sql

_MOST_LISTED = 100

_HEADLINES = ", ".join(
    f"('{dim.name}', if({dim.population.condition}, ifNull(toString({dim.name}), 'unknown'), ''))"
    for dim in HEADLINES
)
_IN_WINDOW = "day BETWEEN {first:Date} AND {day:Date}"
_ROUNDS = f"""
SELECT uniqExact(round) AS rounds, arraySort(groupUniqArray(region)) AS regions, count() AS region_rounds,
    countIf(discounted) AS discounted, uniqExact(day) AS days
FROM rounds WHERE {_IN_WINDOW}
"""
_COVERAGE = """
SELECT count() AS endpoints, countIf(band IS NULL) AS without_band, sum(u.planned) AS planned,
    sum(passed + failed) AS measured, measured / nullIf(planned, 0) AS share
FROM uptime_30d AS u WHERE day = {day:Date}
"""
_BANDS = """
SELECT * EXCEPT day FROM uptime_bands WHERE day = {day:Date} ORDER BY band = 'under-95', band DESC
"""
_CENSUS = "SELECT * EXCEPT day FROM census WHERE day = {day:Date} ORDER BY dimension, endpoints DESC, value"
_CATALOG = """
SELECT count() AS endpoints, uniqExact(host) AS hosts, uniqExact(provider) AS providers,
    countIf(outcome != 'unmeasured') AS measured, countIf(outcome IN ('up', 'gated')) AS passing,
    countIf(url IN (
        SELECT url FROM listings
        WHERE source IN {sources:Array(String)} AND toDate(added_at) <= {day:Date}
            AND ifNull(retired_at = added_at OR toDate(retired_at) >= {day:Date}, true)
    )) AS registered
FROM census_endpoints WHERE day = {day:Date}
"""
_PROVIDERS = """
SELECT provider, count() AS endpoints, uniqExact(host) AS hosts FROM census_endpoints WHERE day = {day:Date}
GROUP BY provider HAVING endpoints > 1 ORDER BY endpoints DESC, provider LIMIT 10
"""
_UPTIME_BY = (
    "SELECT * EXCEPT day FROM uptime_by WHERE day = {day:Date} ORDER BY dimension, endpoints DESC, value"
)
_REGIONS = "SELECT * EXCEPT day FROM region_latency WHERE day = {day:Date} ORDER BY region"
_FAILING = """
SELECT url, outcome, reason FROM census_endpoints WHERE day = {day:Date} AND outcome IN ('degraded', 'down')
ORDER BY outcome, url LIMIT {limit:UInt32}
"""
_BROKEN_LOGINS = """
SELECT url, login_failing_clients FROM census_endpoints
WHERE day = {day:Date} AND notEmpty(login_failing_clients)
ORDER BY length(login_failing_clients) DESC, url LIMIT {limit:UInt32}
"""
# This reads each day's own rows, so that a past day's report does not tell what happened after that day.
_INCIDENTS = f"""
SELECT provider, platform, reason, started_at, max(ended_at) AS ended_at, max(providers) AS providers,
    max(endpoints) AS endpoints, max(failed_rounds) AS failed_rounds
FROM day_incidents WHERE build IN current_builds AND {_IN_WINDOW}
GROUP BY provider, platform, reason, started_at
ORDER BY endpoints * failed_rounds DESC, started_at DESC, provider, platform, reason
"""
_SET_ASIDE = """
SELECT region, argMax(length(set_aside), round) AS providers, argMax(flagged, round) AS flagged
FROM rounds WHERE day = {day:Date} GROUP BY region HAVING providers > 0 ORDER BY region
"""
_BUILD = "SELECT max(build) FROM day_builds WHERE day = {day:Date}"
_ON_BOTH_DAYS = """
SELECT count() FROM census_endpoints
WHERE day = {day:Date} AND url IN (SELECT url FROM census_endpoints WHERE day = {since:Date})
"""


def gather(store: Store, day: date | None = None) -> dict[str, Any]:
    """Return the figures of `day`, or of the latest day.

    If the day is built again while it is being read, the reading starts over, so that all figures agree.
    """
    while True:
        analysed = _analysed_days(store)
        if not analysed:
            raise MusterError(
                "No round has been analysed yet. Run `muster scan` or `muster up`; "
                "after an import, `muster analyze`."
            )
        chosen = day or max(analysed)
        if chosen not in analysed:
            raise BadInput(
                f"There are no figures for {chosen}. "
                f"The analysed days run from {min(analysed)} to {max(analysed)}; "
                "`muster analyze --as-of DAY` adds a later one."
            )
        report = _figures(store, chosen, analysed)
        if _analysed_days(store)[chosen] == analysed[chosen]:
            return report


def _analysed_days(store: Store) -> dict[date, Row]:
    return {row["day"]: row for row in store.rows("SELECT * EXCEPT built_at FROM analysed_days")}


def _window(analysed: dict[date, Row], last: date) -> tuple[int, set[int]]:
    """Return how many of the 30 days up to `last` had checks, and the versions of the rules used."""
    days = [row for day, row in analysed.items() if 0 <= (last - day).days < WINDOW_DAYS and row["rounds"]]
    return len(days), {row["method"] for row in days}


def changes(store: Store, day: date) -> list[Row]:
    """Return how the shares of servers by uptime, state and protocol have moved in 7 and in 30 days.

    A period is left out if its first day has no figures, or was analysed by another version of the rules.
    """
    analysed = _analysed_days(store)

    def shares(since: date) -> list[Row]:
        """Return how each share of servers has changed between the day `since` and the report's day.

        Uptime is compared only if both figures cover the same number of measured days. A longer time holds
        more failures, so uptime would seem to fall though nothing had changed.
        """
        alike = _window(analysed, since) == _window(analysed, day)
        found = store.rows(sql(__package__, "share_changes", headlines=_HEADLINES), day=day, since=since)
        return [row for row in found if alike or row["dimension"] != "band"]

    return [
        {
            "days": days,
            "since": since,
            "same_endpoints": store.value(_ON_BOTH_DAYS, day=day, since=since),
            "shares": shares(since),
        }
        for days in (7, 30)
        if (since := day - timedelta(days)) in analysed
        and analysed[since]["method"] == analysed[day]["method"]
    ]


def _figures(store: Store, day: date, analysed: dict[date, Row]) -> dict[str, Any]:
    first = day - timedelta(WINDOW_DAYS - 1)

    def rows(query: str, **more: Any) -> list[Row]:
        return store.rows(query, day=day, first=first, limit=_MOST_LISTED, **more)

    incidents = rows(_INCIDENTS)
    closed_by = max(row["closed_by"] for other, row in analysed.items() if other <= day)
    id, simulated = data_id(store, store.value(_BUILD, day=day)), is_simulated(store)
    return {
        "day": day,
        "method": analysed[day]["method"],
        "fingerprint": str(analysed[day]["fingerprint"]),
        "data_id": id,
        "citation": citation(day, analysed[day]["method"], id, simulated=simulated),
        "simulated": simulated,
        "window": rows(_ROUNDS)[0] | {"incidents": len(incidents), "first": first, "closed_by": closed_by},
        "catalog": rows(_CATALOG, sources=PUBLIC_SOURCES)[0],
        "providers": rows(_PROVIDERS),
        "coverage": rows(_COVERAGE)[0],
        "bands": rows(_BANDS),
        "uptime_by": rows(_UPTIME_BY),
        "census": rows(_CENSUS),
        "changes": changes(store, day),
        "regions": rows(_REGIONS),
        "discounts": list_rounds(store, first, day, everything=False, limit=_MOST_LISTED),
        "set_aside": rows(_SET_ASIDE),
        "incidents": incidents[:_MOST_LISTED],
        "failing": rows(_FAILING),
        "broken_logins": rows(_BROKEN_LOGINS),
    }
