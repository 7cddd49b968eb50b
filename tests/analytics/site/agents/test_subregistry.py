import json
import re
from urllib.parse import quote

import pytest

from analytics.build.analyze import analyze
from analytics.site.agents.records import OUR_META
from analytics.site.agents.register import _name_of
from dispatcher.catalog.sources import sync
from dispatcher.catalog.sources.registry import OFFICIAL, registry_source, walk
from dispatcher.catalog.sources.replies import read_reply
from dispatcher.catalog.sources.source import Source
from muster_core.catalog.remotes import OFFICIAL_META
from muster_core.runtime.settings import Settings
from tests.analytics.export.exported import opt_out
from tests.analytics.history import at, check, table, url, write
from tests.analytics.site.published import DEAD, GATED, ODD, OTHERS, SOURCE, STEADY
from tests.dispatcher.catalog.loopback_registry import row

ALL, WORKING = "/v0.1/servers", "/working/v0.1/servers"
KEY = "Zq8xT3vB9kLm2Wp7Rd4Y"


def listed(site, base=ALL, **query):
    found, cursor = [], ""
    while cursor is not None:
        page = site.get(base, params=query | {"cursor": cursor}).raise_for_status().json()
        assert page["metadata"]["count"] == len(page["servers"])
        found += page["servers"]
        cursor = page["metadata"].get("nextCursor")
    names = [record["server"]["name"] for record in found]
    assert names == sorted(set(names))
    return dict(zip(names, found, strict=True))


def urls_of(record):
    return [remote["url"] for remote in record["server"]["remotes"]]


def statuses(records):
    return {name: record["_meta"][OFFICIAL_META]["status"] for name, record in records.items()}


def entry(name, *remotes, status="active", **server):
    made = row(f"com.example/{name}", *remotes, status=status)
    made["server"] |= {"description": f"About {name}."} | server
    made["_meta"][OFFICIAL_META] |= dict.fromkeys(("publishedAt", "updatedAt"), "2026-01-05T10:00:00Z")
    return made


def add(store, entries, now, name=OFFICIAL):
    source = Source(name, "registry")
    read_reply(source, json.dumps({"servers": entries}))
    sync.add(store, sync.compare(store, source), now)


def test_listings_from_a_file_become_records_that_the_schema_allows(site):
    records = listed(site, limit=7)
    assert len(records) == 8 + len(OTHERS) and records == listed(site, limit=1000, version="latest")
    for name, record in records.items():
        assert re.fullmatch(r"[a-zA-Z0-9.-]+/[a-zA-Z0-9._-]+", name) and len(name) <= 200
        assert all(0 < len(record["server"].get(key, "x")) <= 100 for key in ("description", "title"))
    assert "private-" not in str(records) and SOURCE not in str(records)
    assert records["com.example/steady"]["server"]["remotes"] == [{"type": "streamable-http", "url": STEADY}]
    pair = records["local.muster/pair"]
    ours = pair["_meta"][OUR_META]
    assert (pair["server"]["title"], urls_of(pair)) == ("pair", [STEADY, DEAD])
    assert (ours["state"], ours["uptime"], ours["protocol_version"]) == ("up", 1, "2026-07-28")
    assert [each["state"] for each in ours["endpoints"]] == ["up", "down"]
    assert site.get(ours["page"]).status_code == 200
    (odd,) = (record for record in records.values() if urls_of(record) == [ODD])
    assert odd["_meta"][OUR_META]["protocol_version"] is None
    assert [*listed(site, search="PAI")] == ["local.muster/pair"] and not listed(site, version="9")


def test_a_visitor_cannot_take_the_name_that_is_made_for_a_server_without_one():
    made = _name_of(STEADY, {})
    chosen = made.removeprefix("local.muster/")
    assert _name_of(chosen, {chosen: "submissions"}) != made


def test_the_second_base_has_only_what_works_even_when_the_fleet_has_stopped(site, open_site):
    working = listed(site, WORKING, limit=5)
    assert listed(site).keys() - working.keys() == {"local.muster/dead", "local.muster/silent"}
    assert (urls_of(working["local.muster/pair"]), urls_of(working["local.muster/gated"])) == (
        [STEADY],
        [GATED],
    )
    later = listed(open_site(now=at(9)), WORKING)
    assert later.keys() == working.keys() and all(each["_meta"][OUR_META]["stale"] for each in later.values())


