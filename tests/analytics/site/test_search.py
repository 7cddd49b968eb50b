"""Tests the search for what servers do, through the page, the API and the MCP tool."""

import json
from types import SimpleNamespace

import pytest

from analytics.build.analyze import analyze
from analytics.site import cache as caching
from analytics.site import preparing
from analytics.site import search as searching
from analytics.site.agents.register import register
from analytics.site.cache import SiteCache
from analytics.site.search import Query, index_texts, search, searchable
from analytics.watching.metrics import WatchedServers
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.analytics.history import at, check, listing, write
from tests.analytics.logins import SEEN
from tests.analytics.site.agents.test_mcp import call
from tests.analytics.site.published import opt_out
from tests.analytics.site.test_lists import listed, words
from tests.databases import as_reader, scratch_store

ROUNDS, NOW = [at(0, minute) for minute in range(4)], at(0, 4)
FORECAST = {"getForecast": "Gives the weather for a city.", "weather_alerts": "Lists storm warnings."}
STUFFING = "weather " * 50 + " ".join(f"keyword{number}" for number in range(70))
OPEN = {"auth_kind": "none"}
GATED = {"outcome": "gated", "auth_kind": "oauth", "deep": True, "oauth_pkce": True}
# Each server's tools, its description in the registry, and what its checks saw.
SERVERS = {
    "sky": (FORECAST, "Weather forecasts", OPEN),
    "flaky": (FORECAST, "Weather forecasts", OPEN),
    "weather": (FORECAST, "Weather forecasts", OPEN),
    "stuffed": ({"weather_weather_weather": STUFFING}, STUFFING, OPEN),
    "split": (FORECAST, "Weather forecasts", OPEN | {"findings": ["sessions_not_shared"]}),
    "refused": (FORECAST, "Weather by the hour, for farms", OPEN | {"findings": ["claude_refuses_tool"]}),
    "gone": (FORECAST, "Weather forecasts", OPEN),
    "mail": ({"send_message": "Sends an email."}, "", OPEN | {"logged_in": True}),
    "books": ({}, "Tracks invoices <b>and</b> payments", GATED),
    "locked": ({}, "Invoices", SEEN["T"]),
    "maps": ({"route": "查询两地之间的路线, as on Secret-corp&#46;com or later-corp.com"}, "", OPEN),
    "mirror": ({}, "Copies the ledgers of secret-corp.com", OPEN),
    "secret-corp": ({"payroll": "Lists salaries."}, "Salaries", OPEN),
    "later-corp": ({"roster": "Lists shifts."}, "", OPEN),
    "own": ({}, "Unannounced", OPEN),
}


def url(name):
    return f"https://mcp.{name}.com/mcp"


def fill(store):
    checks = []
    for name, (tools, description, seen) in SERVERS.items():
        span = listing(f"io.example/{name}", url(name), retired_at=at(0, 3) if name == "gone" else None)
        span.source = "https://registry.example" if name == "own" else "registry"
        store.insert("listing_spans", [span])
        entry = json.dumps({"server": {"description": description}})
        record = {"source": span.source, "listing": span.listing, "seen_at": at(), "entry": entry}
        store.insert("raw_registry_entries", [record])
        if tools:
            defined = [{"name": tool, "description": text} for tool, text in tools.items()]
            store.insert("raw_tool_lists", [{"tool_hash": name, "tools": json.dumps(defined)}])
            seen = seen | {"tool_hash": name, "tool_count": len(tools)}
        failed = {"weather": ROUNDS[1:], "flaky": ROUNDS[1:3], "gone": ROUNDS[1:]}.get(name, [])
        checks += [
            check(url(name), start, **({"outcome": "down"} if start in failed else seen)) for start in ROUNDS
        ]
    write(store, checks)
    opt_out(store, "secret-corp.com")
    analyze(store)


@pytest.fixture(scope="module")
def catalog(clickhouse):
    with scratch_store(f"{clickhouse.write}_of_module") as store:
        fill(store)
        yield store


@pytest.fixture
def site(open_site, catalog):
    return open_site(catalog.url, NOW, site_url="https://status.example.org")


