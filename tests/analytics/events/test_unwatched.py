"""Tests the message that closes an outage when its server is no longer watched."""

import json
from datetime import timedelta

import pytest

from analytics.events.sending import Messenger
from muster_core.runtime.settings import Settings
from tests.analytics.events.test_watched_servers import OWN, Watch
from tests.analytics.history import ERROR, REFUSED, at, check, listing, write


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


def test_servers_that_leave_together_make_one_message_even_if_their_names_are_withheld(store, receiver):
    watch = Told(store, receiver, notify=receiver.url.replace("http", "json"))
    watch.fail(OWN[:3])
    watch.remove(OWN[:1])
    for one in OWN[1:3]:
        watch.opt_out(one)
    [post] = watch.sent(after=10)
    assert (post["type"], post["title"]) == ("success", "No longer watched: 3 servers")
    said = post["message"]
    assert OWN[0] in said and said.count("name is withheld") == 2
    assert "p1001" not in said and "p1002" not in said


def test_only_the_route_that_loses_a_server_has_its_outage_closed(store, receiver):
    urls = {team: f"{receiver.url.replace('http', 'json')}?:team={team}" for team in ("search", "ads")}
    watch = Told(store, receiver, notify_routes=json.dumps({"team": urls}))

    def headings(posts):
        return sorted((post["team"], post["title"].partition(":")[0]) for post in posts)

    watch.label(OWN[0], every=30, labels={"team": "search"})
    assert headings(watch.fail()) == [("search", "Outage")]
    watch.label(OWN[0], every=60, labels={"team": "search"})
    assert watch.sent(after=10) == []
    watch.label(OWN[0], every=30, labels={"team": "ads"})
    watch.round(OWN[:1])
    assert headings(watch.sent()) == [("ads", "Outage"), ("search", "No longer watched")]
    watch.round()
    assert headings(watch.sent()) == [("ads", "Recovery")]


def test_an_outage_that_was_left_open_days_ago_is_closed_only_if_it_went_on(store, receiver):
    watch = Told(store, receiver)
    watch.fail(OWN[:4])
    watch.remove(OWN[:1])
    watch.opt_out(OWN[1])
    for one in OWN[2:4]:
        watch.label(one, url=one, every=0)
    watch.round(OWN[3:4])
    watch.now += timedelta(days=3, hours=1)
    write(store, [check(OWN[2], watch.now), check(OWN[3], watch.now, **ERROR)])
    watch.now += timedelta(minutes=5)
    watch.analyse()
    assert [(post["event"], post["url"]) for post in watch.sent()] == [("unwatched", OWN[3])]