def test_the_version_routes_and_wrong_requests(site):
    record = listed(site, search="steady")["com.example/steady"]
    versions = f"{ALL}/{quote('com.example/steady', safe='')}/versions"
    assert site.get(versions).json()["servers"] == [record]
    assert site.get(f"{versions}/latest").json() == site.get(f"{versions}/0.0.0").json() == record
    for path, status in {
        f"{versions}/2": 404,
        f"{ALL}/nobody/versions": 404,
        f"{ALL}/local.muster%2Fprivate-listing/versions?include_deleted=true": 404,
        f"{WORKING}/local.muster%2Fdead/versions/latest": 404,
        f"{ALL}?limit=0": 400,
        f"{ALL}?limit=many": 400,
        f"{ALL}?updated_since=2026-03-01": 400,
        f"{ALL}?updated_since=2026-13-01T00:00:00Z": 400,
        f"{ALL}?updated_since=2026-03-01T00:00:00Z&include_deleted=false": 400,
    }.items():
        reply = site.get(path)
        assert (reply.status_code, [*reply.json()]) == (status, ["error"]), path
    assert site.get(f"{ALL}?updated_since=2026-03-01T00:00:00.123456789+02:00").status_code == 200


@pytest.mark.parametrize("base", ["", "working"])
def test_a_second_muster_syncs_from_it(site, store, base):
    source = registry_source(f"{site.base_url}{base}")
    walk(source, Settings())
    assert not source.failure
    sync.add(store, sync.compare(store, source), at())
    records = listed(site, WORKING if base else ALL)
    pairs = {(name, endpoint) for name, record in records.items() for endpoint in urls_of(record)}
    assert set(table(store, "SELECT listing, url FROM listings")) == {
        pair
        for pair in pairs
        if pair[1] != ODD  # Its `<b>` reads as a placeholder.
    }
    assert (("local.muster/dead", DEAD) in pairs) == (not base)


def test_a_registry_s_records_are_passed_on_and_a_copy_can_follow_them(store, open_site):
    header = {"name": "Authorization", "value": "Bearer {token}", "isSecret": True}
    template = {"type": "sse", "url": "https://{host}.p1.com/mcp", "variables": {"host": {"default": "h0"}}}
    whole = entry("whole", template | {"headers": [header]}, "https://{tenant}.p1.com/", version="1.0+b/2")
    shared = entry("shared", url(2), url(3), websiteUrl="https://p3.com/", status="deprecated")
    entries = [whole, shared, *(entry(f"s{number}", url(number)) for number in (4, 5, 6, 7))]
    add(store, entries, at())
    own = [entry("own", url(8), repository={"url": "https://code.test/own"}), entry("whole", url(9))]
    add(store, [*own, entry("keyed", f"{url(10)}?key={KEY}")], at(), "https://registry.test/v0.1/servers")

    add(store, [entry("claimed", url(11), repository={})], at(), "submissions")

    def measure(start, down):
        write(store, [check(url(n), start, "down" if n in down else "up") for n in range(1, 10)])
        analyze(store)

    measure(at(0), down=[5])
    measure(at(1), down=[5])
    site = open_site(store.url, at(1, 1))
    records = listed(site)
    for given in (whole, shared, own[0]):
        record = records[given["server"]["name"]]
        assert record["server"] == given["server"]
        assert record["_meta"][OFFICIAL_META] == given["_meta"][OFFICIAL_META]
    assert site.get(f"{ALL}/com.example%2Fwhole/versions/1.0%2Bb%2F2").json() == records["com.example/whole"]
    assert urls_of(listed(site, WORKING)["com.example/whole"]) == [template["url"]]
    (claimed,) = (record["server"] for record in records.values() if urls_of(record) == [url(11)])
    assert claimed["name"].startswith("local.muster/com.example-claimed-") and "repository" not in claimed
    assert [url(9)] in map(urls_of, records.values()) and "key" not in str(records)
    public = listed(open_site(store.url, at(1, 1), site_url="https://status.example.com"))
    assert public["com.example/whole"]["server"] == whole["server"]
    assert urls_of(public["com.example/own"]) == [url(8)]
    assert "code.test" not in str(public) and "About own" not in str(public)

    for name, column in [
        ("listing_spans", "inserted_at"),
        ("day_builds", "built_at"),
    ]:
        store.execute(
            f"ALTER TABLE {name} UPDATE {column} = '2026-03-02' WHERE 1 SETTINGS mutations_sync = 2"
        )
    store.execute(
        """
        CREATE TABLE kept ENGINE = Memory AS SELECT * EXCEPT inserted_at FROM raw_registry_entries;
        TRUNCATE TABLE raw_registry_entries;
        INSERT INTO raw_registry_entries SELECT *, '2026-03-02' FROM kept;
        DROP TABLE kept
        """
    )
    since = {"updated_since": "2026-03-03T00:00:00Z"}
    assert listed(site, **since) == {}

    entries[4]["server"]["description"] = "Reworded."
    add(store, entries[:5], at(2))
    store.insert("raw_opt_outs", [{"target": "p3.com", "origin": "operator", "changed_at": at(2)}])
    measure(at(2), down=[4])
    changes = {"shared": "deprecated", "s4": "active", "s5": "active", "s6": "active", "s7": "deleted"}
    changes = {f"com.example/{name}": status for name, status in changes.items()}
    changed = listed(site, **since)
    assert statuses(changed) == changes
    assert statuses(listed(site, WORKING, **since)) == changes | {"com.example/s4": "deleted"}
    assert changed["com.example/s6"]["server"]["description"] == "Reworded."
    assert urls_of(changed["com.example/shared"]) == [url(2)] and "p3.com" not in str(changed)
    assert listed(site, include_deleted="true").keys() - listed(site).keys() == {"com.example/s7"}


