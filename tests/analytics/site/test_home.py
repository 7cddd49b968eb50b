"""Tests that the home page says what is wrong right now, and nothing that is untrue."""

import re
from datetime import timedelta
from html import unescape

import pytest
from msgspec.structs import replace

from analytics.build.analyze import analyze
from analytics.build.unbuilt import UnbuiltRounds
from analytics.maintenance.windows import Window, add_windows
from muster_core.records.reasons import FINDINGS, REASONS
from tests.analytics.events.test_watched_servers import OWN, Watch
from tests.analytics.history import ERROR, REFUSED, UP, at, listing, tried, url, write

WHY = REASONS["server_error"].meaning
SEEN = {".": UP | {"total_ms": 123}, "x": ERROR, "r": REFUSED}
SEEN["s"] = UP | {"findings": ["sessions_not_shared"], "deep": True}
SEEN["?"] = {"outcome": "unmeasured", "reason": "edge_blocked", "statuses": [403]}


def fill(store, stories, others=0):
    """Give each URL a round a minute, as the letters of its story say, beside `others` that always pass."""
    length = len(next(iter(stories.values())))
    stories = stories | {url(100 + number): "." * length for number in range(others)}
    store.insert("listing_spans", [listing(one, one) for one in stories])
    rounds = [at(0, minute) for minute in range(length)]
    write(store, list(tried([*stories], rounds, lambda one, number: SEEN[stories[one][number]])), tries=3)
    analyze(store)


def part(reply, opening, closing="</section>"):
    assert reply.status_code == 200 and opening in reply.text
    inside = reply.text.partition(opening)[2].partition(closing)[0].partition(">")[2]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", inside)).split())


def headline(reply):
    return part(reply, "<h1", "</h1>")


@pytest.mark.parametrize(
    ("story", "minute", "said"),
    [
        ("...", 3, "All 3 servers are working."),
        ("..x", 3, "1 of 3 servers is failing."),
        ("..s", 3, "1 of 3 servers answers but fails for some users."),
        ("..?", 3, "2 of 3 servers are working. 1 has no recent result."),
        ("..x", 60, "Muster has no recent result for the 3 servers."),
    ],
)
def test_the_first_sentence_says_how_things_are_now(store, open_site, story, minute, said):
    fill(store, {url(0): story}, others=2)
    assert part(open_site(store.url, at(0, minute)).get("/"), 'id="now"').startswith(said)


def test_the_first_sentence_says_when_muster_cannot_measure(store, open_site):
    fill(store, {url(number): "..rr" for number in range(6)})
    assert (
        headline(open_site(store.url, at(0, 4)).get("/")) == "Muster cannot measure the 6 servers right now."
    )


def test_the_board_gives_reason_strip_and_time_and_refreshes_until_paused(store, open_site):
    fill(store, {url(0): ".?..", url(1): "..xx", url(2): "...s"})
    site = open_site(store.url, at(0, 4))
    home = site.get("/")
    rows = part(home, 'class="board"', "</ul>")
    assert rows.startswith(f"{url(1)} Down since 2026-03-01 00:02 (2 minutes) {WHY} 50.00% uptime {url(2)}")
    assert f"Up Loses sessions {FINDINGS['sessions_not_shared'].meaning}" in rows
    assert rows.endswith(f"{url(0)} Up 100% uptime Answered in 123 ms")
    ticks = "".join(each[0] for each in re.findall(r'<i class="(\w+)" title', home.text))
    assert ticks == "ppff" + "pppp" + "pupp"
    assert home.headers["refresh"] == "10" and "refresh" not in site.get("/?paused=yes").headers


def test_tiles_and_lists_agree_and_leave_maintenance_out(store, open_site):
    fill(store, {url(0): ".xx", url(1): "..x", url(2): ".xx", url(3): "..s"}, others=30)
    add_windows(store, [Window(url(2), at(), at(1))])
    site = open_site(store.url, at(0, 3))
    home = site.get("/")
    assert headline(home) == "2 of 34 MCP servers are failing." and "refresh" not in home.headers
    tiles = part(home, 'class="tiles"', "</ul>")
    assert tiles.startswith("Up 31 1 losing sessions") and tiles.endswith(
        "Down 2 Not measured 0 Maintenance 1"
    )
    once = f"{url(1)} Down in one round so far, at 2026-03-01 00:02 {WHY}"
    twice = f"{url(0)} Down since 2026-03-01 00:01 (2 minutes) {WHY}"
    assert part(home, 'id="outages"') == f"Failing now {once} {twice}"
    found = part(site.get("/search?state=down"), 'id="found"')
    assert once in found and twice in found and url(2) not in found
    assert "Not listed here: 1 in maintenance" in found


