import pytest

from workers.probe.steps.clock import LoopWatch


class Loop:
    """Has the two methods of an event loop that a watch uses, with a clock that the test moves."""

    def __init__(self):
        self.now, self.timers = 100.0, []

    def time(self):
        return self.now

    def call_later(self, seconds, callback):
        self.timers.append((self.now + seconds, callback))

    def run_for(self, seconds):
        end = self.now + seconds
        while self.timers and self.timers[0][0] <= end:
            due, callback = self.timers.pop(0)
            self.now = max(self.now, due)
            callback()
        self.now = end


def test_a_watch_rests_after_the_last_deadline_and_its_rest_is_no_stall():
    watch = LoopWatch(loop := Loop())
    watch.run_until(loop.now + 20)
    watch.run_until(loop.now + 5)

    loop.run_for(20)
    assert len(loop.timers) == 1
    loop.run_for(1800)
    assert (loop.timers, watch.stalled, watch.lag) == ([], 0, 0)

    watch.run_until(loop.now + 20)
    assert (len(loop.timers), watch.stalled, watch.lag) == (1, 0, 0)


def test_a_stall_that_outlasts_the_deadline_is_counted_once():
    watch = LoopWatch(loop := Loop())
    watch.run_until(loop.now + 2)

    loop.now += 30
    loop.run_for(60)

    assert watch.stalled == pytest.approx(29.95)
