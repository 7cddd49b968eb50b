from collections import defaultdict

import pytest

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.catalog.robots import Robots
from dispatcher.planning.hints import DAY, Hint
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.open_round import OpenRound
from dispatcher.running.schedule import Schedule
from muster_core.records.jobs import CheckSummary, Report

TIMING = Timing(1800, 20)
START = 1_800_000_000
ORIGIN = "https://gateway.test"


@pytest.fixture
def schedule():
    schedule = Schedule(TIMING, defaultdict(Hint), 0.1, Robots())
    checks = [
        PendingCheck(
            Endpoint(f"{ORIGIN}/masked-{n}", f"{ORIGIN}/real-{n}", "gateway.test", "", "standard"), START, at
        )
        for n, at in enumerate("abc")
    ]
    for place, check in enumerate(checks):
        check.due = START + place / 2
    schedule.open(OpenRound(START, TIMING, Regions(list("abc")), 3), checks, START)
    return schedule


def released(schedule, seconds):
    return [job for batch in schedule.release(START + seconds, "abc") for job in batch.jobs]


def answer(schedule, seen, robots):
    (batch,) = schedule.in_flight
    schedule.absorb(Report(batch=batch, results=[seen], robots=robots), START + 20)


def test_other_checks_wait_for_the_first_read_and_obey_it_by_their_real_urls(schedule):
    assert [(job.read_robots, job.first_read) for job in released(schedule, 0)] == [(True, True)]
    assert released(schedule, 15) == []
    answer(schedule, CheckSummary(outcome="up"), {ORIGIN: "Disallow: /real-1"})
    assert [(job.url, job.read_robots) for job in released(schedule, 20)] == [(f"{ORIGIN}/masked-2", False)]


def test_a_read_that_is_stuck_in_a_queue_passes_to_another_check(schedule):
    released(schedule, 0)
    assert [job.first_read for job in released(schedule, 60)] == [True]


def test_a_name_that_leads_nowhere_holds_nothing_up_and_is_still_unread(schedule):
    released(schedule, 0)
    answer(schedule, CheckSummary(outcome="unmeasured", reason="resolver_unreachable"), {})
    assert [job.first_read for job in released(schedule, 20)] == [True, True]


def test_a_throttled_first_read_is_tried_once_more_and_later_failures_keep_the_rules():
    robots, endpoint = Robots(), Endpoint(f"{ORIGIN}/mcp", None, "gateway.test", "", "standard")
    for unread in (True, False):
        robots.finish_reading(ORIGIN, {ORIGIN: None}, False, START)
        assert robots.never_read(ORIGIN) is unread
    robots.finish_reading(ORIGIN, {ORIGIN: "Disallow: /"}, False, START + DAY)
    robots.finish_reading(ORIGIN, {ORIGIN: None}, False, START + 2 * DAY)
    assert robots.forbid(endpoint)
