"""Tests the census page and the report's page, which show how the ecosystem is doing."""

import re

import pytest

from analytics.build.analyze import analyze
from analytics.report.figures import gather
from analytics.report.groups import Comparison
from analytics.report.layout import sections
from analytics.report.publication import public_report, publication
from analytics.report.text import as_markdown, as_text
from muster_core.records.check import DIMENSIONS
from muster_core.runtime.settings import Settings
from tests.analytics.history import ERROR, at, check, listing, url, write
from tests.analytics.site.published import MARKUP
from tests.analytics.site.test_in_a_browser import TOO_WIDE
from tests.databases import scratch_store

PRIVATE = "https://mcp.own-corp.com/mcp"
APART = "The interval of vercel lies above that of render."
OVERLAP = "The intervals overlap, so they do not show that any protocol version is more reliable."


def seen(number, day):
    """The servers on render pass only on the last two of seven days. No server shows its SDK."""
    facts = {"platform": "vercel" if number < 20 else "render"}
    if number >= 20 and day < 5:
        return ERROR | facts
    version = MARKUP if number == 0 else ["2025-06-18", "2025-11-25"][number % 2]
    facts |= {"era": "handshake", "protocol_version": version, "described": True, "tool_count": 3}
    return facts | {"tool_hash": "tools", "findings": ["missing_description"] * (number < 4)}


@pytest.fixture(scope="module")
def week(clickhouse):
    with scratch_store(f"{clickhouse.write}_of_module") as store:
        checks = [check(url(n), at(day), **seen(n, day)) for n in range(40) for day in range(7)]
        own = seen(5, 6) | {"protocol_version": "own-draft"}
        write(store, checks + [check(PRIVATE, at(day), **own) for day in range(7)])
        store.insert("listing_spans", [listing(one, one) for one in (PRIVATE, *map(url, range(40)))])
        declared = [{"url": one, "private": one == PRIVATE} for one in (PRIVATE, *map(url, range(40)))]
        store.insert("raw_privacy", [row | {"changed_at": at()} for row in declared])
        analyze(store)
        yield store


def assert_shows_the_week(page):
    assert APART in page.inner_text("#uptime-by-platform")
    assert OVERLAP in page.inner_text("#uptime-by-protocol_version")
    render = page.locator("#uptime-by-platform tr", has_text="render")
    assert re.search(r"28\.6%\s+13\.6% to 50\.5%\s+20\s+20", render.inner_text())
    # The scale starts at 10%.
    assert render.locator("circle").get_attribute("cx") == "20.63%"
    assert page.locator("#platform .bar .share").last.get_attribute("width") == "48.78%"
    assert "Among 41 endpoints whose tools were read" in page.inner_text("#findings")
    assert "1-5" in page.inner_text("#tool_range")
    assert MARKUP in page.inner_text("#uptime-by") and "Withheld" in page.inner_text("#uptime-by")
    assert page.locator("#sdk, #uptime-by-sdk, #oauth_pkce, script, [onerror]").count() == 0
    assert "own-draft" not in page.content() and "own-corp" not in page.content()
    for width in (1280, 390):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate(TOO_WIDE, "100%") == 0, width


def test_the_census_compares_groups_and_names_the_tables_that_it_leaves_out(week, open_site, browser):
    site = open_site(week.url, at(6, 2), site_url="http://127.0.0.1")
    with browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{site.base_url}census")
        assert_shows_the_week(page)
        left_out = page.inner_text("#left-out").partition(": ")[2].rstrip(".").split(", ")
        for each in DIMENSIONS:
            assert page.locator(f"section#{each.name}").count() == (each.title not in left_out), each.name
    assert "unknown" in site.get("/census/sdk").text


def test_the_report_s_page_stands_alone(week, muster, browser, tmp_path):
    file = tmp_path / "report.html"
    done = muster("report", "--html", str(file), clickhouse_url=week.url)
    assert done.returncode == 0, done.stderr
    events = []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("console", lambda message: events.append(message.text))
        page.on("request", lambda request: events.append(request.url))
        page.goto(file.as_uri())
        assert_shows_the_week(page)
        assert page.locator(".plot svg").count() == 3 and page.locator("a").count() == 0
        assert gather(week)["citation"] in page.inner_text("main")
    assert events == [file.as_uri()]


def test_a_page_that_cannot_be_written_is_refused_with_the_cause(week, muster, tmp_path):
    for arguments, cause in (
        ([str(tmp_path / "missing/report.html")], "No such file or directory"),
        ([str(tmp_path / "report.html"), "--month", "2026-03"], "does not go with"),
    ):
        done = muster("report", "--html", *arguments, clickhouse_url=week.url)
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr
    assert not list(tmp_path.rglob("report.html*"))


def test_the_default_reports_have_findings_and_tool_counts(week):
    markdown = as_markdown(publication(public_report(week, None), Settings(), every_dimension=False))
    for text in (markdown, as_text(sections(gather(week), every_dimension=False))):
        assert re.search(r"missing_description\W+4\W+9\.8%\W+41 whose tools were read", text)
        assert "Number of tools: 41 endpoints" in text and "SDK:" not in text
    assert APART in markdown and OVERLAP in markdown


@pytest.mark.parametrize(
    ("intervals", "said"),
    [
        ({"a": (0.9, 1), "b": (0.5, 0.9)}, "The intervals overlap, so they do not show that any SDK"),
        (
            {"a": (0.9, 1), "b": (0.5, 0.8), "c": (0.6, 0.7)},
            "The interval of a lies above those of b, c. All other pairs of intervals overlap",
        ),
        ({"a": (0.9, 1), "unknown": (0.1, 0.2), "new": (None, None)}, "Fewer than two SDKs have an interval"),
    ],
)
def test_the_conclusion_says_no_more_than_the_intervals_show(intervals, said):
    rows = [
        {"value": name, "uptime_low": low, "uptime_high": high} for name, (low, high) in intervals.items()
    ]
    assert Comparison("sdk", rows, 0).conclusion.startswith(said)
