"""What an owner can learn of one server, and whether page, feed, badge and API agree."""

import re
import socket
from datetime import timedelta
from xml.etree import ElementTree

import feedparser
import pytest

from analytics.report.wording import lasting
from analytics.site.visit import path_to
from analytics.tool_diffs import diff_tools
from muster_core.records.reasons import FINDINGS, REASONS
from tests.analytics.site import troubled
from tests.analytics.site.troubled import ESCAPED, NEW, OLD, QUERIED, SHAKY, SOLID, UNESCAPED


def badge(reply):
    assert reply.headers["content-type"].startswith("image/svg+xml")
    return ElementTree.fromstring(reply.content).get("aria-label").removeprefix("MCP: ")


def words(reply, section):
    found = re.search(rf'(?s)<section id="{section}".*?>(.*?)</section>', reply.text)
    return " ".join(re.sub("<.*?>", "", found[1]).replace("&#39;", "'").split())


def test_an_owner_gets_from_an_outage_and_a_bar_to_the_checks(page, troubled_site):
    page.goto(f"{troubled_site.base_url}status/{SOLID}")
    assert page.locator("#latency .series").count() == 2
    assert page.locator("#latency .series").first.locator("circle").count() == 2
    assert "From 2026-03-02 02:00 to 2026-03-02 02:40, for 40 minutes" in page.inner_text("#outages")
    page.locator("#outages li a").first.click()
    shown = page.inner_text(".round:target")
    for part in (
        "02:00",
        "Failed",
        "from b at 02:00:01",
        "from a at 02:00:02",
        "192.0.2.7",
        "initialize (502)",
    ):
        assert part in shown
    assert shown.count("Counted.") == shown.count("<b>Bad gateway") == 2
    assert "53 passed, 3 failed, 0 not measured" in page.inner_text("#day")
    page.click("text=Next")
    assert page.locator(".round").count() == 8

    page.click("text=All 30 days")
    page.locator("#checks td a").first.click()
    assert "18:20" in page.inner_text(".round:target")
    page.go_back()
    page.locator(".strip a").nth(28).click()
    unwitnessed, discounted, *_, unreported = page.locator(".round").all_inner_texts()
    assert "Passed" in unwitnessed and "Nothing showed that our own path to the server worked" in unwitnessed
    assert "Passed" in discounted and discounted.count("Not counted") == discounted.count("Counted.") == 1
    assert "Not measured" in unreported and "No check of this round came back" in unreported
    page.click("text=round does not count")
    assert "Ours" in page.inner_text("main")


def test_a_user_sees_what_changed_in_a_tool_and_reads_any_in_full(page, troubled_site):
    page.goto(f"{troubled_site.base_url}status/mail")
    changes = page.inner_text("#changes")
    assert "20 changes" in changes and "last of 16 such changes" in changes and "Added: zebra" in changes
    send = page.locator(".tool-diff", has_text="Changed: send")
    assert "and a blind copy to the archive" in send.locator("ins").first.inner_text()
    for part in ("was read-only, and is now destructive", "Parameter bcc", "Annotation readOnlyHint"):
        assert part in send.inner_text()
    assert FINDINGS["injection_concealment"].meaning in send.inner_text()
    run = page.locator("#changes li").first
    assert [run.locator(side).inner_text().strip() for side in ("del", "ins")] == ["4", "20"]
    run.locator("h3 a").click()
    assert 'The description of count lost "4" and gained "20".' in page.inner_text("#changes")
    page.go_back()
    page.click("text=List each change")
    assert "Page 1 of 4" in page.inner_text("#changes")
    page.locator("#changes h3 a").first.click()
    assert [page.inner_text(side).strip() for side in ("del", "ins")] == ["19", "20"]

    page.goto(f"{troubled_site.base_url}status/mail?tools=10")
    page.locator("#tools").get_by_text("Next").click()
    page.click("text=In full: zebra")
    assert page.inner_text(".verbatim") == troubled.LONG["description"]


def test_both_pages_say_which_changes_break_callers(troubled_site, monkeypatch):
    # With the two lists swapped, each added tool and parameter becomes a removed one.
    monkeypatch.setattr("analytics.site.server.tools.diff_tools", lambda old, new: diff_tools(new, old))
    page = troubled_site.get("/status/mail")
    assert "Breaking: Parameter bcc of send was removed." in words(page, "changes")
    whole = troubled_site.get(re.findall('<h3><a href="([^"]+change=[^"]+)"', page.text)[1])
    for each in (page, whole):
        assert "This change breaks callers of 1 tool: zebra" in words(each, "changes")


def test_long_lists_are_compared_on_the_change_s_own_page(troubled_site, monkeypatch):
    monkeypatch.setattr("analytics.site.server.tools._MOST_BYTES_IN_A_LIST", 100)
    links = re.findall('href="([^"]+)">the change has a page', troubled_site.get("/status/mail").text)
    assert "Added: zebra" in words(troubled_site.get(links[1]), "changes")


