import re
from datetime import timedelta

import pytest
from msgspec.structs import replace

from analytics.build.analyze import analyze
from tests.analytics.history import at, check, listing, url, write
from tests.analytics.site.published import DEAD, MOVED_TO, NOW, ODD, OTHERS, STEADY


def watch(site, *ids):
    reply = site.get("/api/v1/watch", params={"ids": ids})
    assert reply.status_code == 200, reply.text
    return reply.json()


def test_each_id_gets_its_state_in_the_order_asked(site):
    answer = watch(site, "com.example/steady,gated, dead,silent,nobody", "HTTPS://H0.P3.COM:443/mcp", ODD)
    assert [(each["known"], each["state"], each["available"]) for each in answer["results"]] == [
        (True, "up", True),
        (True, "gated", True),
        (True, "down", False),
        (True, "unmeasured", None),
        (False, "unknown", None),
        (True, "up", True),
        (True, "up", True),
    ]
    assert (answer["as_of"], answer["stale"], answer["simulated"]) == ("2026-03-04T00:03:00Z", False, False)
    (dead,) = answer["results"][2]["endpoints"]
    assert (dead["reason"], dead["outage_since"], dead["uptime"]) == ("redirect", "2026-03-01T00:00:00Z", 0)
    assert answer["results"][5]["endpoints"][0]["uptime"] == 9 / 11


def test_a_listing_is_as_good_as_its_best_present_endpoint(site):
    pair, moved = watch(site, "pair,moved")["results"]
    assert (pair["available"], [each["url"] for each in pair["endpoints"]]) == (True, [STEADY, DEAD])
    assert [each["url"] for each in moved["endpoints"]] == [MOVED_TO]


def test_stale_data_is_said_and_condemns_no_server(open_site):
    site = open_site(now=NOW + timedelta(hours=1))
    answer = watch(site, "dead")
    (dead,) = answer["results"]
    assert (answer["stale"], dead["stale"], dead["state"], dead["available"]) == (True, True, "down", None)
    assert "stale · 0.00%" in site.get("/badge/dead").text
    assert "These figures are stale" in site.get("/").text


@pytest.mark.parametrize(("count", "status"), [(0, 400), (100, 200), (101, 400)])
def test_it_takes_up_to_100_ids(site, count, status):
    reply = site.get("/api/v1/watch", params={"ids": ",".join((OTHERS * 6)[:count])})
    assert reply.status_code == status
    assert len(reply.json()["results"]) == 100 if status == 200 else "1 to 100" in reply.json()["error"]


def test_bands_and_census_are_those_of_the_tables(site, published):
    stored = published.rows("SELECT * EXCEPT day FROM uptime_bands WHERE day = '2026-03-04'")
    bands = site.get("/api/v1/bands").json()["bands"]
    assert [band["band"] for band in bands] == ["99.9+", "95-99.9", "under-95"]
    assert all(row in bands for row in stored)

    def eras(**asked):
        census = site.get("/api/v1/census", params={"dimension": "era", **asked}).json()["census"]
        return {row["value"]: row["endpoints"] for row in census}

    assert eras() == {"handshake": 26, "modern": 1}  # three of them have just gone down
    assert eras(day="2026-03-01") == {"handshake": 27}


@pytest.mark.parametrize(
    ("query", "status"),
    [("day=soon", 400), ("day=0001-01-01", 404), ("day=2026-02-01", 404), ("dimension=x", 404)],
)
def test_a_bad_parameter_is_explained(site, query, status):
    reply = site.get(f"/api/v1/census?{query}")
    assert (reply.status_code, list(reply.json())) == (status, ["error"])


def test_the_openapi_description_matches_the_answers(site):
    described = site.get("/api/v1/openapi.json").json()
    types = {
        "string": str,
        "integer": int,
        "number": float,
        "boolean": bool,
        "array": list,
        "null": type(None),
    }

    def conform(value, schema):
        if "$ref" in schema:
            schema = described["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
            assert value.keys() == schema["properties"].keys()
            for name, field in schema["properties"].items():
                conform(value[name], field)
            return
        allowed = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        assert type(value) in [types[name] for name in allowed] and value in schema.get("enum", [value])
        for item in value if "items" in schema else []:
            conform(item, schema["items"])

    figures = {
        path: item for path, item in described["paths"].items() if not re.search("checks|submissions", path)
    }
    assert len(figures) == 4
    for path, item in figures.items():
        answer = site.get(path, params={"ids": "pair,silent,nobody"}).json()
        conform(answer, item["get"]["responses"]["200"]["content"]["application/json"]["schema"])


def test_a_name_that_another_source_borrows_does_not_speak_for_a_dead_listing(store, open_site):
    borrowed = replace(listing("dead", url(1), at(0, 1)), source="another list")
    store.insert("listing_spans", [listing("dead", url(0)), borrowed])
    write(store, [check(url(0), at(0, 2), "down"), check(url(1), at(0, 2))])
    analyze(store)
    (result,) = open_site(store.url, at(0, 3)).get("/api/v1/watch?ids=dead").json()["results"]
    assert (result["available"], len(result["endpoints"])) == (False, 1)


def test_the_pages_name_the_span_that_was_measured(site, published):
    [(days, rounds)] = published.stream("SELECT uniqExact(day), uniqExact(round) FROM rounds")
    overview = site.get("/").text
    assert f"Uptime over {rounds} rounds on {days} days" in overview
    assert "over 30 days" not in overview + site.get("/status/gated").text