def test_an_incident_is_shown_with_its_cause_while_it_goes_on_and_afterwards(store, open_site):
    stories = {url(provider, n): story for provider, story in enumerate([".xx.", "...r"]) for n in range(3)}
    fill(store, stories, others=30)
    site = open_site(store.url, at(0, 4))
    now, refused = part(site.get("/"), 'id="now"'), REASONS["connection_refused"].meaning
    assert f"1 incident going on p1.com Ongoing 3 servers affected since 2026-03-01 00:03 . {refused}" in now
    page = site.get("/incidents")
    assert f"p0.com 3 servers failed for 2 minutes, from 2026-03-01 00:01 . {WHY}" in part(
        page, 'id="incidents"'
    )
    assert part(page, 'id="recovered"').count(f"Failed for 2 minutes, until 2026-03-01 00:03 . {WHY}") == 3
    assert WHY in part(site.get("/incidents/2026-03-01T00:01:00Z?provider=p0.com"), 'id="why"')


def test_a_renamed_server_goes_by_its_new_name_and_its_old_links_still_work(store, open_site):
    spans = [listing("alpha", url(0), retired_at=at(0, 1)), listing("omega", url(0), at(0, 1))]
    spans += [listing("dropped", url(1), retired_at=at(0, 1)), listing(url(1), url(1), at(0, 1))]
    spans += [replace(listing("also", url(2)), source="another list"), listing("both", url(2), at(0, 1))]
    store.insert("listing_spans", spans)
    site = open_site(store.url, at(0, 3))
    rows = part(site.get("/"), 'id="servers"')
    assert "omega" in rows and "alpha" not in rows and "dropped" not in rows
    assert site.get("/badge/alpha").status_code == 200
    found = site.get("/api/v1/search").json()["endpoints"]
    assert sorted(each["names"] for each in found) == [[], ["also", "both"], ["omega"]]


def test_a_long_list_still_shows_the_watched_servers(store, open_site):
    fill(store, {url(0): "..."}, others=30)
    watch = Watch(store, at(0, 3))
    for failing in ([], OWN[:1], OWN[:1]):
        watch.round(failing)
    watch.analyse()
    site = open_site(store.url, watch.now)
    home = site.get("/")
    assert part(home, 'id="servers"').startswith("1 of 6 watched servers is failing.")
    assert headline(home) == "1 of 37 MCP servers is failing." and home.headers["refresh"] == "10"
    assert headline(site.get("/board")) == "1 of 6 watched servers is failing."


def test_the_figures_do_not_rest_while_they_show_a_working_server_as_down(store):
    watch = Watch(store, at(0, 60))
    watch.round()
    watch.round(OWN[:1])
    watch.analyse()
    watch.round()
    assert not UnbuiltRounds(store).read(watch.now - timedelta(seconds=1)).can_wait
    watch.analyse()
    watch.round()
    assert UnbuiltRounds(store).read(watch.now - timedelta(seconds=1)).can_wait


def test_the_board_and_the_api_agree_with_the_messages_while_a_round_is_still_open(store, open_site):
    watch = Watch(store, at(0, 60))
    watch.round()
    watch.analyse()
    site = open_site(store.url, at(0, 62))

    def shown():
        [result] = site.get("/api/v1/watch", params={"ids": OWN[0]}).json()["results"]
        return result["state"], part(site.get("/"), 'class="board"', "</li>")

    for _ in range(2):
        watch.round(OWN[:1], closed=False)
    assert [event for event, *_ in watch.told()] == ["outage"]
    state, row = shown()
    assert state == "down" and row.startswith(f"{OWN[0]} Down since 2026-03-01 01:00 (90 seconds) {WHY}")
    watch.round(closed=False)
    assert [event for event, *_ in watch.told()] == ["recovery"]
    assert shown()[0] == "up" and headline(site.get("/")) == "All 6 servers are working."