def test_no_mask_is_served_as_a_value_and_what_works_has_no_packages(store, open_site):
    package = {"registryType": "npm", "identifier": "@a/masked", "transport": {"type": "stdio"}}
    given = {
        "environmentVariables": [
            {"name": "SESSION_DIR", "default": "./sessions"},
            {"name": "API_KEY", "default": "hunter22", "isSecret": True},
            {"name": "DATABASE_URL", "value": "postgres://me:hunter22@db.test/x"},
            {"name": "AUTH_DIR", "default": "masked"},  # as 0.2.2 stored it
        ],
        "packageArguments": [{"type": "positional", "value": f"--id={KEY}"}],
    }
    remote = {"type": "sse", "url": url(1), "headers": [{"name": "X-Key", "value": "hunter22"}]}
    icons = [{"src": "https://icons.test/a.png?token=hunter22"}]
    about = "A masked language model."
    add(store, [entry("a", remote, packages=[package | given], icons=icons, description=about)], at())
    write(store, [check(url(1), at(0, 30), "up")])
    analyze(store, at(1))
    site = open_site(store.url, now=at(0, 60))

    server = listed(site)["com.example/a"]["server"]
    served = {
        "environmentVariables": [
            {"name": "SESSION_DIR", "default": "./sessions"},
            {"name": "API_KEY", "isSecret": True},
            {"name": "DATABASE_URL"},
            {"name": "AUTH_DIR"},
        ],
        "packageArguments": [{"type": "positional", "valueHint": "value"}],
    }
    assert server.pop("packages") == [package | served]
    assert server["remotes"] == [remote | {"headers": [{"name": "X-Key"}]}]
    assert server["description"] == about and "icons" not in server
    assert listed(site, WORKING)["com.example/a"]["server"] == server


def test_a_remote_whose_header_names_a_hidden_host_is_served_without_its_headers(store, open_site):
    def remote(number, about):
        return {"type": "sse", "url": url(number), "headers": [{"name": "X-Upstream", "description": about}]}

    naming, plain = remote(1, "Such as https%3A%2F%2Fp3%2Ecom"), remote(2, "Such as p9.com")
    add(store, [entry("a", naming, plain), entry("b", {"type": "sse", "url": url(3)})], at())
    opt_out(store, "p3.com")
    [record] = listed(open_site(store.url)).values()
    kept, bare = record["server"]["remotes"]
    assert kept == plain and bare.keys() == {"type", "url"} and bare["url"] == url(1)
