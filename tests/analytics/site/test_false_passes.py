"""What becomes of the dispatcher's decision that a region passes servers which are down."""

import json

import feedparser

from analytics.build.analyze import analyze
from analytics.metrics import _read
from muster_core.records.plan import FalsePassDecision
from tests.analytics.events.conftest import receiver
from tests.analytics.events.test_events import hook, told
from tests.analytics.export.exported import day_folder, export, query, rebuilt, totals
from tests.analytics.history import ERROR, NO_NAME, UP, at, check, half_hours, listing, table, url, write
from tests.analytics.site.test_one_server import badge, words

__all__ = ["receiver"]

DEAD, ALIVE = url(0), url(1)
ROUNDS = half_hours(5)
NOW = at(0, 91)
LATER = at(0, 121)
WRONG_WORDS = (
    "operator has decided",
    "decision of this site",
    "Operator:",
    "be reached",
    "Other regions are",
)


def catch(store, region, *rounds):
    store.insert("round_decisions", [FalsePassDecision(each, region, "It lies", each) for each in rounds])


def lying_hour(store, honest):
    """A server is down throughout, and region b passes it in the last two of four rounds."""
    store.insert("listing_spans", [listing(each, each) for each in (DEAD, ALIVE)])
    checks = []
    for round in ROUNDS[:2]:
        checks += [check(DEAD, round, region="b", **ERROR), check(ALIVE, round, region=honest or "b", **UP)]
    for round in ROUNDS[2:4]:
        checks += [check(DEAD, round, region="b", **UP), check(ALIVE, round, region=honest or "b", **UP)]
        checks += [check(DEAD, round, region=honest, attempt=2, **ERROR)] if honest else []
    write(store, checks)
    catch(store, "b", *ROUNDS[2:4])
    analyze(store)


def assert_right_words(*texts):
    for text in (" ".join(each.split()) for each in texts):
        assert "servers that are down" in text or "servers that were down" in text
        assert [wrong for wrong in WRONG_WORDS if wrong in text] == []


def gauges(store):
    return {
        (sample.name, sample.labels.get("region")): sample.value
        for metric in _read(store)
        for sample in metric.samples
    }


def test_false_passes_close_no_outage_and_everything_names_the_cause(store, receiver, open_site, muster):
    def run(*arguments):
        done = muster(*arguments, clickhouse_url=store.url)
        assert done.returncode == 0, done.stderr
        return done.stdout

    webhook = hook(store, receiver, "*", at(0, -1))
    lying_hour(store, honest="a")
    assert table(store, "SELECT url, ended_at, failed_rounds FROM outages") == [(DEAD, None, 4)]

    webhook.send_due(NOW)
    assert told(receiver) == [("outage", DEAD), ("discount", "")]
    details = receiver.posts[1]["details"]
    assert (details["cause"], details["region"], details["unreachable"]) == ("false_passes", "b", False)

    site = open_site(store.url, NOW)
    assert badge(site.get(f"/badge/{DEAD}")) == "down · 0.00%"
    assert [entry.title for entry in feedparser.parse(site.get("/feed").text).entries] == [f"Outage: {DEAD}"]
    listed = run("rounds", "list")
    assert listed.count("b  discounted (false_passes)") == 2
    assert_right_words(
        receiver.posts[1]["text"],
        listed,
        run("report"),
        words(site.get("/discounts"), "discounts"),
        words(site.get("/discounts/2026-03-01T01:00:00Z?region=b"), "why"),
    )
    found = gauges(store)
    for name in ("muster_round_discounted", "muster_round_false_passes"):
        assert (found[name, "a"], found[name, "b"]) == (0, 1)

    run("rounds", "restore", "2026-03-01T01:30:00Z", "--region", "b", "--reason", "It was back")
    assert table(store, "SELECT ended_at FROM outages") == [(ROUNDS[3],)]
    assert [
        (row["cause"], row["operator_reason"]) for row in json.loads(run("rounds", "list", "--json"))
    ] == [
        ("", "It was back"),
        ("false_passes", None),
    ]
    assert gauges(store)["muster_round_false_passes", "b"] == 0