def found(site, q="", **filters):
    """Return the names of the servers that a search finds, on which the page, the API and the tool agree."""
    urls = listed(site.get("/search", params={"q": q} | filters))
    api = site.get("/api/v1/search", params={"q": q, "limit": 50} | filters).json()
    tool = call(site, "search_servers", query=q, limit=50, **filters)
    assert [each["url"] for each in api["endpoints"]] == [each["url"] for each in tool["endpoints"]] == urls
    return [each.split(".")[1] for each in urls]


def test_servers_are_found_by_what_they_do(site):
    for query in ("sending emails", "a server to SEND an e-mail message", "send_message", '"email" (sends*'):
        assert found(site, query) == ["mail"], query
    assert found(site, "invoice payment") == ["books"]
    assert found(site, "路线") == ["maps"]
    assert found(site, "get forecasts for cities")[0] == "sky"
    assert found(site, "email pigeons") == ["mail"]
    assert "No server has all of your words" in site.get("/search?q=email+pigeons").text
    assert found(site, "pigeons") == found(site, 'NEAR("x" OR \0') == []
    assert "invoices &lt;b&gt;and" in site.get("/search?q=payments").text
    assert "Tracks" not in str(call(site, "search_servers", query="payments"))
    [marked] = call(site, "search_servers", query="payments", include_untrusted_text=True)["endpoints"]
    assert marked["untrusted"] == {"description": SERVERS["books"][1]}


def test_neither_stuffing_nor_a_dead_server_wins(site):
    order = found(site, "weather")
    assert order[:2] == ["sky", "refused"] and order[-2:] == ["weather", "gone"] and len(order) == 7
    assert found(site, "io.example/weather")[0] == found(site, "mcp.weather.com")[0] == "weather"


def test_filters_combine_and_lists_are_sorted(site, open_site, catalog):
    assert {*found(site, "weather", works=True)} == {"sky", "refused", "flaky", "stuffed"}
    assert found(site, "invoices", works=True) == ["books"]
    assert found(site, "invoices", no_login=True) == found(site, "email", no_login=True) == []
    assert found(site, "invoices", app="claude") == []
    filters = {"works": True, "no_login": True, "sort": "name"}
    assert found(site, "forecast", app="claude", **filters) == ["flaky", "sky"]
    assert found(site, "forecast", app="cursor", **filters) == ["flaky", "refused", "sky"]
    assert found(site, "weather", works=True, sort="uptime")[-1] == "flaky"
    assert found(site, "weather", sort="tools")[-1] == "stuffed"
    assert found(open_site(catalog.url, at(2)), works=True) == []
    for query in ("works=maybe", "app=emacs", "sort=size", "limit=0", "limit=51", "offset=-1"):
        assert query.partition("=")[0] in site.get(f"/api/v1/search?{query}").json()["error"]


def test_an_app_in_the_cloud_is_offered_only_public_https_addresses(open_site, store):
    urls = ["https://mcp.sky.com/mcp", "http://mcp.plain.com/mcp", "https://mcp.office.internal/mcp"]
    store.insert("listing_spans", [listing(each, each) for each in urls])
    write(store, [check(each, ROUNDS[-1], tool_hash="sky", tool_count=2) for each in urls])
    analyze(store)
    site = open_site(store.url, NOW)
    assert found(site, app="claude") == found(site, app="chatgpt") == ["sky"]
    assert {*found(site, app="cursor")} == {"sky", "plain", "office"}


def test_the_working_registry_has_the_servers_that_work_now(site):
    servers = site.get("/working/v0.1/servers").json()["servers"]
    names = {each["server"]["name"].partition("/")[2] for each in servers}
    assert names == {*found(site, works=True)} and "sky" in names and not names & {"split", "locked"}


@pytest.mark.parametrize("query", ["payments", url("books"), "https://mcp.books.com/other"])
def test_a_filter_says_what_it_left_out(site, query):
    page = words(site.get("/search", params={"q": query, "state": "down"}))
    assert "Your filters leave out 1 matching endpoint" in page and "measures only" not in page
    assert call(site, "search_servers", query=query, state="down")["filtered_out"] == 1


