"""The views for research and the report to publish, on a history that is small enough to work out by hand."""

import json
import re
from datetime import date
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from analytics.build.analyze import analyze
from analytics.report.figures import gather
from analytics.report.publication import publication, without_opt_outs
from analytics.report.text import as_markdown
from muster_core.records.check import ToolList
from muster_core.runtime.settings import Settings
from tests.analytics.export.exported import opt_out
from tests.analytics.history import at, check, listing, table, url, write
from tests.databases import scratch_store

FARM = [url(0, n) for n in range(4)]
STEADY, DYING, AILING, STILLBORN, LATE, LEAVING, GATED, BROKEN = map(url, range(1, 9))
DAYS = range(9)
TOOLS = {"farm": ["search", "fetch"], "reworded": ["fetch", "search"], "own": ["search"], "empty": []}
ALL_CLIENTS = ["python-1", "python-2", "typescript-1", "typescript-2"]


def seen(day):
    old = {"era": "handshake", "protocol_version": "2025-06-18"}
    for endpoint in FARM:
        farm = old | {"platform": "vercel", "tool_hash": "farm", "working_clients": ALL_CLIENTS}
        yield (endpoint, "down", {}) if day == 4 else (endpoint, "up", farm)
    yield (
        STEADY,
        "up",
        {"era": "sse", "platform": "vercel", "tool_hash": "reworded", "extensions": ["x"], "described": True},
    )
    yield DYING, "up" if day < 2 else "down", {}
    yield AILING, "up" if day < 3 else "down", {"tool_hash": "farm"} if day < 3 else {}
    yield STILLBORN, "down", {}
    yield GATED, "gated", {"auth_kind": "oauth", "identity_provider": "p0.com"}
    yield (
        BROKEN,
        "degraded" if day else "up",
        old | {"tool_hash": "empty", "working_clients": [] if day else ALL_CLIENTS},
    )
    if day >= 5:
        clients = ALL_CLIENTS[1::2] if day == 5 else []
        yield (
            LATE,
            "up",
            {"era": "modern", "protocol_version": "late-1", "tool_hash": "own", "working_clients": clients},
        )
    if day < 3:
        yield LEAVING, "up", old


@pytest.fixture(scope="module")
def store(clickhouse):
    with scratch_store(f"{clickhouse.write}_research") as store:
        write(store, [check(u, at(day), outcome, **more) for day in DAYS for u, outcome, more in seen(day)])
        steady = [listing(u, u) for u in (*FARM, STEADY, DYING, AILING, STILLBORN, GATED, BROKEN)]
        others = [
            listing(LATE, LATE, at(5)),
            listing(LEAVING, LEAVING, at(), at(3)),
            listing("old", STEADY, at(), at(1)),
        ]
        store.insert("listing_spans", steady + others)
        declared = [
            (FARM[0], FARM[0], "sse"),
            (STEADY, STEADY, "sse"),
            ("old", STEADY, "streamable-http"),
            (STILLBORN, STILLBORN, "sse"),
        ]
        record = {"source": "list", "seen_at": at(), "first_published_at": at(-40)}
        store.insert(
            "raw_registry_entries",
            [record | {"listing": name, "urls": [u], "transports": [kind]} for name, u, kind in declared],
        )
        store.insert(
            "raw_tool_lists",
            [ToolList(key, json.dumps([{"name": n} for n in names])) for key, names in TOOLS.items()],
        )
        analyze(store)
        yield store


def latest(store, columns, view, where="true"):
    return table(store, f"SELECT {columns} FROM {view} WHERE day = '{at(8):%F}' AND {where} ORDER BY ALL")


def test_a_farm_of_subdomains_is_one_provider(store):
    counts = "endpoints, hosts, providers, provider_total"
    assert latest(store, f"value, {counts}, provider_share", "census", "dimension = 'era'") == [
        ("handshake", 5, 5, 2, 4, 0.5),
        ("modern", 1, 1, 1, 4, 0.25),
        ("sse", 1, 1, 1, 4, 0.25),
    ]
    assert latest(store, f"band, {counts}, host_total", "uptime_bands") == [
        ("95-99.9", 0, 0, 0, 9, 12),
        ("99.9+", 4, 4, 4, 9, 12),
        ("under-95", 8, 8, 5, 9, 12),
    ]
    [week] = gather(store)["changes"]
    [modern] = [share for share in week["shares"] if share["value"] == "modern"]
    assert (modern["change"], modern["provider_change"], modern["same_endpoints_provider_change"]) == (
        1 / 7,
        1 / 4,
        0,
    )


def test_clients_come_from_a_check_that_learned_of_them_all(store):
    assert dict(latest(store, "value, endpoints", "census", "dimension = 'clients'")) == {
        **{"python-1": 4, "python-2": 5, "typescript-1": 4, "typescript-2": 5},
        **{"none": 1, "unknown": 1},
    }