def test_the_only_region_raises_the_alarm_in_the_right_words(store, receiver, open_site):
    webhook = hook(store, receiver, "*", at(0, -1))
    lying_hour(store, honest=None)
    assert table(store, "SELECT url, ended_at, failed_rounds FROM outages") == [(DEAD, None, 2)]
    page = open_site(store.url, NOW).get("/").text
    notice = page.partition('role="alert">')[2].partition("</p>")[0]

    write(store, [check(DEAD, ROUNDS[4], region="b", **ERROR), check(ALIVE, ROUNDS[4], region="b", **UP)])
    analyze(store)
    webhook.send_due(LATER)
    assert told(receiver) == [("outage", DEAD), ("discount", ""), ("reachable", "")]
    _, alarm, all_clear = receiver.posts
    assert [alarm["details"][name] for name in ("cause", "unreachable", "reached")] == [
        "false_passes",
        True,
        0,
    ]
    assert_right_words(alarm["text"], notice)
    assert "no server is measured" in notice
    assert all_clear["text"] == "Servers are measured again: 1 of 2 passed their first check."


def test_two_regions_with_different_faults_each_get_their_own_words(store, receiver):
    webhook = hook(store, receiver, "*", at(0, -1))
    write(store, [check(DEAD, at(), region="a", **UP), check(ALIVE, at(), region="b", **NO_NAME)])
    catch(store, "a", at())
    analyze(store)
    webhook.send_due(NOW)
    texts = {post["details"]["region"]: post["text"] for post in receiver.posts}
    assert_right_words(texts["a"])
    assert texts["b"].startswith('Your server cannot be reached from "b".')


def test_false_passes_are_news_right_after_another_discount(store, receiver):
    webhook = hook(store, receiver, "*", at(0, -1))
    store.insert("round_decisions", [{"round": ROUNDS[1], "region": "b", "discounted": True, "reason": "Us"}])
    lying_hour(store, honest="a")
    webhook.send_due(NOW)
    causes = [post["details"]["cause"] for post in receiver.posts if post["event"] == "discount"]
    assert causes == ["operator", "false_passes"]


def test_an_export_carries_the_cause_and_its_import_has_the_same_figures(store, tmp_path):
    lying_hour(store, honest="a")
    export(store, tmp_path, now=at(2))
    causes = query("SELECT cause FROM read_parquet(?)", str(day_folder(tmp_path) / "decisions.parquet"))
    assert causes == [("false_passes",)] * 2
    with rebuilt(store, tmp_path) as other:
        assert totals(other) == totals(store)
        assert table(other, "SELECT cause FROM rounds WHERE discounted") == causes


def test_a_pass_stands_when_a_second_opinion_fails(store, receiver, open_site):
    store.insert("listing_spans", [listing(ALIVE, ALIVE)])
    webhook = hook(store, receiver, "*", at(0, -1))
    checks = [check(ALIVE, round, **ERROR) for round in ROUNDS[:2]]
    for round in ROUNDS[2:4]:
        checks += [check(ALIVE, round, **UP), check(ALIVE, round, region="b", attempt=2, **ERROR)]
    write(store, checks)
    analyze(store)
    assert table(store, "SELECT outcome, last_answer, reason FROM census_endpoints") == [("up", "up", "")]
    assert table(store, "SELECT value FROM census WHERE dimension = 'outcome' AND endpoints > 0") == [("up",)]
    state = open_site(store.url, NOW).get(f"/status/{ALIVE}").text.partition('<section id="state"')[2]
    assert 'class="state up"' in state.partition("</h2>")[0]
    webhook.send_due(NOW)
    assert told(receiver) == [("outage", ALIVE), ("recovery", ALIVE)]


def test_a_lagging_workers_times_are_left_out(store, open_site):
    store.insert("listing_spans", [listing(ALIVE, ALIVE)])
    lagging = [check(ALIVE, round, **UP, connect_ms=777, first_byte_ms=888) for round in ROUNDS[1:4]]
    write(store, [check(ALIVE, ROUNDS[0], **UP, connect_ms=11, total_ms=58), *lagging])
    analyze(store)
    for view in ("endpoint_latency", "region_latency"):
        assert table(store, f"SELECT passed, p50_ms, p99_ms FROM {view}") == [(4, 58, 58)]
    shown = words(open_site(store.url, NOW).get(f"/status/{ALIVE}?day=2026-03-01"), "rounds")
    assert (shown.count("Counted."), shown.count(" ms")) == (4, 2)
    assert "in 58 ms" in shown and "connection 11 ms" in shown
