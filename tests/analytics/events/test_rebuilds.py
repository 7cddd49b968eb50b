"""Rebuilding history notifies nobody, and costs no event that is real."""

import hashlib

import pytest

from analytics.build.analyze import analyze
from analytics.events.sending import Messenger
from muster_core.catalog.remasking import remask_rows
from muster_core.runtime.settings import Settings
from muster_core.store.schema import MIGRATIONS
from tests.analytics.history import ERROR, TIMEOUT, UP, at, check, entry, listing, plan, table, url, write

SEEN = {"+": UP, "-": ERROR, "?": TIMEOUT, "A": UP | {"tool_hash": "a"}, "B": UP | {"tool_hash": "b"}}


class Story:
    """Rounds every 30 minutes. Each text is one endpoint's, with a sign of `SEEN` for each round."""

    def __init__(self, store, receiver):
        self.store, self.receiver, self.round = store, receiver, 0
        store.insert("listing_spans", [listing(f"s{n}", url(n)) for n in range(8)])
        self.webhook().send_due(at(0, -1))

    def webhook(self):
        return Messenger(self.store, Settings(webhook_url=self.receiver.url, webhook_listings="*"))

    def happens(self, *texts):
        write(
            self.store,
            [
                check(url(n), at(0, 30 * number), **SEEN[sign])
                for n, text in enumerate(texts)
                for number, sign in enumerate(text, self.round)
                if sign != " "
            ],
        )
        self.round += len(texts[0])

    def decide(self, *numbers, discounted):
        decision = {"region": "a", "discounted": discounted, "reason": "Known"}
        self.store.insert("round_decisions", [decision | {"round": at(0, 30 * n)} for n in numbers])

    def news(self):
        """Analyse, and return what a role that has just started sends."""
        analyze(self.store)
        before = len(self.receiver.posts)
        self.webhook().send_due(at(0, 30 * self.round))
        return [(post["event"], *post["listings"]) for post in self.receiver.posts[before:]]


@pytest.fixture
def story(store, receiver):
    return Story(store, receiver)


def test_a_provider_column_that_uncovers_old_outages_sends_nothing(story, store):
    story.happens(*["+???+"] * 6, "+++++")
    assert story.news() == [("discount",), ("reachable",)]

    assert not table(store, "SELECT * FROM outages")
    # The six are one provider now, whose outage is no mass failure.
    store.execute(
        "ALTER TABLE raw_planned_checks UPDATE provider = 'one' WHERE 1 SETTINGS mutations_sync = 2"
    )
    store.execute("ALTER TABLE day_builds UPDATE method = 1 WHERE 1 SETTINGS mutations_sync = 2")
    assert story.news() == []
    assert store.value("SELECT count() FROM outages") == 6

    story.happens("--", "++")
    assert story.news() == [("outage", "s0")]


def test_decisions_neither_repeat_an_event_nor_lose_a_recovery(story, receiver):
    story.happens("+---+", "++---", "+++--", "AAAAB")
    assert len(story.news()) == 5
    # The first outage is gone but for one round, the second starts later, and the tools have not changed yet.
    story.decide(2, 4, discounted=True)
    assert story.news() == []

    story.happens("+", "-", "+", "B")
    assert story.news() == [("recovery", "s2")]
    story.happens("+", "+", "+", "B")
    assert story.news() == [("recovery", "s1")]
    assert receiver.posts[-1]["details"]["started_at"] == "2026-03-01T01:00:00Z"


def test_an_outage_that_a_rebuild_joins_to_an_ended_one_is_still_announced(story):
    story.happens("--+")
    assert story.news() == [("outage", "s0"), ("recovery", "s0")]
    story.decide(2, discounted=True)
    story.happens("--+")
    assert story.news() == [("outage", "s0"), ("recovery", "s0")]


def test_late_rows_send_only_what_still_holds(story, store):
    story.happens("++++", "+  +", "A   ", "A  A", "+   ")
    plan(store, [entry(url(n), at(0, 30 * number)) for n in range(1, 5) for number in (1, 2)], lambda _: 1)
    assert story.news() == []
    late = {1: "--", 2: "BB", 3: "BB", 4: "--"}
    store.insert(
        "raw_checks",
        [check(url(n), at(0, 30 * k), **SEEN[s]) for n, text in late.items() for k, s in enumerate(text, 1)],
    )
    assert story.news() == [("tool_change", "s2")]
    story.happens("+", "+", "B", "A", "-")
    assert story.news() == [("outage", "s4")]


def test_a_refused_event_waits_while_later_rounds_are_dealt_with(story, receiver):
    receiver.answer = lambda body: (400 if body["url"] == url(0) else 200, {})
    story.happens("--+", "+++")
    story.news()
    story.happens("++", "--")
    assert story.news() == [("outage", "s0"), ("outage", "s1")]
    receiver.answer = lambda _: (200, {})
    assert story.news() == [("outage", "s0"), ("recovery", "s0")]
    assert story.news() == []


def test_an_upgrade_knows_what_the_earlier_release_sent_and_what_still_waits(story, store):
    story.happens("+---++", "+-----", "++++--", "ABBBBB")
    analyze(store)
    first, over = int(at(0, 30).timestamp()), f"{int(at(0, 30).timestamp())}b"
    sent = [("outage", 0, first), ("recovery", 0, first), ("outage", 1, first), ("tool_change", 3, over)]
    ids = [hashlib.sha256(f"{event} {url(n)} {key}".encode()).hexdigest()[:32] for event, n, key in sent]
    store.insert("webhook_deliveries", [{"id": id} for id in ids])
    for _ in range(2):
        store.execute(MIGRATIONS[30].read_text())

    # The rebuild moves everything that began in this round.
    story.decide(1, discounted=True)
    assert story.news() == [("outage", "s2")]
    story.happens("+", "+", "-", "B")
    assert story.news() == [("recovery", "s1")]


@pytest.mark.parametrize("sent_under", [url(0), url(0) + "/key"])
def test_an_upgrade_knows_what_was_sent_before_a_key_was_masked(story, store, sent_under):
    story.happens("+--")
    expiry = at(3)
    write(store, [check(url(0), at(), attempt=2, certificate_expires_at=expiry)])
    write(store, [check(url(0), at(0, 60), attempt=9, certificate_expires_at=expiry, **ERROR)])
    analyze(store)
    store.insert("secret_urls", [{"url": url(0), "secret_url": url(0) + "/key", "bare_url": url(0) + "/key"}])
    sent = {"outage": at(0, 30), "certificate_expiring": expiry}
    texts = [f"{event} {sent_under} {int(moment.timestamp())}" for event, moment in sent.items()]
    store.insert("webhook_deliveries", [{"id": hashlib.sha256(t.encode()).hexdigest()[:32]} for t in texts])
    store.execute(MIGRATIONS[30].read_text())
    assert store.value("SELECT arraySort(groupArray(topic)) FROM webhook_deliveries FINAL") == sorted(sent)
    story.happens("-")
    assert story.news() == []
    story.happens("+")
    assert story.news() == [("recovery", "s0")]


def test_an_endpoint_whose_url_is_masked_anew_keeps_its_announced_outage(story, store):
    story.happens("--")
    assert story.news() == [("outage", "s0")]
    store.insert("secret_urls", [{"url": url(0) + "/masked", "secret_url": url(0), "bare_url": url(0)}])
    remask_rows(store)
    write(store, [check(url(0) + "/masked", at(0, 60), **ERROR)])
    story.round += 1
    assert story.news() == []
    write(store, [check(url(0) + "/masked", at(0, 90))])
    story.round += 1
    assert story.news() == [("recovery", "s0")]
