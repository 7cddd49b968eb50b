import re

from analytics.build.analyze import analyze
from analytics.site.agents.records import OUR_META
from muster_core.catalog.remotes import OFFICIAL_META
from tests.analytics.history import at, backdate, listing, url, write
from tests.analytics.logins import ALL, TYPESCRIPT, checks_of
from tests.analytics.site.agents.test_mcp import call
from tests.analytics.site.agents.test_subregistry import WORKING, listed, urls_of


def words(html):
    return " ".join(re.sub("<[^>]+>", " ", html).split())


def test_a_broken_login_is_said_beside_the_state_and_keeps_a_server_out_of_working(store, open_site):
    histories = {"a/dead": "s??B", "a/partly": "s?T?", "a/mended": "B??s", "a/sound": "s??s"}
    urls = {name: url(number) for number, name in enumerate(histories)}
    both = [listing("a/both", urls[name]) for name in ("a/dead", "a/sound")]
    store.insert("listing_spans", [*(listing(*pair) for pair in urls.items()), *both])
    starts = [at(0), at(1), at(2), at(2, 1)]
    write(store, [one for name in urls for one in checks_of(urls[name], histories[name], starts)])
    analyze(store)
    backdate(store)
    for table, column, then in [
        ("listing_spans", "inserted_at", "added_at"),
        ("day_builds", "built_at", "toDateTime(day, 'UTC') + 120"),
    ]:
        store.execute(f"ALTER TABLE {table} UPDATE {column} = {then} WHERE 1 SETTINGS mutations_sync = 2")
    site = open_site(store.url, at(2, 3))

    working = listed(site, WORKING)
    assert [*working] == ["a/both", "a/mended", "a/sound"]
    assert urls_of(working["a/both"]) == [urls["a/sound"]]
    changed = listed(site, WORKING, updated_since="2026-03-02T12:00:00Z")
    assert {name: record["_meta"][OFFICIAL_META]["status"] for name, record in changed.items()} == {
        "a/both": "active",
        "a/dead": "deleted",
        "a/mended": "active",
        "a/partly": "deleted",
    }
    assert listed(site)["a/dead"]["_meta"][OUR_META]["login_failing_clients"] == ALL

    results = site.get("/api/v1/watch?ids=a/dead,a/partly,a/both").json()["results"]
    assert [(one["state"], one["uptime"], one["login_failing_clients"]) for one in results] == [
        ("gated", 1, ALL),
        ("gated", 1, TYPESCRIPT),
        ("gated", 1, []),
    ]
    assert site.get("/api/v1/bands").json()["bands"][0]["login_broken"] == 2
    assert call(site, "server_status", id="a/dead")["login_warning"].startswith("Nobody can log in")
    [found] = call(site, "search_servers", query="partly")["endpoints"]
    assert "(typescript-1, typescript-2)" in found["login_warning"]

    page = words(site.get("/status/a/dead").text)
    assert f"Needs a login Nobody can log in with {', '.join(ALL)} Nobody can log in, because" in page
    for path in ("/search?dimension=findings&value=login_broken", "/status/a/partly", "/"):
        assert "Needs a login Login broken with typescript-1, typescript-2" in words(site.get(path).text)
    assert "a broken login at 2 of the 4 endpoints behind a login" in words(site.get("/overview").text)
    assert "nobody can log in" in site.get("/badge/a/dead").text
    assert "needs a login" in site.get("/badge/a/mended").text
