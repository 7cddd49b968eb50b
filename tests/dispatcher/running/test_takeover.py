from dispatcher.planning.timing import Timing
from dispatcher.running.takeover import Takeover
from muster_core.broker.client import RoundState
from muster_core.errors import StoreAway


def test_a_store_that_stays_away_is_not_waited_for_when_the_next_round_is_due(caplog):
    timing, tried = Timing(1800, 20), []
    takeover = Takeover(RoundState(start=0, seconds=1800), timing)

    def resume(_):
        tried.append(now)
        raise StoreAway("Away.")

    now = 1700
    while not takeover.attempt(resume, now):
        now += 0.5
    assert now == 1800 and tried == list(range(1700, 1800 - timing.store_seconds))
    assert caplog.text.count("Away.") == caplog.text.count("unmeasured") == 1
