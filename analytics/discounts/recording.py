"""Runs the mass-failure test over a day's staged checks, and records each region's rounds."""

import itertools
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, date, datetime, time
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analytics.discounts.history import History
from analytics.discounts.mass_failure import FirstChecks, judge_round
from muster_core.records.reasons import REASONS
from muster_core.store.client import Store, sql

# An imported check may have only its reason to tell whether the server replied.
_BEFORE_ANY_REPLY = (
    "invalid_url",
    "name_",
    "dns_",
    "connect",
    "host_unreachable",
    "tls_",
    "certificate_",
    "read_",
)
REASONS_WITH_A_REPLY = [reason for reason in REASONS if not reason.startswith(_BEFORE_ANY_REPLY)]

_LEADING_REASONS = 3
_FIRST_CHECK = np.dtype(
    [
        ("endpoint", "<u8"),
        ("round", "<u4"),
        ("region", "<u2"),
        ("reason", "<u4"),
        ("passed", "?"),
        ("replied", "?"),
    ]
)
_PLACE = np.dtype([("endpoint", "<u8"), ("provider", "<u8")])

_PLACES = """
SELECT endpoint, cityHash64(provider) FROM work_endpoints WHERE build = {build:UInt64} ORDER BY endpoint
"""
_PROVIDERS = "SELECT DISTINCT cityHash64(provider), provider FROM work_endpoints WHERE build = {build:UInt64}"
_REASONS = """
SELECT CRC32(reason), min(reason)
FROM (SELECT DISTINCT toString(reason) AS reason FROM work_checks WHERE build = {build:UInt64} AND failed)
GROUP BY 1
"""


def record_discounts(store: Store, day: date, build: int, carried: int) -> None:
    """`carried` is the build of the last earlier day that had rounds."""
    archive = _raw(store, "SELECT archive FROM day_memory WHERE build = {build:UInt64}", "RawBLOB", carried)
    history = History.from_bytes(archive) if archive else History()
    store.insert("day_rounds", list(_judge_day(store, history, day, build)))
    with store.client() as client:
        client.insert(
            "day_memory",
            [(day, build, history.to_bytes())],
            column_names=("day", "build", "archive"),
            column_type_names=("Date", "UInt64", "String"),
            settings={"async_insert": 0},
        )


def _judge_day(store: Store, history: History, day: date, build: int) -> Iterator[dict[str, Any]]:
    region_rounds = store.rows(sql(__package__, "region_rounds"), day=day, build=build)
    regions = sorted({row["region"] for row in region_rounds})
    reasons = {key: reason for key, reason in store.stream(_REASONS, build=build)}
    names = {key: name for key, name in store.stream(_PROVIDERS, build=build)}
    places = np.frombuffer(_raw(store, _PLACES, "RowBinary", build), _PLACE)
    rows = _raw(store, sql(__package__, "first_checks"), "RowBinary", build, regions=regions)
    checks = np.frombuffer(rows, _FIRST_CHECK)

    midnight = int(datetime.combine(day, time(), UTC).timestamp())
    history.begin_day(midnight, places["endpoint"], places["provider"])
    endpoints = np.searchsorted(history.endpoint_keys, np.ascontiguousarray(checks["endpoint"]))
    provider_of = np.zeros(len(history.endpoint_keys), np.intp)
    provider_of[np.searchsorted(history.endpoint_keys, places["endpoint"])] = np.searchsorted(
        history.provider_keys, places["provider"]
    )
    slots = checks["round"].astype(np.int64) * len(regions) + checks["region"]
    order = np.argsort(slots, kind="stable")
    slots = slots[order]

    for start, group in itertools.groupby(region_rounds, lambda row: int(row["round"].timestamp())):
        parts = {row["region"]: row for row in group}
        firsts, failed_with = {}, {}
        for region in parts:
            slot = start * len(regions) + regions.index(region)
            found = order[slice(*np.searchsorted(slots, [slot, slot + 1]))]
            own = endpoints[found]
            firsts[region] = FirstChecks(
                own, provider_of[own], checks["passed"][found], checks["replied"][found]
            )
            failed_with[region] = checks["reason"][found]
        decisions = {region: row["decided"] for region, row in parts.items() if row["decided"] is not None}
        for region, judgement in judge_round(history, start, firsts, decisions).items():
            failed = ~firsts[region].passed
            set_aside = history.provider_keys[judgement.set_aside].tolist()
            yield judgement.evidence._asdict() | {
                "day": day,
                "build": build,
                "round": start,
                "region": region,
                "planned": parts[region]["planned"],
                "measured": len(failed),
                "failed": int(failed.sum()),
                "discounted": judgement.discounted,
                "cause": judgement.cause,
                "mass_failure": judgement.evidence.mass_failure,
                "reasons": _leading(
                    failed_with[region][failed & judgement.away[firsts[region].provider]], reasons
                ),
                "set_aside": sorted(names[key] for key in set_aside if key in names),
                "flagged": judgement.flagged,
                "operator_reason": parts[region]["operator_reason"],
            }


def _leading(numbers: NDArray[np.uint32], reasons: dict[int, str]) -> dict[str, int]:
    counts = Counter(reasons[number] for number in numbers.tolist())
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_LEADING_REASONS])


def _raw(store: Store, query: str, form: str, build: int, **parameters: Any) -> bytes:
    with store.client() as client:
        return client.raw_query(query, parameters | {"build": build}, fmt=form)
