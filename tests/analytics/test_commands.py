"""From a file of checks to the report, through the real commands."""

import json
import re
from pathlib import Path

import pytest

from analytics.build.analyze import analyze
from analytics.report.figures import gather
from analytics.report.layout import sections
from analytics.report.text import as_markdown, as_text
from muster_core.errors import BadInput, MusterError
from muster_core.store.client import json_lines
from tests.analytics.history import at, check, listing, table, url, write

DOCS = Path(__file__).parents[2] / "docs/reference"


def troubled_hour():
    """Region b loses its resolver in the second round. A provider of ten is down in the third."""
    urls = [url(0, n) for n in range(10)] + [url(provider) for provider in range(1, 31)]
    for number in range(3):
        for position, endpoint in enumerate(urls):
            region = "ab"[(position + number) % 2]
            if (number, region) == (1, "b") or (number == 2 and position < 10):
                yield check(endpoint, at(0, 20 * number), "down", region)
            else:
                yield check(endpoint, at(0, 20 * number), "up", region, era="modern", total_ms=80)


def test_import_analyze_report_and_overrule(store, muster, tmp_path):
    def run(*arguments):
        done = muster(*arguments, clickhouse_url=store.url)
        assert done.returncode == 0, done.stderr
        return " ".join(done.stdout.split())

    def bands():
        return [band["endpoints"] for band in json.loads(run("report", "--json"))["bands"]]

    (tmp_path / "checks.jsonl").write_bytes(
        b"\xef\xbb\xbf" + json_lines(troubled_hour()).replace(b"\n", b"\r\n")
    )
    assert "120 new" in run("import", "checks.jsonl")
    assert run("rounds", "list") == "No analysed round."
    assert "3 new rounds" in run("analyze")
    assert bands() == [30, 0, 10]
    evidence = (
        "16 of 16 providers dropped out, 0.5 expected. Reasons: name_not_found 20. Elsewhere: a 0 of 16."
    )
    assert run("rounds", "list") == f"2026-03-01T00:20:00Z b discounted (region) {evidence}"
    report = run("report")
    assert evidence in report
    assert "100 of 120 planned checks" in report
    assert "p0.com 10 1 03-01 00:40:00 still down" in report

    run("rounds", "restore", "2026-03-01T00:20:00Z", "--region", "b", "--reason", "It was real")
    assert bands() == [15, 0, 25]
    run("rounds", "discount", "2026-03-01 00:20:00", "--reason", "It was us after all")
    assert bands() == [30, 0, 10]
    assert table(
        store, "SELECT region, cause, operator_reason FROM rounds WHERE discounted ORDER BY region"
    ) == [(region, "operator", "It was us after all") for region in "ab"]
    for start, why in {"2026-03-01T00:21:00Z": "No analysed round", "2026-03-01": "is a whole day"}.items():
        refused = muster("rounds", "discount", start, "--reason", "x", clickhouse_url=store.url)
        assert (refused.returncode, why in refused.stderr) == (2, True)


def test_a_growing_catalog_does_not_pass_for_adoption(store):
    with pytest.raises(MusterError, match="No round has been analysed"):
        gather(store)
    hostile = "\x1b[2J<b>|[x](y)"
    old = [
        check(url(n), at(day), era="handshake", protocol_version=hostile) for n in (0, 1) for day in (0, 7)
    ]
    write(store, old + [check(url(n), at(7), era="modern") for n in (2, 3)])
    analyze(store)
    report = gather(store)
    [week] = report["changes"]
    [modern] = [share for share in week["shares"] if share["value"] == "modern"]
    assert (week["same_endpoints"], modern["change"], modern["same_endpoints_change"]) == (2, 0.5, 0)

    text = as_text(sections(report, every_dimension=True))
    assert re.search(r"Era +handshake +-50\.0 +\+0\.0\n +modern +\+50\.0 +\+0\.0", text)
    assert "\x1b[2J" not in text
    assert r"| \\x1b\[2J\<b\>\|\[x\](y) |" in as_markdown(sections(report, every_dimension=True))
    assert gather(store, at().date())["coverage"]["endpoints"] == 2
    with pytest.raises(BadInput, match="no figures for 2026-03-09"):
        gather(store, at(8).date())


