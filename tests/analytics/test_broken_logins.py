import duckdb

from analytics.build.analyze import analyze
from analytics.export.daily import export_now
from analytics.importing.exports import import_export
from analytics.report import layout
from analytics.report.figures import gather
from analytics.report.publication import publication
from analytics.report.text import as_markdown, as_text
from analytics.report.wording import TOKEN_RANGES
from analytics.watching.metrics import WatchedServers
from muster_core.records.broken_logins import OFFICIAL_CLIENTS
from muster_core.records.check import DIMENSIONS
from muster_core.runtime.settings import Settings
from tests.analytics.history import at, check, listing, table, url, write
from tests.analytics.logins import ALL, TYPESCRIPT, checks_of, discount
from tests.analytics.watching.test_metrics import values
from tests.databases import scratch_store
from workers.probe.clients.official import CLIENTS

# Three rounds before midnight and three after, the fifth of which is discounted.
STARTS = [at(1, 30 * (number - 3)) for number in range(6)]
LOCKED_OUT = {
    "B?????": ALL,
    "s??B??": ALL,
    "B??T??": TYPESCRIPT,
    "B??d??": ALL,
    "B???s?": ALL,
    "B????-": ALL,
    "B?t???": ALL,
    "s???B?": [],
    "Bs????": [],
    "B??s??": [],
    "???Bss": [],
    "B????o": [],
    "Bo????": [],
    "??????": [],
}
URLS = {signs: url(number) for number, signs in enumerate(LOCKED_OUT)}


def fill(store):
    store.insert("listing_spans", [listing(signs, endpoint) for signs, endpoint in URLS.items()])
    checks = [one for signs, endpoint in URLS.items() for one in checks_of(endpoint, signs, STARTS)]
    tools = {"tool_count": 9, "tool_tokens": 6200, "mcp_apps": True}
    write(store, [*checks, check(url(99), STARTS[3], **tools)])
    discount(store, STARTS[4])
    analyze(store)


def test_the_clients_and_the_ranges_of_tokens_are_named_as_the_probe_and_the_census_name_them():
    assert set(OFFICIAL_CLIENTS) == CLIENTS
    [tokens] = [dimension for dimension in DIMENSIONS if dimension.name == "token_range"]
    assert [*TOKEN_RANGES] == [*dict(tokens.ranges)]


def test_the_census_the_bands_the_report_and_the_metrics_follow_the_latest_counted_review(store):
    fill(store)
    query = "SELECT url, login_failing_clients, has(findings, 'login_broken') FROM latest"
    query = f"WITH latest AS (SELECT * FROM census_endpoints WHERE day = '2026-03-02') {query}"
    found = {endpoint: rest for endpoint, *rest in table(store, query)}
    assert {signs: found[URLS[signs]] for signs in URLS} == {
        signs: [clients, bool(clients)] for signs, clients in LOCKED_OUT.items()
    }

    report = gather(store)
    bands = [(row["endpoints"], row["gated"], row["login_broken"]) for row in report["bands"]]
    assert bands == [(14, 12, 6), (0, 0, 0), (1, 1, 1)]
    text = as_text(layout.sections(report, every_dimension=True))
    markdown = as_markdown(publication(report, Settings(), every_dimension=False))
    for written in (" ".join(text.split()), markdown):
        assert "a broken login at 7 of the 13 endpoints behind a login (53.8%)" in written
        assert "5,001 to 20,000" in written and "Has MCP Apps" in written
    assert f"{URLS['B??T??']} Login broken for typescript-1, typescript-2" in " ".join(text.split())

    metrics = values(WatchedServers(store, Settings(watch="*")), at(1, 62))
    assert {signs: metrics[signs].get("login_failing_clients", 0) for signs in URLS} == {
        signs: len(clients) for signs, clients in LOCKED_OUT.items()
    }


def test_logins_tokens_and_apps_reach_the_export_and_come_back_from_it(store, tmp_path):
    fill(store)
    export_now(store, tmp_path, "", at(3))
    [day] = tmp_path.glob("days/2026-03-02/r*")
    assert duckdb.sql(f"SELECT sum(login_broken), sum(gated) FROM '{day}/bands.csv'").fetchall() == [(7, 13)]
    figures = "max(tool_tokens), max(mcp_apps), sum(length(login_failing_clients))"
    assert duckdb.sql(f"SELECT {figures} FROM '{day}/census_endpoints.parquet'").fetchall() == [
        (6200, True, 26)
    ]
    dictionary = (day / "README.md").read_text()
    for column in ("login_broken", "login_failing_clients", "tool_tokens", "mcp_apps"):
        assert f"| `{column}` |" in dictionary

    with scratch_store(f"{store.url}_copy") as copy:
        import_export(copy, tmp_path)
        analyze(copy)
        assert table(copy, f"SELECT {figures} FROM census_endpoints WHERE day = '2026-03-02'") == [
            (6200, True, 26)
        ]
