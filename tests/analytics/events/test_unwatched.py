"""Tests the message that closes an outage when its server is no longer watched."""

import json
from datetime import timedelta

import pytest

from analytics.events.sending import Messenger
from muster_core.runtime.settings import Settings
from tests.analytics.events.test_watched_servers import OWN, Watch
from tests.analytics.history import REFUSED, at, listing


class Told(Watch):
    """Sends through a real `Messenger`, so that it also shows whether a change is noticed."""

    def __init__(self, store, receiver, **settings):
        super().__init__(store, at(0, 60))
        self.posts = receiver.posts
        self.messenger = Messenger(store, Settings(**settings or {"webhook_url": receiver.url}))
        self.sent()
        self.round()

    def sent(self, after=0):
        self.now += timedelta(seconds=after)
        self.preview.update(now := self.now - timedelta(seconds=1))
        before = len(self.posts)
        self.messenger.send_due(now, self.preview.build)
        return self.posts[before:]

    def fail(self, urls=OWN[:1], **how):
        for _ in range(2):
            self.round(urls, **how)
        return self.sent()

    def label(self, name, **given):
        row = {"source": "list", "listing": name, "url": OWN[0], "changed_at": self.now}
        self.store.insert("listing_labels", [row | given])


@pytest.mark.parametrize("how", ["removed", "without an interval"])
def test_an_outage_is_closed_once_when_its_server_is_no_longer_watched(store, receiver, how):
    watch = Told(store, receiver)
    [outage] = watch.fail()
    watch.remove(OWN[:2]) if how == "removed" else watch.label(OWN[0], every=0)
    [closing] = watch.sent() + watch.sent(after=10)
    assert (closing["event"], closing["url"], closing["listings"]) == ("unwatched", OWN[0], [OWN[0]])
    assert closing["details"] == {"started_at": outage["at"], "closes": outage["id"]}
    assert closing["text"] == (
        f"No longer watched: {OWN[0]}. This closes the outage that began at 2026-03-01 01:00:30 UTC, "
        "and does not mean that the fault is mended."
    )
    watch.round()
    watch.analyse()
    assert watch.sent() == []


def test_a_server_that_opted_out_is_not_named_and_is_news_again_if_that_is_lifted(store, receiver):
    watch = Told(store, receiver)
    [outage] = watch.fail()
    watch.opt_out("p1000.com")
    [closing] = watch.sent(after=10)
    assert (closing["event"], closing["details"]["closes"]) == ("unwatched", outage["id"])
    assert closing["text"].startswith("No longer watched: a server whose name is withheld.")
    assert "p1000" not in json.dumps(closing)

    watch.opt_out("p1000.com", lifted=True)
    assert watch.sent() == []
    [again] = watch.fail()
    assert again["event"] == "outage" and again["at"] > closing["at"]


def test_a_server_that_is_being_renamed_keeps_its_outage(store, receiver):
    watch = Told(store, receiver)
    watch.fail()
    watch.remove(OWN[:1])
    assert watch.sent(after=2) == []
    store.insert("listing_spans", [listing("new name", OWN[0], watch.now)])
    watch.label("new name", every=30)
    assert watch.sent(after=10) == []
    store.insert("listing_spans", [listing("new name", OWN[0], watch.now - timedelta(seconds=10), watch.now)])
    assert [post["listings"] for post in watch.sent(after=10)] == [["new name"]]


def test_an_alarm_is_closed_when_the_last_of_its_servers_is_removed(store, receiver):
    watch = Told(store, receiver)
    [alarm] = watch.fail(OWN, seen=REFUSED)
    watch.analyse()
    watch.remove(OWN[1:])
    assert watch.sent(after=10) == []
    watch.remove(OWN[:1])
    [closing] = watch.sent(after=10)
    assert closing["details"] == {"started_at": alarm["at"], "closes": alarm["id"]}
    assert closing["text"].startswith("No longer watched: the servers that could not be measured.")
    assert watch.sent() == []


def test_a_paging_service_gets_a_message_of_the_type_that_closes_an_incident(store, receiver):
    watch = Told(store, receiver, notify=receiver.url.replace("http", "json"))
    watch.fail(OWN[:2])
    watch.remove(OWN[:1])
    watch.opt_out(OWN[1])
    posts = watch.sent(after=10)
    assert {post["type"] for post in posts} == {"success"}
    said = json.dumps(posts)
    assert OWN[0] in said and "name is withheld" in said and "p1001" not in said
