"""Tests maintenance windows, from the commands to the pages, the metrics and the monthly report."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from analytics.build.analyze import analyze
from analytics.build.retention import expire_raw_checks
from analytics.events.maintenance import Windows
from analytics.maintenance.windows import Window, add_windows, end_windows, read_windows
from analytics.report.month import gather_month
from analytics.site.app import create_app
from analytics.site.cache import SiteCache
from analytics.watching.metrics import WatchedServers
from dispatcher.catalog.opt_outs import set_opt_outs
from muster.cli import main
from muster.commands.maintenance import read_time
from muster_core.errors import BadInput
from muster_core.records.plan import Plan
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.analytics.history import ERROR, UP, at, backdate, check, entry, listing, table, url
from tests.analytics.watching.test_metrics import values
from tests.databases import as_reader
from tests.dispatcher.catalog.conftest import add, read

__all__ = ["add", "read"]

SEARCH, ADS = url(0), url(1)


def rounds(store, start, verdicts, seconds=1800, every=0, **seen):
    """Write a round for each character. SEARCH fails on `x` and passes on `.`, and ADS always passes."""
    starts = [start + timedelta(seconds=seconds * number) for number in range(len(verdicts))]
    checks = [check(ADS, one, **UP, **seen) for one in starts]
    checks += [
        check(SEARCH, one, **(ERROR if sign == "x" else UP))
        for one, sign in zip(starts, verdicts, strict=True)
    ]
    store.insert("raw_checks", checks)
    store.insert("raw_planned_checks", [entry(one.url, one.round) for one in checks])
    common = {"round_seconds": seconds, "planned": 2, "tries": 1, "every": every}
    store.insert("raw_plans", [Plan(round=one, closes_at=one, **common) for one in starts])


@pytest.fixture
def listed(store):
    store.insert("listing_spans", [listing("search", SEARCH, at(-40)), listing("ads", ADS, at(-40))])


@pytest.fixture
def run(store, tmp_path):
    def run(*arguments, code=0):
        settings = {"MUSTER_CLICKHOUSE_URL": store.url, "MUSTER_HOME": str(tmp_path)}
        done = CliRunner().invoke(main, arguments, env=settings, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return " ".join(done.output.split())

    return run


def test_windows_that_overlap_or_touch_are_one_and_end_as_one(store):
    def minutes():
        return [(one.starts_at, one.ends_at) for one in read_windows(store)[SEARCH]]

    for start, end in [(0, 60), (0, 5), (10, 20), (50, 70), (70, 80), (90, 100)]:
        add_windows(store, [Window(SEARCH, at(0, start), at(0, end)), Window(ADS, at(0, 85), at(0, 95))])
    assert minutes() == [(at(), at(0, 80)), (at(0, 90), at(0, 100))]
    end_windows(store, read_windows(store)[SEARCH][:1], at(0, 30))
    assert minutes() == [(at(), at(0, 30)), (at(0, 90), at(0, 100))]
    assert read_windows(store)[ADS] == [Window(ADS, at(0, 85), at(0, 95))]


def test_add_list_and_end(run, listed):
    def windows(*options):
        return [
            (one["name"], one["state"]) for one in json.loads(run("maintenance", "list", "--json", *options))
        ]

    said = run("maintenance", "add", "search", ADS.replace("p1", "P1"), "--for", "1h")
    assert f"ads ({ADS}) is in maintenance from" in said and "ends in 1 hour." in said
    said = run("maintenance", "add", "search", "--for", "90m", "--at", "2080-07-01 22:00 Europe/Berlin")
    assert "will be in maintenance from 2080-07-01 20:00:00 to 2080-07-01 21:30:00 UTC" in said
    said = run("maintenance", "add", "search", "--for", "1h", "--at", "2080-07-01 21:00")
    assert "from 2080-07-01 20:00:00 to 2080-07-01 22:00:00 UTC" in said and "joined" in said
    assert windows() == [("search", "active"), ("ads", "active"), ("search", "planned")]
    assert "search planned 2080-07-01 20:00:00 2080-07-01 22:00:00" in run("maintenance", "list")

    said = run("maintenance", "end", "search")
    assert "is out of maintenance" in said and "still has the window from 2080" in said
    assert windows() == [("ads", "active"), ("search", "planned")]
    assert "no longer has the window from 2080" in run("maintenance", "end", "search")
    run("maintenance", "add", "ads", "--for", "1h", "--at", "2080-07-01")
    run("maintenance", "end", "ads", "--all")
    assert run("maintenance", "list") == "No window is under way or planned."
    assert "has no window to end" in run("maintenance", "end", "ads")

    assert "was in maintenance" in run("maintenance", "add", "ads", "--for", "1h", "--at", "2001-01-01")
    assert "2001-01-01" in run("maintenance", "list", "--all")
    run("maintenance", "end", "ads", "--at", "2001-01-01 00:30")
    assert "2001-01-01" not in run("maintenance", "list", "--all")


def test_bad_input_changes_nothing_and_a_secret_in_a_url_is_never_shown(run, add, store):
    secret = "https://mcp.example.com/mcp?api_key=hunter2hunter2"
    add(f"name,url\nsearch,{SEARCH}\ncom.example/keyed,{secret}", at())
    for arguments, said in [
        (["search", "Serach", "--for", "1h"], "'Serach', so nothing was changed. Did you mean 'search'?"),
        (["keyed", "--for", "1h"], "Did you mean 'com.example/keyed'?"),
        ([SEARCH + "p", "--for", "1h"], f"Did you mean '{SEARCH}'"),
        ([secret.replace("mcp?", "x?"), "--for", "1h"], "No server has"),
        ([secret.removeprefix("https://m"), "--for", "1h"], "No server has"),
        (["", "--for", "1h"], "muster targets list"),
        (["search", "--for", "60"], "Cannot read --for: write a number with its unit"),
        (["search", "--for", "1h", "--at", ""], "Cannot read --at"),
    ]:
        output = run("maintenance", "add", *arguments, code=2)
        assert said in output and "hunter2" not in output
    assert read_windows(store) == {}
    assert "hunter2" not in run("maintenance", "add", secret, "--for", "1h")
    [stored] = read_windows(store)
    assert table(store, "SELECT listing FROM listings WHERE url = {url:String}", url=stored) == [
        ("com.example/keyed",)
    ]


def test_the_closest_url_is_suggested_from_a_long_list(run, store):
    urls = [f"https://mcp.host-{number}.test/mcp" for number in range(1000)]
    store.insert("listing_spans", [listing(each, each) for each in urls])
    for typed in (
        "https://mcp.hots-987.test/mcp",
        "https://mcp.host-987.test/mcpx",
        "http://host-987.test/mcp",
    ):
        assert f"Did you mean '{urls[987]}'" in run("maintenance", "end", typed, code=2)


def test_a_time_is_in_utc_unless_it_names_a_zone():
    now = datetime(2026, 3, 1, 12, 0, 30, tzinfo=UTC)
    for text, moment in {
        "22:00": at(0, 22 * 60),
        "12:00": at(0, 12 * 60),
        "9:30": at(1, 9 * 60 + 30),
        "12:30+01:00": at(1, 11 * 60 + 30),
        "9:00 America/New_York": at(0, 14 * 60),
        "2026-03-02": at(1),
        "2026-03-02 1:00 UTC": at(1, 60),
        "2026-03-02T01:00:00Z": at(1, 60),
        "2026-03-02 01:00 +01:00": at(1),
    }.items():
        assert read_time(text, now) == moment, text
    for text in [
        "soon",
        "25:00",
        "10pm",
        "22:00 CET",
        "22:00 Mars/Olympus",
        "9999-01-01",
        "22:00Z Asia/Tokyo",
    ]:
        with pytest.raises(BadInput, match="Cannot read --at"):
            read_time(text, now)
    for text in ["2026-03-29 02:30 Europe/Berlin", "2026-10-25 02:30 Europe/Berlin"]:
        with pytest.raises(BadInput, match="The clocks change"):
            read_time(text, now)


def test_the_site_and_the_metrics_tell_one_story(clickhouse, store, listed):
    rounds(store, at(), "x.....xx")
    analyze(store)
    public = table(store, "SELECT * FROM uptime_30d ORDER BY url")
    watched, now = WatchedServers(store, Settings(watch="search")), at(0, 220)

    with Store(as_reader(clickhouse, store.url)) as reader:
        site = create_app(Settings(), SiteCache(reader), lambda: now).test_client()

        def shown():
            """Return where the server is said to be in maintenance, its API record and its metrics."""
            words = {
                "/status/search": ">Maintenance<",
                "/": ">Maintenance<",
                "/search?state=maintenance": ">Maintenance<",
                "/badge/search": "maintenance ·",
            }
            [record] = site.get("/api/v1/watch?ids=search").json["results"]
            metrics = values(watched, now)["search"]
            said = {word in site.get(path).text for path, word in words.items()}
            said |= {record["maintenance"], bool(metrics.get("maintenance"))}
            return said | {SEARCH not in site.get("/search?state=outage").text}, record, metrics

        assert shown()[0] == {False} and "Outside maintenance" not in site.get("/status/search").text
        add_windows(store, [Window(SEARCH, at(0, 180), at(0, 230)), Window(SEARCH, at(0, 300), at(0, 310))])
        said, record, metrics = shown()
        assert said == {True}
        assert (record["state"], record["available"], record["uptime"]) == ("down", False, 5 / 8)
        assert record["maintenance_until"] == "2026-03-01T03:50:00Z"
        assert (metrics["uptime_ratio"], metrics["owner_uptime_ratio"]) == (5 / 8, 5 / 6)
        assert metrics["failed_rounds"] == 0
        page = site.get("/status/search").text
        assert "62.50%" in page and "Outside maintenance</dt><dd>83.33%" in page

        assert "in a row, during planned maintenance." in site.get("/feed/search").text

        # The window ends by the clock alone. Only a round after it may raise an alert.
        now = at(0, 230)
        said, _, metrics = shown()
        assert (said, metrics["maintenance"], metrics["failed_rounds"]) == ({False}, 0, 0)
        assert table(store, "SELECT * FROM uptime_30d ORDER BY url") == public
        rounds(store, at(0, 240), "x")
        analyze(store)
        now = at(0, 245)
        assert shown()[2]["failed_rounds"] == 3
        now = at(0, 300)
        assert shown()[0] == {True}


def test_a_window_explains_silence_and_holds_a_change_of_tools_until_it_ends(store, listed):
    tools = [{"tool_hash": name, "tools": json.dumps([{"name": name}])} for name in "ab"]
    store.insert("raw_tool_lists", tools)
    rounds(store, at(), ".", tool_hash="a")
    rounds(store, at(0, 30), ".", tool_hash="b")
    analyze(store)
    add_windows(store, [Window(ADS, at(0, 20), at(1))])
    watched = WatchedServers(store, Settings(watch="*"))
    during, after, later = (values(watched, at(1, minute)) for minute in (-1, 1, 200))
    assert [one["ads"]["stale"] for one in (during, after, later)] == [0, 0, 1]
    assert during["search"]["stale"] == 1
    assert ["tools_changed_timestamp_seconds" in one["ads"] for one in (during, after)] == [False, True]
    lost = [(at(0, 30), 1), (at(0, 30), 0), (at(1), 1)]
    rows = [{"round": round, "servers": 2, "reached": reached} for round, reached in lost]
    assert [*map(Windows(store, at()).explain, rows)] == [True, False, False]


def test_a_published_site_shows_no_window_of_a_private_server(clickhouse, store, listed):
    rounds(store, at(), "..", address="10.1.2.3")
    analyze(store)
    add_windows(store, [Window(ADS, at(), at(1))])
    with Store(as_reader(clickhouse, store.url)) as reader:
        settings = Settings(site_url="https://status.example.com")
        site = create_app(settings, SiteCache(reader), lambda: at(0, 40)).test_client()
        assert "Nothing matches" in site.get("/search?state=maintenance").text
        assert "maintenance" not in site.get("/").text
        assert site.get("/api/v1/watch?ids=ads").json["results"][0]["maintenance"] is False


def test_a_month_clips_outages_leaves_maintenance_out_and_outlives_its_raw_checks(store, listed, run):
    # One outage reaches into March, one is planned, one outlasts its window, and one reaches into April.
    rounds(store, at(0, -60), "xxx..xx..xxxx.", address="10.1.2.3")
    rounds(store, at(31, -90), ".xxx.")
    windows = [(at(0, -600), at(0, -500)), (at(0, 100), at(0, 140)), (at(0, 210), at(0, 240))]
    add_windows(store, [Window(SEARCH, *one) for one in windows])
    store.insert("listing_spans", [listing("idle|*", url(2), at(5)), listing("later", url(3), at(31))])
    store.insert("listing_spans", [listing("gone", url(4), at(-9), at(-1)), listing("out", url(5))])
    set_opt_outs(store, "operator", [url(5)], [], at())
    analyze(store)

    report = json.loads(run("report", "--month", "2026-03", "--json"))
    assert (report["complete"], report["days"], report["days_measured"]) == (True, 31, 2)
    ads, idle, search = report["servers"]
    assert (ads["name"], ads["private"], ads["uptime"], ads["outage_count"]) == ("ads", True, 1, 0)
    assert (idle["uptime"], idle["measured"]) == (None, 0)
    assert (search["uptime"], search["uptime_with_maintenance"]) == (6 / 12, 6 / 15)
    assert search["measured"] == 15 / (31 * 48)
    assert [one["seconds"] for one in search["outages"]] == [1800, 5400, 3600]
    assert (search["outages_in_maintenance"], search["maintenance_seconds"]) == (1, 4200)
    assert "search 50.00% 40.00% 1.00% 3 3h 1h30m 1h10m" in run("report", "--month", "2026-03")
    markdown = run("report", "--month", "2026-03", "--markdown")
    assert "| ads | 100% |" in markdown and "1 private server" in markdown and r"| idle\|\* | - |" in markdown

    backdate(store)
    assert at().date() in expire_raw_checks(store, 1, at(60))
    assert json.loads(run("report", "--month", "2026-03", "--json")) == report
    assert "figures from 2026-02-28 to 2026-04-01" in run("report", "--month", "2026-05", code=2)
    assert "does not go with" in run("report", "--month", "2026-03", "--all", code=2)


def test_the_running_month_weighs_time_when_the_interval_changes(store, listed):
    rounds(store, at(0, -10), "...")
    # The short rounds begin while the last long round still lasts.
    rounds(store, at(0, 78), "xxxx....xx", seconds=30, every=30)
    add_windows(store, [Window(SEARCH, at(0, 78), at(0, 79)), Window(SEARCH, at(0, 90), at(3))])
    analyze(store)
    report = gather_month(store, at().date(), at(0, 100))
    assert (report["complete"], report["until"], report["days"]) == (False, at(0, 100), 1)
    _, search = report["servers"]
    assert search["measured"] == 83 / 100
    assert search["uptime_with_maintenance"] == 3720 / 3900
    assert search["uptime"] == 1920 / 2040
    # The last outage is open, and is counted only as far as it was seen.
    assert [one["seconds"] for one in search["outages"]] == [60, 60]
    assert search["maintenance_seconds"] == 60 + 600
