"""Tests that looking at the store less often while all is well delays no message."""

from datetime import timedelta

import pytest

from analytics.events import notifier
from analytics.events.sending import Messenger
from muster_core.runtime.settings import Settings
from tests.analytics.events.test_watched_servers import OWN, Watch
from tests.analytics.history import at


@pytest.fixture
def watch(store, receiver, monkeypatch):
    """Returns a `Watch` whose `sent_at` takes the clock's seconds, and gives the events posted so far."""
    watch, messenger = Watch(store, at(0, 60)), Messenger(store, Settings(webhook_url=receiver.url))
    monkeypatch.setattr(notifier, "trusted_now", lambda _: watch.now - timedelta(seconds=1))
    sender = notifier.Notifier(store, messenger, 5)

    def sent_at(clock):
        sender.send(clock)
        messenger.join()
        return [post["event"] for post in receiver.posts]

    watch.sent_at = sent_at
    return watch


def test_the_store_is_left_alone_while_all_is_well_and_read_each_second_after_a_failure(watch, monkeypatch):
    watch.round()
    assert watch.sent_at(0) == []
    with monkeypatch.context() as patch:
        patch.setattr(watch.store, "client", None)
        assert watch.sent_at(4) == []
    watch.round(OWN[:1])
    watch.analyse()
    assert watch.sent_at(5) == []
    watch.round(OWN[:1])
    assert watch.sent_at(6) == ["outage"]
    watch.plan_maintenance(45)
    watch.round()
    watch.analyse()
    assert watch.sent_at(7) == ["outage"]
    # The window ends without any write to the store.
    watch.now += timedelta(seconds=30)
    assert watch.sent_at(12) == ["outage", "recovery"]