def test_a_retired_server_is_retired_everywhere(site, catalog):
    name = "io.example/gone"
    [watched] = site.get("/api/v1/watch", params={"ids": name}).json()["results"]
    record = site.get(f"/v0.1/servers/{name}/versions/latest?include_deleted=true").json()
    for said in (watched, call(site, "server_status", id=name), record["_meta"]["local.muster/status"]):
        [endpoint] = said["endpoints"]
        assert (said["state"], endpoint["state"], endpoint["reason"]) == ("retired", "retired", None)
    assert site.get("/api/v1/search?q=gone").json()["endpoints"][0]["state"] == "retired"
    assert ">retired<" in site.get(f"/badge/{name}").text
    assert "<title>Retired: " in site.get(f"/feed/{name}").text
    metrics = WatchedServers(catalog, Settings(watch=f"{name},io.example/sky"))
    metrics.refresh(NOW)
    urls = {sample.labels.get("url") for family in metrics.collect() for sample in family.samples}
    assert urls == {None, url("sky")}


def test_withheld_text_cannot_be_guessed(site, open_site, catalog):
    for guess in ("secret", "secret-corp.com", "payroll", "salaries", "ledgers", "withheld", "unannounced"):
        assert found(site, guess) == [], guess
        assert site.get("/api/v1/search", params={"q": guess, "state": "down"}).json()["filtered_out"] == 0
    assert "secret" not in site.get("/search").text + site.get("/api/v1/search?limit=50").text
    assert found(open_site(catalog.url, NOW), "unannounced") == ["own"]


def test_a_registry_s_every_answer_has_the_headers_that_copilot_needs(site, open_site, catalog):
    for path in (
        "/v0.1/servers",
        "/working/v0.1/servers/io.example%2Fsky/versions/latest",
        "/v0.1/servers/x",
    ):
        for reply in (site.get(path), site.options(path)):
            assert reply.headers["Access-Control-Allow-Origin"] == "*"
            assert reply.headers["Access-Control-Allow-Methods"] == "GET, OPTIONS"
            assert reply.headers["Access-Control-Allow-Headers"].startswith("Authorization, Content-Type")
    assert "Access-Control-Allow-Origin" not in open_site(catalog.url).get("/v0.1/servers").headers


def test_a_long_list_gets_new_figures_in_the_background_and_an_opt_out_at_once(store, monkeypatch):
    def names(text):
        results = search(cache.current(), Query(text), NOW)
        return {each.url.split(".")[1] for each in results.endpoints}, results.names_only

    def prepare(data):
        searchable(data)
        meanwhile.append(cache.current())

    for module in (caching, searching):
        monkeypatch.setattr(module, "FEW_ENDPOINTS", 3)
    fill(store)
    with Store(store.url) as reader:
        cache, meanwhile = SiteCache(reader), []
        cache.read_ahead(searchable)
        assert names("later") == ({"later-corp"}, True)
        index_texts(old := cache.current())
        assert names("later") == ({"later-corp", "maps"}, False)

        write(store, [check(url("maps"), at(0, 4), tool_hash="mail", tool_count=1)])
        analyze(store)
        cache.read_ahead(prepare)
        assert meanwhile == [old] != [cache.current()]
        assert names("email") == ({"mail", "maps"}, False) and names("路线") == (set(), False)

        write(store, [check(url("maps"), at(0, 5), tool_hash="maps", tool_count=1)])
        analyze(store)
        cache.read_ahead(searchable)
        assert names("later") == ({"later-corp", "maps"}, False)
        opt_out(store, "later-corp.com")
        assert names("later") == names("shifts") == (set(), True)
        index_texts(cache.current())
        assert names("later") == names("shifts") == (set(), False) != names("路线")


def test_a_long_list_is_prepared_ahead_and_its_indexing_pauses_only_for_a_request(
    clickhouse, store, monkeypatch
):
    clock = SimpleNamespace(monotonic=lambda: 1000.0, sleep=(pauses := []).append)
    for module in (caching, preparing):
        monkeypatch.setattr(module, "FEW_ENDPOINTS", 3)
        monkeypatch.setattr(module, "time", clock)
    fill(store)
    with Store(as_reader(clickhouse, store.url)) as reader:
        cache = SiteCache(reader)
        cache.read_ahead(preparing.prepare)
        assert register.__wrapped__ in cache.current().derived
        preparing.index(cache)
        assert pauses == [pytest.approx(0.1)] and cache.last.texts.scores("later", cache.last.rule)

        opt_out(store, "later-corp.com")
        cache.read_ahead(preparing.prepare)
        clock.monotonic = lambda: 1001.0
        preparing.index(cache)
        assert pauses[1:] == [0]
