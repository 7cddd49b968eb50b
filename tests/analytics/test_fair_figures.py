"""Figures that a reader would misread if they had the wrong denominator, span or zero."""

import pytest

from analytics.build.analyze import analyze
from analytics.report.figures import gather
from analytics.report.layout import sections
from analytics.report.publication import publication
from analytics.report.text import as_markdown, as_text
from analytics.site.overview import chart
from muster_core.records.findings import FINDINGS_AMONG
from muster_core.runtime.settings import Settings
from tests.analytics.history import at, check, table, url, write

OLD = {"era": "handshake", "protocol_version": "2025-06-18", "tool_count": 3, "auth_kind": "none"}
NEW = {"era": "modern", "protocol_version": "2026-07-28", "tool_count": 9, "auth_kind": "none"}
SHARES = """
SELECT dimension, value, endpoints, endpoint_total, provider_share FROM census
WHERE day = {day:Date} AND dimension NOT IN ('outcome', 'reason') ORDER BY ALL
"""


def markdown(report):
    return as_markdown(publication(report, Settings(), every_dimension=True))


@pytest.mark.parametrize("days_down", [0, 3, 4])
def test_an_outage_moves_no_share_for_three_days_and_never_moves_the_same_endpoints(store, days_down):
    kinds = [
        NEW,
        OLD,
        OLD | {"findings": ["missing_description"], "working_clients": ["python-1"], "sdk": "python"},
        OLD | {"outcome": "degraded"},
        {"outcome": "gated", "auth_kind": "oauth", "oauth_pkce": True},
    ]
    checks = [check(url(n), at(day), **kind) for n, kind in enumerate(kinds) for day in (0, 7 - days_down)]
    checks += [check(url(n), at(7, 30), **kinds[n]) for n in (0, 1)]
    checks += [check(url(n), at(7, 30), "down", deep=True, sdk="unknown") for n in (2, 3, 4)]
    write(store, checks)
    analyze(store)

    before, after = (table(store, SHARES, day=at(day).date()) for day in (0, 7))
    assert (before == after) == (days_down <= 3)
    report, same = gather(store), 4 if days_down <= 3 else 2
    [modern] = [row for row in report["changes"][0]["shares"] if row["value"] == "modern"]
    assert (modern["same_endpoints_change"], modern["same_endpoints"]) == (0, same)
    assert f"5 for outcome, {same} for era" in markdown(report)


def test_each_share_is_among_the_endpoints_that_could_have_shown_it(store):
    oauth = {"outcome": "gated", "auth_kind": "oauth"}
    kinds = [
        OLD | {"findings": ["missing_description", "notification_not_202", "redirected"]},
        OLD,
        NEW | {"findings": ["missing_cache_hints"], "cache_scope": "public"},
        {"era": "handshake", "findings": ["throttled"]},
        oauth | {"oauth_pkce": False, "findings": ["oauth_no_pkce"]},
        oauth | {"oauth_pkce": True},
        {"outcome": "gated", "auth_kind": "token", "findings": ["challenge_missing"]},
        {"outcome": "down"},
        {"outcome": "unmeasured"},
    ]
    write(store, [check(url(n), at(), **kind) for n, kind in enumerate(kinds)])
    analyze(store)

    findings = "SELECT value, endpoint_total FROM census WHERE dimension = 'findings'"
    assert sorted(table(store, findings)) == [
        ("challenge_missing", 3),
        ("missing_cache_hints", 1),
        ("missing_description", 3),
        ("none", 7),
        ("notification_not_202", 3),
        ("oauth_no_pkce", 2),
        ("redirected", 7),
        ("throttled", 4),
    ]
    totals = dict(table(store, "SELECT dimension, endpoint_total FROM census"))
    expected = {"outcome": 9, "platform": 8, "tool_range": 3, "cache_scope": 1, "oauth_pkce": 2, "reason": 1}
    assert expected.items() <= totals.items()
    assert "Findings: 3 endpoints whose tools were read, on" in markdown(gather(store))


def test_each_finding_with_a_population_has_only_one():
    codes = [code for group in FINDINGS_AMONG.values() for code in group]
    assert len(codes) == len(set(codes))


def test_one_scan_names_its_span_and_keeps_passes_and_dead_listings_apart(store):
    checks = [check(url(n), at(), "gated", platform="vercel") for n in range(12)]
    checks += [check(url(n), at(), "down", platform="fly" if n % 2 else "vercel") for n in range(12, 22)]
    write(store, checks)
    analyze(store)

    columns = "value, endpoints, providers, never_passed, uptime, provider_uptime, uptime_low"
    assert table(store, f"SELECT {columns} FROM uptime_by WHERE dimension = 'platform' ORDER BY value") == [
        ("fly", 0, 0, 5, None, None, None),
        ("vercel", 12, 12, 5, 1, 1, None),
    ]
    report = gather(store)
    assert [band["window_days"] for band in report["bands"]] == [1, 1, 1]
    assert "| Platform | vercel | 12 | 100.0% | 12 | 100.0% | 5 |" in markdown(report)
    for text in (markdown(report), as_text(sections(report, every_dimension=True))):
        assert "Uptime over 1 round on 1 day" in text and "over 30 days" not in text
        assert "name_not_found" in text and "login_required" not in text


def test_a_death_is_unknown_until_seven_days_have_had_rounds(store):
    write(store, [check(url(0), at(day)) for day in (0, 1, 2, 3, 5, 6, 7, 8)])
    analyze(store)
    assert table(store, "SELECT born, died, died_providers FROM births_and_deaths ORDER BY day") == [
        (None, None, None),
        (0, 0, 0),
        *((None if day == 4 else 0, None, None) for day in range(2, 9)),
    ]
    spans = table(store, "SELECT any(window_days) FROM uptime_bands GROUP BY day ORDER BY day")
    assert [days for (days,) in spans] == [1, 2, 3, 4, 4, 5, 6, 7, 8]


@pytest.mark.parametrize(("length", "drawn"), [(12, [11]), (32, [29, 30, 31])])
def test_the_band_chart_draws_no_line_while_the_window_fills(length, drawn):
    band = {"dimension": "band", "value": "99.9+", "share": 0.5}
    history = [band | {"day": at(day).date(), "window_days": min(30, day + 1)} for day in range(length)]
    figure, days = chart("band", history, {}, []), [at(day).date() for day in drawn]
    assert (figure.points(), [after for _, after in figure.segments()]) == (days, days[1:])
