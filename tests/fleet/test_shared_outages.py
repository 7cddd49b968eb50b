"""Failures that many servers share: theirs if they reply, and ours if a portal does."""

from muster.lab.servers import Reply
from tests.analytics.events.conftest import receiver
from tests.rig import until

__all__ = ["receiver"]


def test_half_of_the_providers_answering_502_is_one_incident_and_their_outages_are_sent(make_rig, receiver):
    rig = make_rig()
    urls = rig.add_providers(20)
    rig.start("analytics", webhook_url=receiver.url, webhook_listings="*")
    rig.workers("a")
    until(lambda: rig.store.value("SELECT count() FROM webhook_watches"))
    rig.start("dispatcher")
    assert rig.verdicts(rig.planned(1)) == {"pass": 20}

    failing = urls[:10]
    rig.intercept = lambda request: Reply(502) if rig.url(request.host) in failing else None
    assert [rig.verdicts(rig.next_round()) for _ in range(2)] == [{"pass": 10, "fail": 10}] * 2

    assert rig.store.value("SELECT countIf(discounted) FROM rounds") == 0
    assert rig.store.rows("SELECT reason, providers FROM incidents") == [
        {"reason": "server_error", "providers": 10}
    ]
    until(lambda: len(receiver.posts) >= 10)
    assert {(post["event"], post["url"]) for post in receiver.posts} == {("outage", url) for url in failing}


def test_a_portal_that_answers_for_all_in_a_new_home_is_ours(make_rig):
    rig = make_rig()
    rig.intercept = lambda _: Reply(200, b"<h1>Accept the terms</h1>", "Content-Type: text/html\r\n")
    rig.add_providers(30)
    rig.workers("a")
    rig.start("dispatcher")

    assert [rig.verdicts(rig.planned(number)) for number in (1, 2)] == [{"unmeasured": 30}] * 2
    assert rig.store.value("SELECT groupUniqArray(cause) FROM rounds") == ["portal"]
    assert rig.store.value("SELECT count() FROM outages") == 0
