from xml.etree import ElementTree

import feedparser
import pytest

from analytics.build.analyze import analyze
from analytics.site.visit import path_to
from analytics.site.wording import uptime
from tests.analytics.history import ERROR, UP, at, half_hours, listing, tried, write
from tests.analytics.site.published import DEAD, ODD, ODD_NAME, RECOVERED


def read(site, path):
    reply = site.get(path)
    feed = feedparser.parse(reply.content, response_headers=dict(reply.headers))
    assert (feed.bozo, feed.version) == (False, "atom10")
    return feed


def test_a_feed_reader_sees_an_outage_and_its_recovery(site):
    recovery, outage = read(site, "/feed/recovered").entries
    assert (outage.title, outage.updated) == (f"Outage: {RECOVERED}", "2026-03-01T00:01:00Z")
    assert (recovery.title, recovery.updated) == (f"Recovery: {RECOVERED}", "2026-03-01T00:03:00Z")
    assert "Nothing listens on that port" in outage.summary and "2 minutes" in recovery.summary
    assert site.get(outage.link).status_code == 200

    everything = read(site, "/feed").entries
    assert {entry.title.partition(": ")[2] for entry in everything} == {RECOVERED, DEAD, ODD}
    assert len({entry.id for entry in everything}) == 5
    assert outage.id in {entry.id for entry in everything}


def test_an_endpoint_that_is_retired_while_down_does_not_recover(store, open_site):
    store.insert("listing_spans", [listing("gone", DEAD, retired_at=at(0, 100)), listing("kept", RECOVERED)])
    write(store, [*tried([DEAD, RECOVERED], half_hours(3), lambda u, _: ERROR if u == DEAD else UP)], tries=3)
    analyze(store)
    retired, outage = read(open_site(store.url, at(0, 110)), "/feed").entries
    assert (outage.title, retired.title) == (f"Outage: {DEAD}", f"Retired: {DEAD}")
    assert retired.updated == "2026-03-01T01:40:00Z"


def test_a_discounted_round_makes_no_entry(site):
    assert read(site, "/feed/com.example/steady").entries == []


def test_a_name_with_markup_and_control_characters_stays_text(site):
    feed = read(site, path_to("feed", ODD_NAME))
    assert feed.feed.title_detail.type == "text/plain" and "<script>" in feed.feed.title


def test_links_use_the_public_address(open_site):
    site = open_site(site_url="https://status.example.org/mcp/")
    assert read(site, "/mcp/feed/dead").entries[0].link == f"https://status.example.org/mcp/status/{DEAD}"
    assert 'href="/mcp/static/site.css"' in site.get("/mcp/").text


@pytest.mark.parametrize(
    ("name", "text"), [("recovered", "up · 81.81%"), ("dead", "down · 0.00%"), ("silent", "not measured")]
)
def test_a_badge_gives_the_state_and_the_uptime(site, name, text):
    reply = site.get(f"/badge/{name}")
    assert reply.headers["content-type"].startswith("image/svg+xml")
    assert ElementTree.fromstring(reply.content).get("aria-label") == f"MCP: {text}"


def test_uptime_is_never_rounded_into_a_better_band():
    shares = (0.94999, 0.95, 0.99899, 0.999, 0.99999, 1)
    assert list(map(uptime, shares)) == ["94.99%", "95.00%", "99.89%", "99.90%", "99.99%", "100%"]
