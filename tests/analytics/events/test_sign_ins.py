"""Tests the messages about the operator's own sign-ins."""

from datetime import timedelta

from analytics.events.due import inputs_of_events
from dispatcher.catalog.sources import sign_ins
from muster_core.catalog.sign_ins import Grant, SignIn
from tests.analytics.events.test_watched_servers import OWN, Watch
from tests.analytics.history import at

GRANT = Grant(token_url="https://login.test/token", resource=OWN[0], client_id="muster")


def test_each_trouble_with_a_sign_in_is_told_once(store):
    watch = Watch(store, at(0))

    def becomes(**fields):
        now = int(watch.now.timestamp())
        sign_ins.save(store, SignIn(url=OWN[0], signed_in_at=now, since=now, grant=GRANT, **fields))

    def after(minutes):
        before = inputs_of_events(store, watch.now)
        watch.now += timedelta(minutes=minutes)
        return [event for event, *_ in watch.told()], inputs_of_events(store, watch.now) != before

    becomes(problem="the token URL gave HTTP 503")
    assert [after(14), after(2), after(5)] == [([], False), (["sign_in_stalled"], True), ([], False)]
    for _ in range(2):
        becomes(state="ended", problem="the authorization server answered invalid_grant")
        assert [after(1)[0], after(20)[0]] == [["sign_in_ended"], []]
    becomes()
    assert after(20)[0] == []
    assert "HTTP 503" in watch.texts[0] and watch.texts[1].endswith(f"run: muster login {OWN[0]}")
