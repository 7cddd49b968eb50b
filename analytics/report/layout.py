"""Arranges a day's figures as titled tables and notes, whatever they are then printed as."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from analytics.discounts.decisions import Row, evidence_of, name_of, status_of
from muster_core.records.check import DIMENSIONS, HEADLINES

_BAR_WIDTH = 16
_MOST_SHOWN = 8
# Values that form a scale are shown in its order. Others come by size.
_SCALES = {"band": ["99.9+", "95-99.9", "under-95"]} | {
    dimension.name: [*dict(dimension.ranges), "unknown"] for dimension in DIMENSIONS if dimension.ranges
}


@dataclass
class Section:
    """A column whose header starts with `>` holds numbers."""

    title: str
    headers: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def sections(report: dict[str, Any], *, every_dimension: bool) -> Iterator[Section]:
    yield _summary(report)
    yield _bands(report)
    most = None if every_dimension else _MOST_SHOWN
    for dimension in DIMENSIONS if every_dimension else HEADLINES:
        if values := _of_dimension(report["census"], dimension.name):
            yield _census(dimension.title, dimension.population[0], values, most)
    if report["changes"]:
        yield _changes(report["changes"], most)
    yield from _failing(report)
    if report["regions"]:
        yield _regions(report["regions"])
    yield _discounts(report)
    if report["incidents"]:
        yield _incidents(report)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _of_dimension(rows: list[Row], dimension: str) -> list[Row]:
    values = [row for row in rows if row["dimension"] == dimension]
    scale = _SCALES.get(dimension)
    return sorted(values, key=lambda row: scale.index(row["value"])) if scale else values


def _summary(report: dict[str, Any]) -> Section:
    window, coverage = report["window"], report["coverage"]
    return Section(
        f"Muster report for {report['day']} (UTC), by method {report['method']}",
        notes=[
            f"{counted(coverage['endpoints'], 'endpoint')}, {counted(window['rounds'], 'round')} on "
            f"{counted(window['days'], 'day')}, from {', '.join(window['regions']) or 'no region'}.",
            f"Coverage {_percent(coverage['share'])}: {coverage['measured']:,} of {coverage['planned']:,} "
            "planned checks gave a verdict.",
        ],
    )


def _bands(report: dict[str, Any]) -> Section:
    bands = report["bands"]
    section = Section(
        f"Uptime over 30 days: {counted(bands[0]['endpoint_total'], 'endpoint')}, "
        f"{counted(bands[0]['listing_total'], 'listing')}",
        ["band", "", ">endpoints", ">share", ">gated", ">provisional", ">never passed", ">listings"],
        [
            [row["band"], _bar(row["share"]), f"{row['endpoints']:,}", _percent(row["share"])]
            + [_number(row[column]) for column in ("gated", "provisional", "never_passed", "listings")]
            for row in bands
        ],
    )
    if any(row["provisional"] for row in bands):
        section.notes.append("A band is provisional under 7 days, and 99.9+ also under 1,000 verdicts.")
    if without := report["coverage"]["without_band"]:
        section.notes.append(f"No band, for want of a pass or a fail: {counted(without, 'endpoint')}.")
    return section


def _census(title: str, population: str, values: list[Row], most: int | None) -> Section:
    endpoints, hosts = (
        counted(values[0]["endpoint_total"], "endpoint"),
        counted(values[0]["host_total"], "host"),
    )
    return Section(
        f"{title}: {' '.join(filter(None, [endpoints, population]))}, on {hosts}",
        ["", "", ">endpoints", ">share", ">hosts", ">share"],
        [
            [
                row["value"],
                _bar(row["endpoint_share"]),
                f"{row['endpoints']:,}",
                _percent(row["endpoint_share"]),
                f"{row['hosts']:,}",
                _percent(row["host_share"]),
            ]
            for row in values[:most]
        ],
        _rest(len(values), most or len(values), "muster report --all"),
    )


def _changes(changes: list[Row], most: int | None) -> Section:
    section = Section("Change in share of endpoints, in percentage points", ["", ""])
    for change in changes:
        section.headers += [f">{change['days']} days", ">same endpoints"]
        section.notes.append(
            f"Same endpoints, {change['days']} days: "
            f"the {change['same_endpoints']:,} also present on {change['since']}."
        )
    titles = {"band": "Uptime"} | {dimension.name: dimension.title for dimension in HEADLINES}
    for dimension, title in titles.items():
        periods = [
            {row["value"]: row for row in change["shares"] if row["dimension"] == dimension}
            for change in changes
        ]
        rows: list[list[str]] = []
        for value in _SCALES.get(dimension) or dict.fromkeys(itertools.chain(*periods)):
            moves = [
                period.get(value, {}).get(of)
                for period in periods
                for of in ("change", "same_endpoints_change")
            ]
            if any(move is not None for move in moves):
                points = ["-" if move is None else f"{100 * move:+z.1f}" for move in moves]
                rows.append(["" if rows else title, value, *points])
        section.rows += rows[:most]
        section.notes += _rest(len(rows), most or len(rows), "muster report --all")
    return section


def _failing(report: dict[str, Any]) -> Iterator[Section]:
    """A short list is named in full. A long one is summed up by reason."""
    endpoints = report["failing"]
    if 0 < len(endpoints) <= _MOST_SHOWN:
        rows = [[row["url"], row["outcome"], row["reason"]] for row in endpoints]
        yield Section("Failing", ["endpoint", "outcome", "reason"], rows)
    elif reasons := [row for row in report["census"] if row["dimension"] == "reason" and endpoints]:
        leading = ", ".join(f"{row['value']} {row['endpoints']:,}" for row in reasons[:_MOST_SHOWN])
        yield Section("Leading reasons for not being up", notes=[leading + "."])


def _regions(regions: list[Row]) -> Section:
    return Section(
        "First checks that counted on this day",
        ["region", ">checks", ">passed", ">median ms", ">p95 ms"],
        [
            [row["region"], f"{row['measured']:,}", _percent(row["reachability"])]
            + [_number(row[time]) for time in ("p50_ms", "p95_ms")]
            for row in regions
        ],
    )


def _discounts(report: dict[str, Any]) -> Section:
    window = report["window"]
    shown = report["discounts"][:_MOST_SHOWN]
    notes = [
        f"{name_of(row['round'])} {row['region']}: {status_of(row)}. {evidence_of(row)}" for row in shown
    ]
    notes += _rest(window["discounted"], sum(row["discounted"] for row in shown), "muster rounds list")
    for row in report["set_aside"]:
        why = (
            "Flagged: no other region can tell if they are down"
            if row["flagged"]
            else "Another region reaches them"
        )
        notes.append(
            f"{row['region']} has not reached {counted(row['providers'], 'provider')} for over a day, "
            f"and its checks of them are unmeasured. {why}."
        )
    share = f"{window['discounted']:,} of {counted(window['region_rounds'], 'region-round')}"
    return Section(f"Discounted as our fault: {share}", notes=notes)


def _incidents(report: dict[str, Any]) -> Section:
    total = report["window"]["incidents"]
    return Section(
        f"Counted as downtime: {counted(total, 'incident')}",
        ["of", ">endpoints", ">rounds", "from", "until"],
        [
            [
                subject_of(row),
                f"{row['endpoints']:,}",
                f"{row['failed_rounds']:,}",
                f"{row['started_at']:%m-%d %H:%M:%S}",
                f"{row['ended_at']:%m-%d %H:%M:%S}" if row["ended_at"] else "still down",
            ]
            for row in report["incidents"][:_MOST_SHOWN]
        ],
        _rest(total, _MOST_SHOWN, "the incidents table"),
    )


def subject_of(incident: Row) -> str:
    shared = f"on {incident['platform']}" if incident["platform"] else f"with {incident['reason']}"
    return str(incident["provider"] or f"{incident['providers']:,} providers {shared}")


def _rest(total: int, shown: int, where: str) -> list[str]:
    return [f"And {total - shown:,} more: see {where}."] if total > shown else []


def _number(number: int | None) -> str:
    return "-" if number is None else f"{number:,}"


def _percent(share: float | None) -> str:
    if share is None:
        return "-"
    # Rounding must not turn "nearly all" into "all", or "a few" into "none".
    return ">99.9%" if 0.999 < share < 1 else "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"


def _bar(share: float | None) -> str:
    filled = max(1, round(share * _BAR_WIDTH)) if share else 0
    return "█" * filled + "░" * (_BAR_WIDTH - filled)
