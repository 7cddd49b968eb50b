"""Arranges a day's figures as titled tables and notes, which `text.py` then prints."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from analytics.discounts.decisions import Row, evidence_of, name_of, status_of
from analytics.report.dimensions import DIMENSION_BY_NAME, SCALES, UNKNOWN, is_known, of_dimension
from analytics.report.text import Section
from analytics.report.wording import (
    ERAS_EXPLAINED,
    PROVISIONAL_EXPLAINED,
    TOKEN_RANGES,
    broken_logins_note,
    number,
    percent,
    span,
)
from muster_core.records.broken_logins import login_label
from muster_core.records.check import HEADLINES, PASSING
from muster_core.records.reasons import FINDINGS, OUTCOME_NAMES, REASONS
from muster_core.text import counted

_BAR_WIDTH = 12
_MOST_SHOWN = 8
_BY_DEFAULT = [*(dimension.name for dimension in HEADLINES), "tool_range", "findings"]
_CHANGING = {"band": "Uptime"} | {dimension.name: dimension.title for dimension in HEADLINES}
_VALUE_NAMES = {
    ("outcome", code): name if name.lower() == code else f"{name} ({code})"
    for code, name in OUTCOME_NAMES.items()
} | {("era", "sse"): "HTTP+SSE (sse)"}
_VALUE_NAMES |= {("token_range", code): name for code, name in TOKEN_RANGES.items()}
_PASSES = {code for code, reason in REASONS.items() if reason.outcome in PASSING}


def sections(report: dict[str, Any], *, every_dimension: bool) -> Iterator[Section]:
    """Yield the sections of the report that `muster report` prints in a terminal."""
    title = f"Muster report for {report['day']} (UTC), by method {report['method']}"
    yield Section(title, notes=list(opening(report)))
    yield _bands(report)
    most = None if every_dimension else _MOST_SHOWN
    yield from census(report, DIMENSION_BY_NAME if every_dimension else _BY_DEFAULT, most)
    if report["changes"]:
        yield from changes(report["changes"], most)
    yield from _failing(report)
    if 0 < len(report["broken_logins"]) <= _MOST_SHOWN:
        rows = [[row["url"], login_label(row["login_failing_clients"])] for row in report["broken_logins"]]
        yield Section("Broken logins", ["endpoint", "problem"], rows)
    if report["regions"]:
        yield _regions(report["regions"])
    yield _discounts(report)
    if report["incidents"]:
        yield incidents(report, _MOST_SHOWN, "%m-%d %H:%M:%S")


def span_of(report: dict[str, Any]) -> str:
    """Describe how much data the report's uptime covers, as in "30 days" or "3 rounds on 1 day"."""
    return span(report["window"]["days"], report["window"]["rounds"])


def opening(report: dict[str, Any]) -> Iterator[str]:
    """Yield the report's first paragraphs, which give the main figures in words, each with its total."""
    window, coverage, catalog = report["window"], report["coverage"], report["catalog"]
    if report["simulated"]:
        yield "These figures are made up, to show what a report holds. No server was measured."
    listed, passing, measured = catalog["registered"], catalog["passing"], catalog["measured"]
    registered = f"The official MCP registry listed {listed:,} of those endpoints. " if listed else ""
    latest = (
        f"Of the {measured:,} that Muster could measure, {passing:,} passed their latest check "
        f"({percent(passing / measured)}). A server that asks for a login passes."
        if measured
        else "Muster could not measure any of them."
    )
    yield (
        f"On {report['day']} the list had {counted(catalog['endpoints'], 'endpoint')} (server URLs), on "
        f"{counted(catalog['hosts'], 'host')} of {counted(catalog['providers'], 'provider')}. "
        f"{registered}{latest}"
    )
    best, _, worst = report["bands"]
    if total := best["endpoint_total"]:
        yield (
            "Muster checks the endpoints in rounds, and an endpoint's uptime is the share of measured rounds "
            f"that it passed. Of the {counted(total, 'endpoint')} measured in the last 30 days, "
            f"{best['endpoints']:,} ({percent(best['share'])}) had an uptime of 99.9% or more, and "
            f"{worst['endpoints']:,} ({percent(worst['share'])}) had less than 95%."
        )
    closed = f" The last round ended at {window['closed_by']:%Y-%m-%d %H:%M}." if window["rounds"] else ""
    yield (
        f"The 30 days from {window['first']} had {counted(window['rounds'], 'round')} on "
        f"{counted(window['days'], 'day')}, from {', '.join(window['regions']) or 'no region'}.{closed} "
        f"{coverage['measured']:,} of {coverage['planned']:,} planned checks ended in a pass or a fail "
        f"({percent(coverage['share'])}), and only those count. Times are UTC. The figures follow version "
        f"{report['method']} of Muster's method."
    )


