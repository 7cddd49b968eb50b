import pytest
from redis import Redis

from muster.local.redis import local_redis
from muster_core.broker.client import Broker
from muster_core.broker.keys import PACER, held_name
from tests.simulated_clock import clocked_pacer
from workers.pacing import FleetPacer, LocalPacer, TurnRequest


@pytest.fixture(params=["fleet", "local"])
def pacer(request, tmp_path):
    if request.param == "local":
        yield LocalPacer()
        return
    with local_redis(tmp_path) as url, Redis.from_url(url) as redis:
        yield FleetPacer(redis)


def test_starts_on_one_host_are_a_gap_apart_and_other_hosts_do_not_wait(pacer):
    delays = pacer.reserve(
        [TurnRequest("a", 0, 500, 100), TurnRequest("b", 7, 500, 100), TurnRequest("a", 0, 500, 100)]
    )
    assert delays == pytest.approx([0, 7, 100], abs=0.01)
    assert pacer.reserve([TurnRequest("a", 0, 500, 100)]) == pytest.approx([200], abs=10)


def test_a_wish_that_cannot_be_met_in_time_reserves_nothing(pacer):
    delays = pacer.reserve(
        [
            TurnRequest("a", 0, 5, 100),
            TurnRequest("a", 0, 5, 100),
            TurnRequest("b", 0, -1, 100),
            TurnRequest("a", 0, 150, 1),
        ]
    )
    assert delays == pytest.approx([0, None, None, 100], abs=0.01)


def on(host, *addresses, latest=1e6, slots=100):
    return TurnRequest(host, 0, latest, 1000, addresses, slot_seconds=100, slots=slots)


def slots_of(delays):
    return [None if delay is None else round((delay - delays[0]) / 100, 3) for delay in delays]


def test_names_on_one_address_get_a_slot_each(pacer):
    requests = [on("a", "x"), on("b", "x"), on("c", "y"), on("d", "x"), on("e", "x", slots=3), on("e", "x")]
    assert slots_of(pacer.reserve(requests)) == [0, 1, 0, 2, None, 3]


def test_a_check_that_waits_for_its_host_does_not_hold_up_the_address(pacer):
    assert slots_of(pacer.reserve([on("a", "x"), on("a", "x"), on("a", "x"), on("b", "x")])) == [0, 10, 20, 1]


def test_a_name_takes_a_slot_at_each_of_its_addresses(pacer):
    requests = [on("a", "x"), on("b", "x", "y"), on("c", "y", "z"), on("d", "y"), on("e", "y", latest=100)]
    assert slots_of(pacer.reserve(requests)) == [0, 1, 0, 2, None]


def test_a_hold_stops_one_host_and_is_never_shortened(pacer):
    pacer.hold("a", 100)
    pacer.hold("a", 0)
    pacer.hold("b", 0)
    assert pacer.held() == {held_name("a")}
    assert pacer.reserve([TurnRequest("a", 0, 5, 1), TurnRequest("b", 0, 5, 1)]) == [None, 0]


def test_each_429_halves_the_rate_of_its_host_alone(pacer):
    pacer.hold("a", 0)
    pacer.hold("a", 0)
    first, second, _, other = pacer.reserve([TurnRequest(host, 0, 500, 1) for host in "aabb"])
    assert 2 < second - first <= 4 and other == pytest.approx(1, abs=0.01)


def test_a_slowed_host_recovers_with_time_once_its_hold_has_ended(tmp_path):
    def turn_and_gap(earliest):
        first, second = pacer.reserve([TurnRequest("a", earliest, 1e6, 1)] * 2)
        return first, second - first

    with local_redis(tmp_path) as url, Redis.from_url(url) as redis:
        pacer, _ = clocked_pacer(redis)
        for _ in range(10):
            pacer.hold("a", 100)
        pacer.hold("a", 0)
        turns = [turn_and_gap(earliest) for earliest in (0, 160, 250, 9999)]
    assert turns == [(100, 32), (160, 8), (250, 1), (9999, 1)]


def test_the_dispatcher_can_count_the_slowed_hosts(tmp_path):
    with local_redis(tmp_path) as url, Broker(url) as broker:
        assert broker.slowed_hosts() == 0
        FleetPacer(broker.redis).hold("a", 0)
        assert broker.slowed_hosts() == 1


@pytest.mark.parametrize("score", [4e9, "+inf"])
def test_a_far_future_time_from_a_faulty_region_does_not_block_a_host(tmp_path, score):
    with local_redis(tmp_path) as url, Redis.from_url(url) as redis:
        pacer = FleetPacer(redis)
        for key in PACER:
            redis.zadd(key, {"a": score, held_name("a"): score})
        assert pacer.held() == set()
        assert pacer.reserve([TurnRequest("a", 0, 5, 1)] * 2) == pytest.approx([0, 1], abs=0.01)
