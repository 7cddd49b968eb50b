"""Search, and the lists behind the counts."""

import re
from datetime import date
from html import unescape
from urllib.parse import unquote, urlsplit

import pytest

from analytics.site.cache import SiteCache
from analytics.site.methodology import contact_of
from analytics.site.overview import chart
from analytics.site.search import Query, search
from muster_core.records.check import NEWEST_PROTOCOL_VERSION
from muster_core.records.reasons import REASONS
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.analytics.history import listing, url
from tests.analytics.site import eventful as day
from tests.analytics.site.crawling import crawl, kind_of, links_of


def listed(reply):
    assert reply.status_code == 200
    paths = (urlsplit(link).path for link in links_of(reply.text))
    return [unquote(path.removeprefix("/status/")) for path in paths if path.startswith("/status/")]


def words(reply):
    return " ".join(unescape(re.sub(r"<[^>]*>", "", reply.text)).split())


@pytest.fixture(scope="module")
def results(eventful_day):
    with Store(eventful_day[0]) as store:
        data = SiteCache(store).current()
        yield lambda text: search(data, Query(text), day.NOW)


@pytest.mark.parametrize(
    ("pasted", "meant"),
    [
        ("https://shop7.test/mcp/", day.SHOP),
        ("HTTP://SHOP7.test/mcp", day.SHOP),
        ("wss://me:secret@shop7.test:443/mcp?key=1#top", day.SHOP),
        ("“https://shop7.test/mcp”.", day.SHOP),
        ('"url": "https://shop7.test/mcp",', day.SHOP),
        ("[Shop](https://shop7.test/mcp)", day.SHOP),
        ("https://Bücher.example/café", day.BOOKS),
        ("http://xn--bcher-kva.example/caf%c3%a9", day.BOOKS),
        (day.LONG.partition("?")[0], day.LONG),
    ],
)
def test_a_pasted_url_means_its_endpoint(results, pasted, meant):
    assert results(pasted).matches.only.url == meant


@pytest.mark.parametrize(
    "text",
    ["https://shop7.test/mcp//", "shop7.test./mcp", "shop7.test", "xn--bcher-kva.example", "test/m", "."],
)
def test_a_search_finds_the_same_in_capitals(results, text):
    found = [*results(text).endpoints]
    assert found and found == [*results(text.upper()).endpoints]


def test_exact_matches_come_first(results):
    def found(text):
        return [each.url for each in results(text).endpoints]

    assert [day.NAMES[each] for each in found("'Notes'")] == ["notes", "com.example/notes", "a-notes"]
    assert found("p7.test")[-1] == day.SHOP and len(found("p7.test")) == 6
    assert found("my shop") == found("shop7.test/mcp/?a=b") == [day.SHOP]
    assert found("bücher") == found("xn--bcher") == [day.BOOKS]
    assert results("https://shop7.test/sse").matches.host == "shop7.test"
    assert found(day.FLAPPING[-1]) == found("https://[::1") == found("\0") == []


def test_filters_take_any_spelling_and_refuse_the_unknown(eventful_site):
    get = eventful_site.get
    down = {day.LONG_DEAD, day.LONG}
    for path in ("/search?state=Down", "/search/?state=down+", "/search?state=outage"):
        assert set(listed(get(path))) == down
    assert listed(get("/search?band=99.9+")) == listed(get("/search?band=99.9%2B")) != []
    assert listed(get("/search?state=retired")) == [day.RETIRED]
    assert listed(get("/search?state=new")) == listed(get("/search?band=none")) == [day.NEW]
    assert listed(get("/search?q=dead&band=under-95&page=99")) == [day.LONG_DEAD]
    for query in ("state=dwon", "band=99", "dimension=url&value=x", "dimension=era"):
        assert get(f"/search?{query}").status_code == 400


def test_a_list_that_is_shorter_than_its_count_says_why(eventful_site):
    for state, why in {
        "down": "count 3. Not listed here: 1 retired.",
        "up": "count 117. Not listed here: 1 that opted out or are private.",
        "unmeasured": "count 1. Not listed here: 1 not yet checked.",
    }.items():
        assert why in words(eventful_site.get(f"/search?state={state}"))
    front = eventful_site.get("/")
    assert "leave out 1 endpoint that neither passed nor failed" in words(
        front
    ) and day.RETIRED not in listed(front)


def test_each_dimension_s_servers_add_up_to_the_census(site):
    rows = {row["dimension"]: row for row in site.get("/api/v1/census").json()["census"]}
    page = site.get("/census").text
    assert "private-" not in page
    for dimension, row in rows.items():
        if row["value"] != "withheld":
            reply = site.get("/search", params={"dimension": dimension, "value": row["value"]})
            hidden = re.search(r"(\d+) that opted out", reply.text)
            assert listed(reply) and (int(hidden[1]) if hidden else 0) in (0, 3), row
            assert len(listed(reply)) + (int(hidden[1]) if hidden else 0) == row["endpoints"], row
    guess = site.get("/search?dimension=protocol_version&value=private-1")
    assert "Nothing matches" in guess.text and "opted out" not in guess.text