def _bands(report: dict[str, Any]) -> Section:
    bands = report["bands"]
    totals = {unit: bands[0][f"{unit}_total"] for unit in ("endpoint", "listing", "provider")}
    return Section(
        f"Uptime over {span_of(report)}: "
        + ", ".join(counted(total, unit) for unit, total in totals.items() if total is not None),
        [
            "uptime, %",
            "",
            ">endpoints",
            ">share",
            ">need login",
            ">broken login",
            ">provisional",
            ">never passed",
            ">listings",
            ">providers",
        ],
        [
            [row["band"], _bar(row["share"]), f"{row['endpoints']:,}", percent(row["share"])]
            + [
                number(row[column])
                for column in (
                    "gated",
                    "login_broken",
                    "provisional",
                    "never_passed",
                    "listings",
                    "providers",
                )
            ]
            for row in bands
        ],
        list(band_notes(report)),
    )


def band_notes(report: dict[str, Any]) -> Iterator[str]:
    if note := broken_logins_note(report["bands"]):
        yield note
    if any(row["provisional"] for row in report["bands"]):
        yield PROVISIONAL_EXPLAINED
    if without := report["coverage"]["without_band"]:
        yield f"The table leaves out {counted(without, 'endpoint')} that never had a pass or a fail."


def census(report: dict[str, Any], names: Iterable[str], most: int | None) -> Iterator[Section]:
    """Yield a table for each property in `names`, such as SDK, with the share of servers for each value.

    A property of which nothing is known gets no table. Findings are counted among different groups of
    endpoints, so they get a table for each group, or one short table if `most` limits the rows.
    """
    for name in names:
        if not is_known(rows := of_dimension(report["census"], name)):
            continue
        if name == "findings" and most:
            yield _commonest_findings(rows, most)
        else:
            for population in dict.fromkeys(row["population"] for row in rows):
                yield _shares(name, [row for row in rows if row["population"] == population], most)


def _commonest_findings(values: list[Row], most: int) -> Section:
    found = [row for row in values if row["value"] not in ("none", UNKNOWN)]
    return Section(
        "The commonest findings",
        ["finding", ">endpoints", ">share", "among endpoints"],
        [
            [
                row["value"],
                number(row["endpoints"]),
                percent(row["endpoint_share"]),
                f"{row['endpoint_total']:,} {row['population']}",
            ]
            for row in found[:most]
        ],
        [
            "A finding is something that a check noticed besides its outcome, and does not lower uptime."
            + " There were none." * (not found),
            *(
                f"{FINDINGS[code].meaning} ({code})"
                for row in found[:most]
                if (code := row["value"]) in FINDINGS
            ),
        ],
        left_out=len(found) - len(found[:most]),
    )


def _value_name(dimension: str, value: str) -> str:
    return _VALUE_NAMES.get((dimension, value), value)


def _shares(dimension: str, values: list[Row], most: int | None) -> Section:
    # A day that an earlier release built has no count of providers.
    units = [unit for unit in ("endpoint", "host", "provider") if values[0][f"{unit}_total"]]
    endpoints, *places = (counted(values[0][f"{unit}_total"], unit) for unit in units)
    population = f"{endpoints} {values[0]['population']}".strip()
    return Section(
        f"{DIMENSION_BY_NAME[dimension].title}: {population}, on {' of '.join(places)}",
        ["", "", *(header for unit in units for header in (f">{unit}s", ">share"))],
        [
            [_value_name(dimension, row["value"]), _bar(row["endpoint_share"])]
            + [cell for unit in units for cell in (number(row[f"{unit}s"]), percent(row[f"{unit}_share"]))]
            for row in values[:most]
        ],
        [ERAS_EXPLAINED] if dimension == "era" else [],
        left_out=len(values) - len(values[:most]),
    )


def changes(periods: list[Row], most: int | None) -> Iterator[Section]:
    """Yield two tables of how the shares of servers by uptime, state and protocol have changed.

    The first table counts endpoints, and the second counts providers (usually domains).
    """
    by_endpoint = _change_of("endpoints", ("change", "same_endpoints_change"), periods, most)
    for period in periods:
        same = {row["dimension"]: row["same_endpoints"] for row in period["shares"]}
        counts = [f"{same[name]:,} for {title.lower()}" for name, title in _CHANGING.items() if name in same]
        by_endpoint.notes.append(
            f"For {period['days']} days, the same endpoints are those whose value was also known on "
            f"{period['since']}. There are {', '.join(counts) or 'none'}."
        )
    by_endpoint.notes.append(
        'The "same endpoints" columns show how servers themselves changed, because servers that joined or '
        "left the list do not affect them. Uptime is compared only between periods with the same number of "
        "measured days."
    )
    yield by_endpoint
    yield _change_of("providers", ("provider_change", "same_endpoints_provider_change"), periods, most)


