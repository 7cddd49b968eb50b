"""Tests the delivery to several destinations, the choice of their servers, and the heartbeat."""

import json
import threading
from datetime import timedelta

import pytest
from msgspec.structs import replace

from analytics.events import sending
from analytics.events.heartbeat import Heartbeat
from analytics.events.sending import Messenger
from muster_core.errors import BadInput, MusterError
from muster_core.runtime.settings import Settings
from tests.analytics.events.test_watched_servers import OWN, Watch
from tests.analytics.history import REFUSED, TIMEOUT, UP, at, listing, tried, url, write
from tests.rig import until


def address(receiver, name):
    return f"{receiver.url.replace('http', 'json')}?:to={name}"


def titles(receiver, name):
    return [post["title"] for post in receiver.posts if post.get("to") == name]


def poll(messenger, watch, seconds=0):
    now = watch.now + timedelta(seconds=seconds - 10)
    watch.preview.update(now)
    messenger.poll(now, watch.preview.build)


def test_each_destination_is_told_once_of_its_own_servers_while_another_hangs(store, receiver, caplog):
    watch, released = Watch(store, at(0, 60)), threading.Event()
    labelled = {"source": "list", "listing": OWN[0], "url": OWN[0], "every": 30, "labels": {"team": "ads"}}
    store.insert("listing_labels", [labelled | {"changed_at": at()}])
    settings = Settings(
        notify=f"{address(receiver, 'down')} {address(receiver, 'all')}",
        notify_routes=json.dumps({"team": {"ads": address(receiver, "ads")}}),
        webhook_url=receiver.url,
    )
    receiver.answer = lambda body: (500 * released.wait(600) if body.get("to") == "down" else 200, {})
    messenger = Messenger(store, settings)
    messenger.send_due(watch.now)
    watch.round(OWN[:2])
    watch.round(OWN[:2])
    poll(messenger, watch)
    until(lambda: len(receiver.posts) == 5)
    released.set()
    messenger.join()
    assert (titles(receiver, "all"), titles(receiver, "ads")) == (
        ["Outage: 2 servers"],
        [f"Outage: {OWN[0]}"],
    )
    assert [post["url"] for post in receiver.posts if "event" in post] == OWN[:2]
    assert messenger.failing == ["JSON (URL 1 of --notify)"]

    # After a restart, only the destination that failed is told. One that is new gets no history.
    receiver.answer, receiver.posts = lambda _: (200, {}), []
    restarted = Messenger(store, replace(settings, notify=f"{settings.notify} {address(receiver, 'new')}"))
    restarted.send_due(watch.now, watch.preview.build)
    assert [(post["to"], post["title"]) for post in receiver.posts] == [("down", "Outage: 2 servers")]
    store.execute("OPTIMIZE TABLE webhook_deliveries FINAL")
    deliveries = store.rows("SELECT * FROM webhook_deliveries")
    assert len(deliveries) == 7
    assert "s3cret" not in f"{caplog.text} {deliveries} {store.rows('SELECT * FROM webhook_watches')}"


def test_webhook_listings_limit_the_webhook_and_no_other_destination(store, receiver):
    watch = Watch(store, at(0, 60))
    settings = Settings(notify=address(receiver, "all"), webhook_url=receiver.url, webhook_listings=OWN[1])
    messenger = Messenger(store, settings)
    messenger.send_due(watch.now)
    watch.round(OWN[:2])
    watch.round(OWN[:2])
    poll(messenger, watch)
    messenger.join()
    assert titles(receiver, "all") == ["Outage: 2 servers"]
    assert [post["url"] for post in receiver.posts if "event" in post] == [OWN[1]]


def test_a_route_gets_only_the_alarms_that_concern_its_servers_and_is_told_their_names(store, receiver):
    watch = Watch(store, at(0, 60) + timedelta(seconds=7))
    labelled = {"source": "list", "listing": OWN[0], "url": OWN[0], "every": 30, "labels": {"team": "ads"}}
    store.insert("listing_labels", [labelled | {"changed_at": at()}])
    routes = json.dumps({"team": {"ads": address(receiver, "ads")}})
    messenger = Messenger(store, Settings(notify=address(receiver, "all"), notify_routes=routes))
    messenger.send_due(at(0, 29))
    public = [url(number) for number in range(30)]
    write(store, list(tried(public, [at(0, 30), at(0, 60)], lambda _, n: TIMEOUT if n else UP)), tries=3)
    for failing in ((), OWN, OWN):
        watch.round(failing, REFUSED)
    watch.now += timedelta(hours=1)
    watch.analyse()
    messenger.send_due(watch.now)

    def told(name):
        return " ".join(post["message"] for post in receiver.posts if post["to"] == name)

    assert "none of the 30 is measured" in told("all") and f"This concerns {', '.join(OWN)}." in told("all")
    assert "None of your 30" not in told("ads") and f"This concerns {OWN[0]}." in told("ads")


def test_an_outage_waits_briefly_for_a_server_that_is_failing_too(store, receiver, monkeypatch):
    watch, messenger = Watch(store, at(0, 60)), Messenger(store, Settings(notify=address(receiver, "all")))
    messenger.send_due(watch.now)
    watch.round(OWN[:1])
    watch.round(OWN[:2])
    poll(messenger, watch)
    # Nothing changes from here on, so the events are not worked out again.
    monkeypatch.setattr(sending, "find_due", None)
    for seconds, told in [(2, []), (3, [f"Outage: {OWN[0]}"]), (9, [f"Outage: {OWN[0]}"])]:
        poll(messenger, watch, seconds)
        messenger.join()
        assert titles(receiver, "all") == told


def test_a_destination_with_nothing_to_watch_is_an_error_once_there_is_a_list(store, receiver):
    def start(**given):
        Messenger(store, Settings(**given)).require_servers()

    start(webhook_url=receiver.url)
    store.insert("listing_spans", [listing("mine", url(0))])
    start(webhook_url=receiver.url, watch="mine")
    for watch in ("", "misspelt"):
        with pytest.raises(BadInput, match=r"the webhook.*MUSTER_WATCH.*--every"):
            start(webhook_url=receiver.url, watch=watch)
    with pytest.raises(BadInput, match="Put team=ads in"):
        start(notify_routes=json.dumps({"team": {"ads": address(receiver, "ads")}}), watch="*")


def test_the_heartbeat_stops_when_any_stage_does(store, receiver):
    watch, trouble = Watch(store, at(0, 60)), []
    heartbeat = Heartbeat(store, Settings(heartbeat_url=receiver.url), lambda: "".join(trouble))

    def held_back(seconds, why):
        watch.now += timedelta(seconds=seconds)
        with pytest.raises(MusterError, match=why):
            heartbeat.beat(watch.now)

    watch.round()
    for _ in range(2):
        heartbeat.beat(watch.now)
    trouble.append("Slack is down")
    held_back(60, "Slack is down")
    trouble.clear()
    held_back(60, "no round has been planned")
    watch.round(tries=0)
    held_back(0, "no check has been made")
    watch.now += timedelta(minutes=10)
    watch.round()
    held_back(0, "not being analysed")
    assert receiver.calls == 1
    watch.analyse()
    heartbeat.beat(watch.now)
    assert receiver.calls == 2