def test_an_incident_has_exactly_those_that_failed_in_it(eventful_site, site):
    own = eventful_site.get("/incidents/2026-03-01T00:13:00Z?provider=p7.test")
    assert listed(own) == day.FLAPPING[:3]
    assert "4 endpoints affected" in words(own) and "1 that opted out" in words(own)
    wide = eventful_site.get("/incidents/2026-03-01T00:15:00Z?platform=vercel")
    assert listed(wide) == day.ON_VERCEL and "up to 5 endpoints failing at once" in words(wide)
    assert site.get("/incidents/2026-03-04T00:02:00Z?provider=private-corp.com").status_code == 404
    for start in ("2026-03-01T00:14:00Z", "yesterday", "0001-01-01T00:00:00+01:00", "9999-01-01T00:00:00Z"):
        assert eventful_site.get(f"/incidents/{start}?provider=p7.test").status_code == 404


def test_a_discount_has_exactly_those_that_its_region_checked(eventful_site, site):
    path = "/discounts/2026-03-01T00:17:00Z?region="
    first, second = (eventful_site.get(f"{path}b&page={number}") for number in (1, 2))
    assert listed(first) + listed(second) == sorted(day.IN_B)
    lost = f"Down, not counted{REASONS['name_not_found'].meaning} name_not_found Not measured"
    assert words(second).count(lost) == 5
    assert listed(eventful_site.get(f"{path}a")) == []
    assert eventful_site.get(f"{path}c").status_code == 404
    restored = words(site.get("/discounts/2026-03-01T00:00:00Z"))
    assert "restored by the operator" in restored and "private-" not in restored


def test_the_newest_version_is_drawn_however_rare_and_changes_are_like_for_like():
    versions = [f"2025-0{month}-01" for month in range(1, 9)] + ["own words", "2031-01-01"]
    history = [{"dimension": "protocol_version", "day": date.min, "value": v, "share": 0.1} for v in versions]
    moved = {
        "dimension": "protocol_version",
        "value": versions[0],
        "change": 0.5,
        "same_endpoints": 8,
        "same_endpoints_change": 0.1,
    }
    drawn = chart("protocol_version", history, dict.fromkeys(versions, moved), [{"shares": [moved]}])
    assert [line.value for line in drawn.lines] == ["2031-01-01", NEWEST_PROTOCOL_VERSION, *versions[3::-1]]
    assert (drawn.lines[-1].changes, drawn.left_out) == ([0.1], 5)


def test_a_short_list_is_the_home_page_under_the_operator_s_title(open_site, store):
    store.insert("listing_spans", [listing(f"server {number}", url(number)) for number in range(3)])
    front = open_site(store.url, site_title="Acme <status>").get("/")
    assert listed(front) == [url(number) for number in range(3)]
    assert front.text.count("Not yet checked") == 3 and "· Acme &lt;status&gt;</title>" in front.text


@pytest.mark.parametrize(
    ("settings", "href"),
    [
        ({"contact": "https://status.example.com/methodology#opt-out"}, None),
        ({"contact": "https://status.example.com/"}, None),
        ({"contact": "https://example.com/contact"}, "https://example.com/contact"),
        ({"contact": "https://example.com", "site_contact": "ops@example.com"}, "mailto:ops@example.com"),
        ({"site_contact": "javascript:alert(1)"}, None),
    ],
)
def test_the_contact_is_never_the_site_itself(settings, href):
    contact = contact_of(Settings(**settings), "https://status.example.com")
    assert (contact and contact.href) == href


def test_a_link_to_a_replaced_revision_leads_to_the_new_one(eventful_site):
    folder = "/data/days/2026-03-01"
    for path, target in {
        f"{folder}/r1/bands.csv": f"{folder}/r2/bands.csv",
        f"{folder}/r1": f"{folder}/r2/",
        f"{folder}/r1/dropped.csv": f"{folder}/r2/",
        "/data/latest/bands.csv": f"{folder}/r2/bands.csv",
        f"{folder}/r2/nothing.csv": None,
        f"{folder}/r3/bands.csv": None,
        "/data/latest/%2e%2e/%2e%2e/%2e%2e/.lock": None,
    }.items():
        reply = eventful_site.get(path)
        assert (reply.status_code, reply.headers.get("location")) == (302 if target else 404, target), path


def test_a_crawl_finds_no_dead_link(eventful_site):
    visited, dead = crawl(eventful_site, most_of_a_kind=3)
    assert dead == set()
    reached = {kind_of(address)[0] for address in visited}
    assert reached >= {"status/", "incidents/", "discounts/", "census", "data/", "feed/", "badge/", "api/"}


def test_an_address_that_lost_its_colon_is_found(results):
    assert [each.url for each in results("https//shop7.test/mcp").endpoints][:1] == [
        results("https://shop7.test/mcp").matches.only.url
    ]
