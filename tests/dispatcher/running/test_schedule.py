from collections import Counter, defaultdict

import pytest

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.catalog.robots import Robots
from dispatcher.planning.hints import Hint
from dispatcher.planning.planner import assign_regions, spread
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import BATCH_PACE, Timing
from dispatcher.running.open_round import OpenRound
from dispatcher.running.schedule import Schedule
from muster_core.catalog.robots import robots_origin
from muster_core.records.jobs import CheckSummary, KnownChains, Report

TIMING = Timing(1800, 20)
START = 1_800_000_000
UP, DOWN = (
    CheckSummary(outcome="up", era="modern", tool_hash="h"),
    CheckSummary(outcome="down", reason="refused"),
)


class Fleet:
    """Plays the workers' part, a second at a time."""

    def __init__(self, hosts, regions="ab", span=None, scheme="https"):
        self.regions = list(regions)
        self.span = span or TIMING.span(len(hosts))
        self.endpoints = endpoints_on(hosts, scheme)
        self.schedule = Schedule(TIMING, defaultdict(Hint), 1, Robots())
        for origin in {robots_origin(endpoint.url) for endpoint in self.endpoints}:
            self.schedule.robots.finish_reading(origin, {origin: ""}, True, START)
        self.sent = []
        self.open(START)

    def open(self, start):
        self.now = start
        checks = assign_regions(self.endpoints, self.schedule.hints, Regions(self.regions), start)
        spread(checks, self.schedule.hints, self.schedule.host_gap, start, self.span)
        self.schedule.open(OpenRound(start, TIMING, Regions(self.regions), len(checks)), checks, start)

    def step(self, answer):
        batches = self.schedule.release(self.now, self.regions)
        for batch in batches:
            self.sent += [(self.now + job.delay, batch.region, job) for job in batch.jobs]
            results = [answer(batch.region, job) for job in batch.jobs]
            self.schedule.absorb(Report(batch=batch.id, results=results), self.now)
        self.now += 1
        return batches

    def finish(self, answer):
        while not self.schedule.take_closed(self.now):
            self.step(answer)
        sent, self.sent = self.sent, []
        return sent


def endpoints_on(hosts, scheme="https"):
    return [Endpoint(f"{scheme}://{host}/{n}", None, host, host, "standard") for n, host in enumerate(hosts)]


def providers(count):
    return [f"h{number}.test" for number in range(count)]


@pytest.mark.parametrize(
    "seen, attempts",
    [
        (UP, [1]),
        (CheckSummary(outcome="gated", reason="login_required"), [1]),
        (CheckSummary(outcome="unmeasured", reason="throttled"), [1]),
        (CheckSummary(outcome="unmeasured", reason="edge_blocked"), [1, 2]),
        (CheckSummary(outcome="degraded", reason="session_lost"), [1, 2]),
        (DOWN, [1, 2]),
    ],
)
def test_failures_and_bot_challenges_are_confirmed_once_from_another_region(seen, attempts):
    sent = Fleet(providers(1)).finish(lambda *_: seen)
    assert [job.attempt for _, _, job in sent] == attempts
    assert len({region for _, region, _ in sent}) == len(attempts)


def test_each_try_has_the_deadline_and_the_urgency_of_its_kind():
    answers = iter([CheckSummary(outcome="unmeasured", reason="probe_stalled"), DOWN, DOWN])
    sent = Fleet(providers(1)).finish(lambda *_: next(answers))
    assert [(job.kind, job.attempt, job.deadline - START, job.urgent) for _, _, job in sent] == [
        ("first", 1, 1800, False),
        ("makeup", 2, 1840, False),
        ("confirmation", 3, 1880, True),
    ]


def test_one_region_confirms_its_own_failure_a_little_later():
    (first, _, _), (second, region, _) = Fleet(providers(1), "a").finish(lambda *_: DOWN)
    assert region == "a"
    assert 4 < second - first < 10


def test_confirmations_avoid_a_region_that_is_failing_everything():
    fleet = Fleet(providers(600), "abc")
    sent = fleet.finish(lambda region, job: DOWN if region == "b" or job.url.endswith("0") else UP)
    confirming = {region for _, region, job in sent if job.attempt == 2}
    assert confirming == {"a", "c"}


def test_the_next_round_carries_what_was_learned_and_is_not_deep():
    fleet = Fleet(providers(1))
    ((_, _, first),) = fleet.finish(lambda *_: UP)
    fleet.open(START + 1800)
    ((_, _, second),) = fleet.finish(lambda *_: UP)
    assert (first.era, first.deep, first.tool_hash) == ("unknown", True, None)
    assert (second.era, second.deep, second.tool_hash) == ("modern", False, "h")


def test_a_check_that_never_finds_room_is_dropped_at_the_round_s_end():
    fleet = Fleet(providers(1))
    sent = fleet.finish(lambda *_: None)
    assert len(sent) > 1
    assert sent[-1][0] <= START + 1800 and fleet.now < START + 1810