def test_a_listing_with_two_endpoints_tells_one_story(troubled_site):
    page = troubled_site.get("/status/pair")
    (watched,) = troubled_site.get("/api/v1/watch?ids=pair").json()["results"]
    assert [(each["url"], each["state"]) for each in watched["endpoints"]] == [(SHAKY, "up"), (SOLID, "down")]
    assert (watched["state"], watched["uptime"]) == ("up", 57 / 60)
    assert badge(troubled_site.get("/badge/pair")) == "up · 95.00%"
    assert words(page, "state").startswith("Up") and "95.00%" in words(page, "uptime")
    entries = feedparser.parse(troubled_site.get("/feed/pair").content).entries
    assert sum(entry.title.startswith("Outage") for entry in entries) == 21
    assert "21 outages" in words(page, "outages")
    assert words(troubled_site.get("/status/pair?outages=3"), "outages").count("From ") == 1
    assert "112 rounds" in words(troubled_site.get("/status/pair?day=2026-03-02"), "day")


def test_a_listing_that_moved_keeps_its_outage_and_is_judged_by_its_new_url(troubled_site):
    page = troubled_site.get("/status/moved")
    assert badge(troubled_site.get("/badge/moved")) == "up · 100%"
    assert f"until it was retired at 2026-03-02 08:45, for 65 minutes At {OLD}" in words(page, "outages")
    entries = feedparser.parse(troubled_site.get("/feed/moved").content).entries
    assert [entry.title for entry in entries] == [f"Retired: {OLD}", f"Outage: {OLD}"]
    assert f'href="/status/{OLD}"' in page.text and f'href="/status/{NEW}"' in page.text
    assert 'href="/status/moved"' in troubled_site.get(f"/status/{OLD}").text
    assert "52 passed, 4 failed" in words(troubled_site.get("/status/moved?day=2026-03-02"), "day")


def test_a_server_that_is_not_being_measured_says_why(troubled_site):
    walled = REASONS["edge_blocked"]
    for name, heading, said in [
        ("walled", "not measured", walled.meaning),
        ("gone", "retired", "It was taken off the list on 2026-03-02"),
        ("waiting", "not yet checked", "It has not been checked in the last 30 days"),
    ]:
        state = words(troubled_site.get(f"/status/{name}"), "state")
        assert state.lower().startswith(heading) and said in state and "outage" not in state
        assert (walled.fix in state) == (name == "walled")
        assert badge(troubled_site.get(f"/badge/{name}")) == heading
        (endpoint,) = troubled_site.get(f"/api/v1/watch?ids={name}").json()["results"][0]["endpoints"]
        assert said in endpoint["explanation"]
        assert (endpoint["available"], endpoint["outage_since"]) == (None, None)


def test_old_facts_are_dated_and_a_redirect_shows_its_target(troubled_site):
    facts = words(troubled_site.get("/status/expired"), "protocol")
    assert "It last passed on 2026-03-01" in facts and facts.endswith("Certificate expired2026-03-01")
    assert troubled.TARGET in words(troubled_site.get("/status/bouncing"), "state")
    day = troubled_site.get("/status/bouncing?day=2026-03-01").text
    assert troubled.TARGET in day and "p10.com" not in day


def test_a_link_to_a_time_within_a_round_leads_to_that_round(troubled_site):
    page = "/status/pair?day=2026-03-02"
    start = re.findall(r'id="at-(\d+)"', troubled_site.get(page).text)[-1]
    within = start[:-2] + "07"
    exact, near = (troubled_site.get(f"{page}&at={time}").text for time in (start, within))
    assert exact.partition(f'id="at-{start}"')[2][:200] == near.partition(f'id="at-{within}"')[2][:200] != ""


def test_an_id_is_found_however_it_was_sent(troubled_site):
    for path, name in [
        (f"/status/{ESCAPED}", ESCAPED),
        (f"/status/{UNESCAPED}", UNESCAPED),
        (path_to("status", ESCAPED), ESCAPED),
        ("/status/https:/odd.test/@a%2Fb/mcp", ESCAPED),
        ("/status/https:/odd.test/@a/b/mcp", UNESCAPED),
        ("/status/https:/h0.p0.com/mcp", SOLID),
        ("/status//https%3A%2F%2Fh0.p0.com%2Fmcp?utm_source=x", SOLID),
        (f"/status/{QUERIED}", QUERIED),
        (f"/status/{QUERIED}&day=2026-03-01", f"{QUERIED} on 2026-03-01"),
    ]:
        assert f"<title>{name} · " in troubled_site.get(path).text, path
    asked = ("day=soon", "day=2026-03-03", "day=0001-01-01", "change=1", "change=2026-03-01T00:00:00Z")
    assert [troubled_site.get(f"/status/mail?{each}").status_code for each in asked] == [
        400,
        404,
        200,
        400,
        404,
    ]
    assert troubled_site.get("/status/shy?day=2026-03-01").status_code == 404


def test_a_badge_is_an_image_for_an_unknown_id_and_without_a_store(site, open_site):
    assert badge(site.get("/badge/nobody")) == "not listed"
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        away = open_site(f"http://127.0.0.1:{unlistened.getsockname()[1]}/muster")
        assert badge(away.get("/badge/pair")) == "no data"


@pytest.mark.parametrize(
    ("hours", "said"),
    [(1.5, "90 minutes"), (2, "2 hours"), (71.5, "71 hours 30 minutes"), (95.9, "3 days 23 hours")],
)
def test_a_duration_loses_little(hours, said):
    assert lasting(timedelta(hours=hours)) == said
