"""Lays out the report for publication, explaining its terms and naming no private or opted-out server."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import date
from typing import Any

from analytics.citation import title_of
from analytics.discounts.decisions import Row, name_of, status_of
from analytics.privacy.reading import read_rule
from analytics.privacy.withholding import WITHHELD, hide_words, withheld_words
from analytics.report import layout
from analytics.report.dimensions import DIMENSION_BY_NAME
from analytics.report.figures import gather
from analytics.report.groups import GROUPS_EXPLAINED, comparisons
from analytics.report.layout import span_of
from analytics.report.text import Section
from analytics.report.wording import number, percent
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.text import counted

_MOST_SHOWN = 10
_PUBLISHED = (
    "outcome",
    "era",
    "protocol_version",
    "reason",
    "auth_kind",
    "platform",
    "sdk",
    "clients",
    "tool_range",
    "token_range",
    "mcp_apps",
    "findings",
)
_TERMS = [
    "An endpoint is one URL of a server, and a listing is a named entry in a registry or a list. A provider "
    "is the domain of an endpoint's host, such as example.com, unless the list names another. A host or a "
    "provider counts under each value that one of its endpoints has, so their shares can add up to "
    "over 100%.",
    "A check passes if an official client can connect and list what the server offers (up), or if the "
    "server asks for a login or a payment (gated). A check fails if the server speaks MCP but no official "
    "client can finish (degraded), or if no usable MCP answer comes (down). A check that learned nothing "
    "(unmeasured) neither passes nor fails. Nothing is tested behind a login, unless the operator has given "
    "credentials.",
    "Uptime is the share of passes among the rounds that passed or failed, and each round counts for as long "
    "as it lasted. Downtime between two rounds is not seen.",
    "The other tables use each endpoint's latest measured check of the last 7 days. Each share is among the "
    'endpoints that could have shown the value, and "unknown" counts those for which it was not learned. An '
    "endpoint that is down keeps its last answer for 3 days.",
    "Servers that opted out or are private stay in the totals. A value that could name such a server is "
    f'shown as "{WITHHELD}".',
]

Report = dict[str, Any]


def without_opt_outs(store: Store, report: Report) -> Report:
    """Return the report with a placeholder for each value that could name a private or opted-out server."""
    rule = read_rule(store)
    days = [report["day"], *(change["since"] for change in report["changes"])]
    words = set().union(*(withheld_words(store, day, rule) for day in days))

    def hide(rows: list[Row], column: str) -> list[Row]:
        return [row | {column: WITHHELD} if rule.public(row[column]) is None else row for row in rows]

    public = report | {
        "census": hide_words(report["census"], words),
        "uptime_by": hide_words(report["uptime_by"], words),
        "providers": hide(report["providers"], "provider"),
        "incidents": hide(hide(report["incidents"], "provider"), "reason"),
        "changes": [
            change
            | {"shares": [row for row in hide_words(change["shares"], words) if row["value"] != WITHHELD]}
            for change in report["changes"]
        ],
    }
    cleaned: Report = rule.clean(public)
    return cleaned


def public_report(store: Store, day: date | None) -> Report:
    """Return the figures of `day`, or of the latest day, in a form that may be published."""
    return without_opt_outs(store, gather(store, day))


def extent(*, every_dimension: bool) -> tuple[int | None, Iterable[str]]:
    """Return the most rows that a table of the published report has, and the properties that get a table."""
    return (None, DIMENSION_BY_NAME) if every_dimension else (_MOST_SHOWN, _PUBLISHED)


def publication(report: Report, settings: Settings, *, every_dimension: bool) -> Iterator[Section]:
    """Yield the sections of the report that `muster report --markdown` prints."""
    most, names = extent(every_dimension=every_dimension)
    yield Section(title_of(report["day"], simulated=report["simulated"]), notes=list(layout.opening(report)))
    yield bands(report)
    yield from layout.census(report, names, most)
    yield from _uptime_by(report, most)
    yield from closing(report, settings, most)


def closing(report: Report, settings: Settings, most: int | None) -> Iterator[Section]:
    """Yield the last sections of the published report, which have no chart on its page."""
    if report["providers"]:
        yield _providers(report)
    if report["changes"]:
        yield from layout.changes(report["changes"], most)
    else:
        yield Section("Change", notes=["There are no figures by this method from 7 or 30 days before."])
    yield replace(layout.incidents(report, _MOST_SHOWN, "%Y-%m-%d %H:%M"), title="The largest incidents")
    yield _discounts(report)
    yield Section("How to read this", notes=_TERMS)
    yield Section("How to cite", notes=list(_citation(report, settings)))


def bands(report: Report) -> Section:
    """Return the table of how many endpoints, listings, hosts and providers are in each range of uptime."""
    rows = report["bands"]
    units = [unit for unit in ("endpoint", "listing", "host", "provider") if rows[0][f"{unit}_total"]]
    return Section(
        f"Uptime over {span_of(report)}",
        [
            "uptime, %",
            *(f">of {counted(rows[0][f'{unit}_total'], unit)}" for unit in units),
            ">need login",
            ">broken login",
            ">provisional",
            ">never passed",
        ],
        [
            [row["band"], *(_part(row[f"{unit}s"], row[f"{unit}_total"]) for unit in units)]
            + [number(row[column]) for column in ("gated", "login_broken", "provisional", "never_passed")]
            for row in rows
        ],
        [
            "A listing has the uptime of its best endpoint. The last four columns count endpoints. "
            "Endpoints that were taken off the list in that time are included.",
            *layout.band_notes(report),
        ],
    )


def _part(part: int, whole: int) -> str:
    return f"{part:,} ({percent(part / whole)})"


def _providers(report: Report) -> Section:
    total = report["catalog"]["endpoints"]
    return Section(
        "The largest providers",
        ["provider", f">of {counted(total, 'endpoint')}", ">hosts"],
        [
            [row["provider"], _part(row["endpoints"], total), number(row["hosts"])]
            for row in report["providers"]
        ],
    )


def _uptime_by(report: Report, most: int | None) -> Iterator[Section]:
    """Yield the table of mean uptime by platform, SDK and protocol version, if it has any rows."""

    def interval(row: Row, of: str) -> str:
        low, high = row[f"{of}_low"], row[f"{of}_high"]
        return percent(row[of]) + ("" if low is None else f" ({percent(low)} to {percent(high)})")

    section = Section(
        f"Mean uptime by platform, SDK and protocol version, over {span_of(report)}",
        [
            "dimension",
            "value",
            ">endpoints",
            ">mean by endpoint",
            ">providers",
            ">mean by provider",
            ">never passed",
        ],
        notes=[GROUPS_EXPLAINED],
    )
    for group in comparisons(report["uptime_by"], most):
        section.left_out += group.left_out
        section.notes.append(f"{group.title}, by endpoint: {group.conclusion}")
        section.rows += [
            [
                group.title,
                row["value"],
                number(row["endpoints"]),
                interval(row, "uptime"),
                number(row["providers"]),
                interval(row, "provider_uptime"),
                number(row["never_passed"]),
            ]
            for row in group.rows
        ]
    if section.rows:
        yield section


def _discounts(report: Report) -> Section:
    window = report["window"]
    shown = [row for row in report["discounts"] if row["discounted"]][:_MOST_SHOWN]
    return Section(
        "Faults of the measurement",
        ["round", "region", "ruling"],
        [[name_of(row["round"]), row["region"], status_of(row)] for row in shown],
        [layout.discounts_note(report)],
        window["discounted"] - len(shown),
    )


def _citation(report: Report, settings: Settings) -> Iterator[str]:
    site = settings.site_url.rstrip("/")
    yield f"{report['citation']} {site or settings.contact}".rstrip()
    yield (
        "The day's exported files carry the same citation. The data ID changes only if the figures do, as "
        "after a further round on that day, a late check or an operator's decision."
    )
    if site:
        yield f"The data is at {site}/data/ and the method at {site}/methodology"
    licence = settings.export_licence
    yield f"Licence of the data: {licence}" if licence else "No licence is stated for the data."