def _change_of(unit: str, columns: tuple[str, str], periods: list[Row], most: int | None) -> Section:
    section = Section(f"Change in share of {unit}, in percentage points", ["", ""])
    for period in periods:
        section.headers += [f">{period['days']} days, all", ">same endpoints"]
    for dimension, title in _CHANGING.items():
        shares = [
            {row["value"]: row for row in period["shares"] if row["dimension"] == dimension}
            for period in periods
        ]
        rows: list[list[str]] = []
        for value in SCALES.get(dimension) or dict.fromkeys(itertools.chain(*shares)):
            moves = [by_value.get(value, {}).get(column) for by_value in shares for column in columns]
            if any(move is not None for move in moves):
                points = ["-" if move is None else f"{100 * move:+z.1f}" for move in moves]
                rows.append(["" if rows else title, _value_name(dimension, value), *points])
        section.rows += rows[:most]
        section.left_out += len(rows) - len(rows[:most])
    return section


def _failing(report: dict[str, Any]) -> Iterator[Section]:
    """Yield the failing endpoints by name if they are few, and otherwise their commonest reasons."""
    endpoints = report["failing"]
    if 0 < len(endpoints) <= _MOST_SHOWN:
        rows = [[row["url"], _value_name("outcome", row["outcome"]), row["reason"]] for row in endpoints]
        reasons = dict.fromkeys(row["reason"] for row in endpoints)
        notes = [_reason_sentence(reason) for reason in reasons if reason in REASONS]
        yield Section("Failing", ["endpoint", "outcome", "reason"], rows, notes)
    elif endpoints:
        # A day that an earlier method built has the reasons of passes in its census too.
        leading = [row for row in of_dimension(report["census"], "reason") if row["value"] not in _PASSES]
        notes = [
            f"{counted(row['endpoints'], 'endpoint')}: {_reason_sentence(row['value'])}"
            for row in leading[:_MOST_SHOWN]
        ]
        yield Section("Leading reasons for failing", notes=notes)


def _reason_sentence(reason: str) -> str:
    return f"{REASONS[reason].meaning} ({reason})" if reason in REASONS else reason


def _regions(regions: list[Row]) -> Section:
    return Section(
        "Checks from each region on this day, at the first try",
        ["region", ">checks", ">passed", ">median ms", ">p95 ms"],
        [
            [row["region"], f"{row['measured']:,}", percent(row["reachability"])]
            + [number(row[time]) for time in ("p50_ms", "p95_ms")]
            for row in regions
        ],
    )


def _discounts(report: dict[str, Any]) -> Section:
    window = report["window"]
    shown = report["discounts"][:_MOST_SHOWN]
    notes = [
        f"{name_of(row['round'])} {row['region']}: {status_of(row)}. {evidence_of(row)}" for row in shown
    ]
    for row in report["set_aside"]:
        why = (
            "No other region can tell whether they are down"
            if row["flagged"]
            else "Another region reaches them"
        )
        notes.append(
            f"{row['region']} has not reached {counted(row['providers'], 'provider')} for over a day, "
            f"so its checks of them do not count. {why}."
        )
    left_out = window["discounted"] - sum(row["discounted"] for row in shown)
    return Section(
        "Faults of the measurement",
        notes=[discounts_note(report), *notes],
        left_out=left_out,
        see="muster rounds list",
    )


def discounts_note(report: dict[str, Any]) -> str:
    """Write the note that says how many rounds of checks were left out as Muster's own fault."""
    window = report["window"]
    return (
        "When the fault is probably Muster's own, a region's round is discounted: its checks count for no "
        f"server's uptime. That happened to {window['discounted']:,} of "
        f"{counted(window['region_rounds'], 'round')}, taking each region separately."
    )


def incidents(report: dict[str, Any], most: int, time_format: str) -> Section:
    total = report["window"]["incidents"]
    return Section(
        f"Counted as downtime: {counted(total, 'incident')}",
        ["of", ">endpoints", ">rounds", "from", "until"],
        [
            [
                subject_of(row),
                f"{row['endpoints']:,}",
                f"{row['failed_rounds']:,}",
                format(row["started_at"], time_format),
                format(row["ended_at"], time_format) if row["ended_at"] else "still down",
            ]
            for row in report["incidents"][:most]
        ],
        [
            f"Muster saw {counted(total, 'incident')} in {span_of(report)}. In an incident, many "
            "endpoints of one provider, on one platform or with one reason fail together. Incidents count as "
            "downtime. The largest come first, by the number of endpoints multiplied by the number of rounds."
        ],
        left_out=max(0, total - most),
        see="the incidents table",
    )


def subject_of(incident: Row) -> str:
    """Name what the servers in a shared outage have in common: a provider, a platform or an error."""
    shared = f"on {incident['platform']}" if incident["platform"] else f"with {incident['reason']}"
    return str(incident["provider"] or f"{incident['providers']:,} providers {shared}")


def _bar(share: float | None) -> str:
    filled = max(1, round(share * _BAR_WIDTH)) if share else 0
    return "█" * filled + "░" * (_BAR_WIDTH - filled)