def test_bands_are_compared_only_between_windows_of_as_many_days(store):
    """One server fails on day 8, so it is in a window that ends later and not in one that ends earlier."""
    checks = [
        check(url(n), at(day), "down" if (n, day) == (0, 8) else "up")
        for n in (0, 1)
        for day in (0, 4, 8, 11, 19)
    ]
    write(store, checks)
    analyze(store)

    def band_changes(day):
        week, *_ = gather(store, at(day).date())["changes"]
        assert week["shares"]
        return {share["value"]: share["change"] for share in week["shares"] if share["dimension"] == "band"}

    assert band_changes(11) == {}
    assert band_changes(18) == {"99.9+": 0, "under-95": 0}


def test_a_list_that_was_added_lately_shows_no_fall_as_its_windows_fill(store):
    """The store's windows are equally long. Those of the two later servers are not."""
    checks = [check(url(0), at(day)) for day in (0, 25, 32)]
    checks += [check(url(n), at(day), "down" if day == 32 else "up") for n in (1, 2) for day in (25, 32)]
    write(store, checks)
    analyze(store)
    week, *_ = gather(store)["changes"]
    bands = [share for share in week["shares"] if share["dimension"] == "band"]
    assert [(share["change"], share["same_endpoints_change"]) for share in bands] == [(None, 0)] * 2


def test_imported_reasons_may_be_free_text(store):
    reasons = ["timeout"] * 9 + [f"connect to 10.0.0.1 port {port} timed out" for port in range(5000)]
    write(store, [check(url(n), at(), "down", reason=reason) for n, reason in enumerate(reasons)])
    analyze(store)
    assert list(store.value("SELECT reasons FROM rounds").items()) == [
        ("timeout", 9),
        (reasons[9], 1),
        (reasons[10], 1),
    ]


def test_every_query_in_the_docs_finds_something(store):
    moved = [
        check(url(40, twin), at(0, n), era=era, tool_hash=era)
        for n, era in ((0, "handshake"), (20, "modern"))
        for twin in (0, 1)
    ]
    dead = [check(url(41), at(0, n), "down") for n in (0, 20)]
    write(store, [*troubled_hour(), *moved, *dead, check(url(42), at(), "gated", statuses=[403])])
    store.insert("listing_spans", [listing("weather", url(1))])
    record = {"source": "list", "listing": "weather", "urls": [url(1)], "transports": ["sse"]}
    store.insert("raw_registry_entries", [record])
    store.insert("raw_tool_lists", [{"tool_hash": "modern", "tools": '[{"name": "search"}]'}])
    analyze(store)
    pages = "".join((DOCS / page).read_text() for page in ("queries.md", "rules.md"))
    queries = re.findall(
        r"```sql\n(.*?)```", pages.replace("now()", f"toDateTime('{at():%F}', 'UTC')"), re.DOTALL
    )
    assert len(queries) >= 10
    # An hour cannot show that a listing is dead. That query has a test of its own.
    assert [query for query in queries if not store.rows(query) and "FROM dead" not in query] == []


def test_every_column_for_analysts_has_a_comment(store):
    named = re.findall(
        r"^\| `(\w+)` \|", (DOCS / "tables.md").read_text().partition("## Census")[0], re.MULTILINE
    )
    columns = table(
        store,
        "SELECT table, name, comment FROM system.columns "
        "WHERE database = currentDatabase() AND table IN {named:Array(String)}",
        named=named,
    )
    assert {view for view, _, _ in columns} == set(named) > {"checks", "verdicts", "census"}
    assert [(view, name) for view, name, comment in columns if not comment] == []