def test_births_deaths_and_survival(store):
    days = table(
        store, "SELECT listed, delisted, born, died, listed_providers FROM births_and_deaths ORDER BY day"
    )
    assert days == [
        {
            0: (8, 0, None, None, 6),
            1: (0, 0, 0, 1, 0),
            2: (0, 0, 0, 1, 0),
            3: (0, 1, 0, None, 0),
            5: (1, 0, 1, None, 1),
        }.get(day, (0, 0, 0, None, 0))
        for day in DAYS
    ]
    assert table(store, "SELECT * FROM survival ORDER BY month") == [
        (date(2026, 1, 1), 3, 2, 1, 0, 0, None, 2, 3, None, 2 / 3),
        (date(2026, 3, 1), 9, 5, 3, 1, 0, 5 / 9, 3, 7, 3 / 7, 5 / 8),
    ]


def test_the_interval_of_a_group_is_as_wide_as_its_providers_are_few(store):
    [row] = latest(store, "* EXCEPT (day, dimension, value)", "uptime_by", "value = 'vercel'")
    mean, provider_mean = (4 * 8 / 9 + 1) / 5, (8 / 9 + 1) / 2
    assert (*row[:3], row[5]) == pytest.approx((5, 2, mean, provider_mean))
    # Wilson's ends are the shares from which the mean lies 1.96 standard errors away.
    for share, size, (low, high) in ((mean, 25 / 17, row[3:5]), (provider_mean, 2, row[6:8])):
        distances = [(share - end) / (end * (1 - end) / size) ** 0.5 for end in (low, high)]
        assert distances == pytest.approx([1.96, -1.96])


def test_declared_against_observed_transport(store):
    assert table(store, "SELECT url, declared, observed, agrees FROM transports ORDER BY url") == [
        (FARM[0], "sse", "streamable-http", False),
        (STEADY, "sse", "sse", True),
        (STILLBORN, "sse", "unknown", None),
    ]


def test_clones_and_tool_names_are_of_servers_that_speak(store):
    assert table(store, "SELECT * FROM clones ORDER BY alike_in") == [
        ("definitions", ["fetch", "search"], ["farm"], 4, 4, 1, FARM),
        ("names", ["fetch", "search"], ["farm", "reworded"], 5, 5, 2, sorted([*FARM, STEADY])),
    ]
    assert table(store, "SELECT * FROM tool_names ORDER BY name") == [
        ("fetch", 5, 5, 2, 2),
        ("search", 6, 6, 3, 3),
    ]


def test_each_view_for_research_has_a_query_in_the_docs():
    docs = Path(__file__).parents[2] / "docs/reference"
    section = (docs / "tables.md").read_text().partition("## For research")[2].partition("\n## ")[0]
    views = set(re.findall(r"^\| `(\w+)`", section, re.MULTILINE))
    queried = set(re.findall(r"FROM (\w+)", (docs / "queries.md").read_text()))
    assert views - queried == {"endpoint_lives", "endpoint_tools"}  # the others are made of these


def test_the_published_report_stands_alone_and_names_nobody_who_opted_out(store, muster):
    def published(**settings):
        report = without_opt_outs(store, gather(store))
        return as_markdown(publication(report, Settings(**settings), every_dimension=True))

    text = published(site_url="https://census.example/", export_licence="CC0-1.0")
    page = MarkdownIt("commonmark").enable("table").render(text)
    for expected in (
        "<h1>Uptime and protocol census of remote MCP servers, 2026-03-09</h1>",
        "11 endpoints (server URLs), on 11 hosts of 8 providers",
        "Of the 11 that Muster could measure, 7 passed their latest check (63.6%)",
        "Era: 7 endpoints that speak MCP, on 7 hosts of 4 providers",
        f"2026-03-09. Method 4, data ID {gather(store)['data_id']}. https://census.example<",
        "Licence of the data: CC0-1.0",
    ):
        assert expected in page
    assert "| 99.9+ | 4 (33.3%) | 4 (33.3%) | 4 (33.3%) | 4 (44.4%) |" in text
    assert "| p0.com | 4 | 1 | 2026-03-05 00:00 | 2026-03-06 00:00 |" in text
    assert "|  | modern | +14.3 | +0.0 |" in text
    assert "late-1" in text and "muster " not in text

    opt_out(store, "p0.com", LATE)
    try:
        done = muster("report", "--markdown", "--all", clickhouse_url=store.url)
    finally:
        opt_out(store, "p0.com", LATE, lifted=True)
    assert "| withheld | 4 | 1 | 2026-03-05 00:00 |" in done.stdout, done.stderr
    assert "11 endpoints (server URLs), on 11 hosts" in done.stdout and "No licence is stated" in done.stdout
    assert "p0.com" not in done.stdout and "late-1" not in done.stdout
