"""A server that sleeps when idle is given time to wake before its round is settled."""

from datetime import UTC, datetime

import pytest

from dispatcher.planning.hints import load_hints
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.open_round import OpenRound
from dispatcher.running.rounds import resume_round
from muster_core.method.tries import DAY, SLEEPING_PLATFORMS, may_be_waking
from muster_core.records.check import Check
from muster_core.records.jobs import CheckSummary, Report
from muster_core.records.plan import PlannedCheck
from tests.dispatcher.running.test_schedule import DOWN, START, TIMING, UP, Fleet, providers
from workers.probe.responders.vendors import VENDORS

HANGS = CheckSummary(outcome="down", reason="read_timeout", silent=True, witnessed=True, waking=True)
UNWITNESSED = CheckSummary(outcome="down", reason="read_timeout", silent=True, waking=True)
DROPS = CheckSummary(outcome="down", reason="connect_timeout", silent=True, witnessed=True, waking=True)
STARTS = CheckSummary(outcome="down", reason="waking_up", waking=True)


def play(fleet, asleep=HANGS, wakes_after=70):
    """Run the open round against a server that its first check wakes. A timeout takes its full time."""
    tries, running = [], []
    while not fleet.schedule.take_closed(fleet.now):
        for batch in fleet.schedule.release(fleet.now, fleet.regions):
            (job,) = batch.jobs
            began = fleet.now + job.delay
            seen = UP if tries and began >= tries[0][0] + wakes_after else asleep
            tries.append((began, batch.region, job, seen))
            assert began <= job.deadline
            running.append((began + seen.silent * TIMING.timeout, Report(batch=batch.id, results=[seen])))
        for end, report in running:
            if end <= fleet.now:
                fleet.schedule.absorb(report, fleet.now)
        fleet.now += 1
    return tries


def passes_as_slow(tries):
    _, _, job, seen = tries[-1]
    return seen is UP and job.seemed_asleep


@pytest.mark.parametrize("regions", ["a", "ab", "abc"])
@pytest.mark.parametrize("asleep", [HANGS, UNWITNESSED, DROPS, STARTS])
def test_a_sleeping_server_passes_in_every_round_and_is_hidden_from_no_region(regions, asleep):
    fleet = Fleet(providers(1), regions)
    for number in range(1, 5):
        tries = play(fleet, asleep)
        assert tries[-1][3] is UP and tries[-1][0] - tries[0][0] < 110
        assert passes_as_slow(tries) or asleep is DROPS
        fleet.open(START + number * 1800)
    assert not fleet.schedule.hints[fleet.endpoints[0].url].hidden_from


def test_a_server_that_never_wakes_gets_one_late_try_on_top_of_those_that_settle_it():
    tries = play(Fleet(providers(1)), wakes_after=DAY)
    assert [job.kind for _, _, job, _ in tries] == ["first", "confirmation", "late"]
    assert tries[-1][0] - tries[0][0] == pytest.approx(75, abs=1)


def test_another_kind_of_failure_is_not_waited_for():
    assert len(play(Fleet(providers(1)), DOWN)) == 2


def test_a_pass_on_a_confirmation_shows_a_slow_start_unless_no_connection_was_made():
    assert passes_as_slow(play(Fleet(providers(1)), HANGS, wakes_after=22))
    assert not passes_as_slow(play(Fleet(providers(1)), DROPS, wakes_after=22))


@pytest.mark.parametrize("passed_before", [False, True])
def test_a_first_check_in_the_last_second_of_its_round_gets_the_late_try(passed_before):
    fleet = Fleet(providers(1))
    fleet.schedule.hints[fleet.endpoints[0].url].passing = passed_before or None
    fleet.now = START + 1799
    assert passes_as_slow(play(fleet))


def test_a_failure_stands_if_its_late_try_finds_no_room():
    fleet = Fleet(providers(1))
    sent = fleet.finish(lambda _, job: None if job.kind == "late" else STARTS)
    assert [job.kind for _, _, job in sent[:3]] == ["first", "confirmation", "late"]
    assert fleet.schedule.hints[fleet.endpoints[0].url].failing_since == START


def test_a_long_failing_server_is_waited_for_once_a_day_and_then_keeps_passing():
    fleet = Fleet(providers(1))

    def rounds(first, last, wakes_after):
        for hour in range(first, last):
            fleet.open(START + hour * 3600)
            yield play(fleet, wakes_after=wakes_after)

    play(fleet, wakes_after=DAY)
    assert {len(tries) for tries in rounds(1, 24, DAY)} == {3}
    assert sorted(len(tries) for tries in rounds(24, 48, DAY)) == [1] * 23 + [2]
    passed = [passes_as_slow(tries) for tries in rounds(48, 80, 70)]
    assert passed[23] and passed == sorted(passed)


def test_a_successor_makes_the_late_try_at_its_time(store):
    fleet, at = Fleet(providers(1)), datetime.fromtimestamp(START, UTC)
    fleet.finish(lambda *_: UP)
    fleet.schedule.hints.clear()
    url = fleet.endpoints[0].url
    seen = {"outcome": "down", "reason": "server_error", "platform": "railway", "statuses": [None, 502]}
    made = [
        Check(url=url, round=at, region=region, attempt=attempt, checked_at=at, deep=True, **seen)
        for attempt, region in enumerate("ab", 1)
    ]
    store.insert("raw_checks", made)
    store.insert("raw_planned_checks", [PlannedCheck(url, at, "a", "", "")])
    fleet.now = START + 30
    fleet.schedule.hints.update(load_hints(store, START, fleet.now))
    round = OpenRound(START, TIMING, Regions(fleet.regions), 1)
    resume_round(fleet.schedule, store, round, fleet.endpoints, fleet.now)
    ((began, _, job),) = fleet.finish(lambda *_: UP)
    assert (began, job.attempt, job.seemed_asleep) == (START + 75, 3, True)


@pytest.mark.parametrize(
    ("round", "timeout", "wait"), [(1800, 20, 75), (1800, 60, 75), (1800, 4, 15), (30, 20, 30)]
)
def test_the_wait_is_shorter_with_a_short_timeout_or_round(round, timeout, wait):
    assert Timing(round, timeout).waking == wait


def test_a_gateway_error_is_waited_for_only_on_a_platform_that_stops_idle_servers():
    assert {*SLEEPING_PLATFORMS} <= {*VENDORS}
    assert may_be_waking("server_error", "railway", [502])
    assert not may_be_waking("server_error", "railway", [500])
    assert not may_be_waking("server_error", None, [503])
