"""Plays workers against the real schedules of watched servers, with a simulated clock."""

from collections import defaultdict

import pytest
from msgspec.structs import replace

from dispatcher.catalog.robots import Robots
from dispatcher.planning.hints import Hint
from dispatcher.planning.regions import Regions
from dispatcher.running.open_round import OpenRound
from dispatcher.running.rounds import begin_round
from dispatcher.running.schedule import Schedule
from dispatcher.running.timetable import Timetable
from muster_core.catalog.robots import robots_origin
from muster_core.method.tries import failures_needed
from muster_core.records.jobs import CheckSummary, Report
from tests.dispatcher.running.regions import DOWN, START, TIMING, Stored, named

UP = CheckSummary(outcome="up")
HUNG = CheckSummary(outcome="down", reason="read_timeout", silent=True, witnessed=True, waking=True)
TICK = 0.25


class Watching:
    """`state` takes a host and the seconds since the start, and returns what a check then sees."""

    def __init__(self, endpoints, state=lambda host, at: UP):
        self.endpoints, self.state, self.now = endpoints, state, START
        self.timetable = Timetable(Schedule(TIMING, defaultdict(Hint), 1, Robots()))
        for origin in {robots_origin(endpoint.url) for endpoint in endpoints}:
            self.timetable.ordinary.robots.finish_reading(origin, {origin: ""}, True, START)
        self.rounds, self.closed, self.running, self.batches = [], [], [], []
        self.tries = defaultdict(lambda: defaultdict(list))
        """For each host and round, the time at which each try was stored, and what it saw."""

    def run(self, seconds):
        while self.now < START + seconds:
            for done in [one for one in self.running if one[0] <= self.now]:
                self.running.remove(done)
                done[1].absorb(done[2], self.now)
            if due := self.timetable.due_watched(self.endpoints, self.now):
                schedule, start, endpoints = due
                self.rounds.append(round := OpenRound(start, schedule.timing, Regions(["a"]), len(endpoints)))
                self.timetable.note(round)
                begin_round(schedule, Stored(), round, endpoints, [], schedule.timing.span(len(endpoints)))
            for schedule in self.timetable.schedules:
                self.closed += schedule.take_closed(self.now)
                for batch in schedule.release(self.now, ["a"]):
                    self._work(schedule, batch)
            self.now += TICK
        return self

    def _work(self, schedule, batch):
        # A worker starts a check 0.3 s after it is due, and stores the batch when its slowest check ends.
        began = [self.now + job.delay + 0.3 for job in batch.jobs]
        seen = [self.state(job.host, at - START) for job, at in zip(batch.jobs, began, strict=True)]
        ends = max(at + batch.timeout * (one is HUNG) for at, one in zip(began, seen, strict=True))
        for job, one in zip(batch.jobs, seen, strict=True):
            self.tries[job.host][job.round].append((ends - START, one))
        self.running.append((ends, schedule, Report(batch=batch.id, results=seen)))
        self.batches.append(batch)

    def outage_known_at(self, host):
        """The time at which the stored tries first show two failed rounds in a row."""
        previous, passed = None, False
        for _, tries in sorted(self.tries[host].items()):
            needed = failures_needed(passed, False, all(one is HUNG for _, one in tries))
            failed = len(tries) >= needed and all(one is not UP for _, one in tries)
            if failed and previous:
                return max(previous, tries[needed - 1][0])
            previous, passed = tries[needed - 1][0] if failed else None, not failed
        return None


@pytest.mark.parametrize("servers", [10, 100])
@pytest.mark.parametrize("dies_at", range(60, 90, 7))
@pytest.mark.parametrize("neighbour_hangs_at", [0, 60, 95, 1000])
def test_an_outage_is_known_in_time_even_beside_a_hung_server(servers, dies_at, neighbour_hangs_at):
    def state(host, at):
        if host == "own-0.test":
            return DOWN if at >= dies_at + 0.9 else UP
        return HUNG if host == "own-1.test" and at >= neighbour_hangs_at else UP

    fleet = Watching(named("own", servers, every=30), state).run(220)
    assert fleet.outage_known_at("own-0.test") - dies_at < 57
    if neighbour_hangs_at < 100:
        assert fleet.outage_known_at("own-1.test") - neighbour_hangs_at < 105
    assert fleet.closed == fleet.rounds[: len(fleet.closed)]


@pytest.mark.parametrize("seen", [DOWN, HUNG])
@pytest.mark.parametrize("stops_at", range(40, 62))
def test_a_restart_of_20_seconds_is_no_outage(seen, stops_at):
    def state(host, at):
        return seen if host == "own-0.test" and stops_at <= at <= stops_at + 20 else UP

    assert Watching(named("own", 10, every=30), state).run(200).outage_known_at("own-0.test") is None


@pytest.mark.parametrize("every", [10, 30, 60])
@pytest.mark.parametrize("hangs_for", range(40, 130, 12))
def test_no_further_try_can_undo_an_outage_once_it_is_known(every, hangs_for):
    def state(host, at):
        return HUNG if host == "own-0.test" and 59 <= at < 59 + hangs_for else UP

    fleet, passed = Watching(named("own", 3, every=every), state).run(300), False
    for _, tries in sorted(fleet.tries["own-0.test"].items()):
        assert len(tries) <= failures_needed(passed, False, True)
        passed = any(seen is UP for _, seen in tries)


def test_a_round_is_cut_short_once_for_a_new_failure_and_a_dead_server_then_gets_one_try():
    fleet = Watching(named("own", 3, every=30), lambda host, at: DOWN if at > 20 and "0" in host else UP)
    fleet.run(200)
    assert [(round.start - START, round.seconds) for round in fleet.rounds][:4] == [
        (0, 30),
        (30, 21),
        (51, 30),
        (81, 30),
    ]
    assert [len(tries) for tries in fleet.tries["own-0.test"].values()] == [1, 2, 2, 2, 2, 2, 1]
    assert all(batch.urgent for batch in fleet.batches)


def test_each_interval_has_rounds_of_its_own_and_no_two_rounds_start_together():
    endpoints = named("often", 2, every=10) + named("seldom", 2, every=30)
    fleet = Watching([replace(endpoint, tier="slow") for endpoint in endpoints]).run(120)
    assert (len(fleet.tries["often-0.test"]), len(fleet.tries["seldom-0.test"])) == (12, 4)
    assert len({round.start for round in fleet.rounds}) == len(fleet.rounds)


def test_a_server_that_leaves_sessions_open_is_checked_less_often():
    leaky = CheckSummary(outcome="up", leaves_session=True)
    fleet = Watching(named("own", 2, every=30), lambda host, at: leaky if "0" in host else UP).run(360)
    assert (len(fleet.tries["own-0.test"]), len(fleet.tries["own-1.test"])) == (3, 12)