def test_a_lost_batch_is_sent_again_only_once():
    fleet = Fleet(providers(1))
    for now in (START, START + 50):
        (batch,) = fleet.schedule.release(now, fleet.regions)
        fleet.schedule.give_up(batch.id, now + 50)
    assert fleet.schedule.release(START + 100, fleet.regions) == []
    assert len(fleet.schedule.take_closed(START + 100)) == 1


def test_a_report_that_comes_twice_is_confirmed_once():
    fleet = Fleet(providers(1))
    (batch,) = fleet.step(lambda *_: DOWN)
    fleet.schedule.absorb(Report(batch=batch.id, results=[DOWN]), fleet.now)
    assert [job.attempt for _, _, job in fleet.finish(lambda *_: DOWN)] == [1, 2]


def test_a_confirmation_stuck_in_a_dead_region_is_sent_elsewhere():
    fleet = Fleet(providers(1), "abc")
    fleet.step(lambda *_: DOWN)
    (stuck,) = fleet.schedule.release(START + 6, fleet.regions)
    fleet.schedule.give_up(stuck.id, START + 40, started=False)
    (batch,) = fleet.schedule.release(START + 40, [r for r in fleet.regions if r != stuck.region])
    assert batch.region != stuck.region and batch.jobs[0].attempt == 2


def test_a_stall_is_followed_by_no_burst():
    fleet = Fleet(providers(6000))
    fleet.step(lambda *_: UP)
    fleet.now += 200
    assert sum(len(batch.jobs) for batch in fleet.step(lambda *_: UP)) < 150
    assert len(fleet.finish(lambda *_: UP)) == 6000


@pytest.mark.slow
def test_a_million_endpoints_go_in_batches_of_an_even_pace():
    """Every batch has a server that hangs, and one first check in six is confirmed."""
    fleet, pace, seconds = Fleet([], "ab"), 1_000_000 / TIMING.span(1_000_000), 90
    hosts = [f"h{n % 20_000}.test" for n in range(int(pace * seconds))]
    for origin in {f"https://{host}" for host in hosts}:
        fleet.schedule.robots.finish_reading(origin, {origin: ""}, True, START)
    checks = assign_regions(endpoints_on(hosts), fleet.schedule.hints, Regions(fleet.regions), START)
    for number, check in enumerate(checks):
        check.due = START + number / pace
    fleet.schedule.open(OpenRound(START, TIMING, Regions(fleet.regions), len(checks)), checks, START)
    running, starts = [], Counter()
    for now in range(START, START + seconds):
        for end, batch in running:
            if end == now:
                results = [DOWN if number % 6 == 0 else UP for number in range(len(batch.jobs))]
                fleet.schedule.absorb(Report(batch=batch.id, results=results), now)
        for batch in fleet.schedule.release(now, fleet.regions):
            length = max(job.delay for job in batch.jobs) + TIMING.timeout
            running.append((now + int(length) + 1, batch))
            starts.update((batch.id, int(job.delay)) for job in batch.jobs)
    assert starts.total() > len(checks) * 1.05
    assert max(starts.values()) < 1.2 * BATCH_PACE


def test_the_batches_of_a_busy_region_share_no_host():
    fleet = Fleet([f"h{n % 500}.test" for n in range(1400)], "a", span=5)
    batches = fleet.schedule.release(START, ["a"])
    assert len(batches) == 3
    assert sum(len({job.host for job in batch.jobs}) for batch in batches) == 500


def test_the_time_that_a_large_plan_takes_is_followed_by_no_burst():
    fleet = Fleet(providers(70_000), "a")
    (batch,) = fleet.schedule.release(START + 9, ["a"])
    assert sum(job.delay < 1 for job in batch.jobs) < 100


def test_a_check_that_fails_after_the_round_s_end_is_confirmed_wherever_it_stood_in_its_batch():
    fleet = Fleet(providers(1))
    (batch,) = fleet.schedule.release(START + 5, fleet.regions)
    batch.jobs[0].delay = 14
    fleet.now = START + TIMING.round_seconds + TIMING.timeout + 5
    fleet.schedule.absorb(Report(batch=batch.id, results=[DOWN]), fleet.now)
    ((start, _, job),) = fleet.finish(lambda *_: UP)
    assert job.attempt == 2 and start < job.deadline


def test_the_hosts_that_share_a_batch_differ_from_round_to_round():
    fleet = Fleet(providers(600), "a", span=2)
    first_batches = set()
    for number in range(1, 11):
        first, _, *_ = fleet.step(lambda *_: UP)
        first_batches.add(frozenset(job.host for job in first.jobs))
        fleet.finish(lambda *_: UP)
        fleet.open(START + number * 1800)
    assert len(first_batches) == 10


def test_a_job_carries_the_chains_that_the_last_check_reported():
    fleet, chains = Fleet(["a.test"]), KnownChains((b"fingerprint",))
    fleet.finish(lambda *_: CheckSummary(outcome="up", chains=chains))
    fleet.open(START + 1800)
    assert [job.chains for _, _, job in fleet.finish(lambda *_: UP)] == [chains]
