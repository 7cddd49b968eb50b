"""The real schedule and pacer, with simulated time and workers."""

import heapq
from collections import Counter, defaultdict
from itertools import count, pairwise

import pytest
from redis import Redis

from benchmarks.population import population
from dispatcher.catalog.endpoints import Endpoint
from dispatcher.catalog.robots import Robots
from dispatcher.planning.hints import Hint
from dispatcher.planning.planner import assign_regions, select_due, spread
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.backlog import Backlog
from dispatcher.running.open_round import OpenRound
from dispatcher.running.schedule import Schedule
from muster.local.redis import local_redis
from muster_core.catalog.endpoint import provider_of
from muster_core.catalog.robots import robots_origin
from muster_core.records.jobs import CheckSummary, Job, Report
from tests.simulated_clock import clocked_pacer
from workers.batch import first_request

TIMING = Timing(1800, 20)
START = 1_800_000_000
REGIONS = Regions(["a", "b", "c"])
ADDRESSES = ["192.0.2.1", "2001:db8::1"]
UP, DOWN = CheckSummary(outcome="up"), CheckSummary(outcome="down")


@pytest.fixture
def redis(tmp_path):
    with local_redis(tmp_path) as url, Redis.from_url(url) as redis:
        yield redis


class OneAddress:
    """Every name leads to the same addresses, and every batch has a server that hangs."""

    def __init__(self, redis, endpoints, answer=lambda job, now: UP):
        self.endpoints, self.answer = endpoints, answer
        self.schedule = Schedule(TIMING, defaultdict(Hint), 1, Robots())
        self.pacer, self.clock = clocked_pacer(redis)

    def run_round(self, start):
        self.made, self.lookups, self.reads = [], 0, Counter()
        schedule, jobs, reports, order = self.schedule, [], [], count()
        due, self.deferred = select_due(self.endpoints, schedule.hints, schedule.host_gap, TIMING, start)
        checks = assign_regions(due, schedule.hints, REGIONS, start)
        spread(checks, schedule.hints, schedule.host_gap, start, TIMING.span(len(checks)))
        schedule.open(OpenRound(start, TIMING, REGIONS, len(checks)), checks, start)
        for second in count(start):
            while reports and reports[0][0] <= second:
                schedule.absorb(reports.pop(0)[1], second)
            if schedule.take_closed(second):
                return
            for batch in schedule.release(second, REGIONS.healthy):
                size = len(batch.jobs)
                report = Report(batch=batch.id, results=[None] * size, addresses=[ADDRESSES] * size)
                reports.append((second + TIMING.window + TIMING.timeout, report))
                for index, job in enumerate(batch.jobs):
                    heapq.heappush(jobs, (second + job.delay, next(order), batch, job, index, report))
            # Like a worker, this reserves four times a second.
            for now in (second + 0.25, second + 0.5, second + 0.75, second + 1):
                gathered = []
                while jobs and jobs[0][0] < now:
                    gathered.append(heapq.heappop(jobs))
                if gathered:
                    self.work(gathered, now)

    def work(self, gathered, now):
        self.clock.now = now
        self.lookups += len(gathered)
        requests = [
            first_request(batch, job, ADDRESSES, due - now, job.deadline - now)
            for due, _, batch, job, *_ in gathered
        ]
        for (*_, job, index, report), delay in zip(gathered, self.pacer.reserve(requests), strict=True):
            if delay is None:
                continue
            if job.read_robots:
                self.reads[robots_origin(job.url)] += 1
                report.robots[robots_origin(job.url)] = ""
            self.made.append((now + delay, job))
            seen = report.results[index] = self.answer(job, now + delay)
            if seen.retry_after is not None:
                self.pacer.hold(job.host, delay + seen.retry_after)

    def least_gap(self, host=None):
        moments = sorted(moment for moment, job in self.made if host in (None, job.host))
        return min(later - earlier for earlier, later in pairwise(moments))

    def tried(self, attempt):
        return {job.url for _, job in self.made if job.attempt == attempt}


def endpoint(host, name=""):
    return Endpoint(f"https://{host}/{name}", None, host, provider_of(host), "standard")


def gateway(size):
    return [endpoint("gateway.test", n) for n in range(size)]


@pytest.mark.slow
def test_the_registry_fits_a_round_on_one_address_from_the_first(redis):
    endpoints = [endpoint(server.host, server.name) for server in population(10_602, {"modern": 1})]
    failing = {endpoint.url for endpoint in endpoints[::6]}
    fleet = OneAddress(redis, endpoints, lambda job, _: DOWN if job.url in failing else UP)
    for start in (START, START + 1900):
        fleet.run_round(start)
        # The largest host lacks room for all of its confirmations, as it would on an address of its own.
        assert "192.0.2.1" not in fleet.deferred
        assert len(fleet.tried(1)) == 10_602 - (0 if start == START else sum(fleet.deferred.values()))
        assert fleet.tried(2) == fleet.tried(1) & failing
        assert fleet.least_gap() > 0.0999 and fleet.least_gap("mcp.gateway-0.test") > 0.9999
        assert fleet.lookups < (2 if start == START else 1.1) * len(fleet.made)
        # An origin's own time of day for reading may come just after its first read.
        assert max(fleet.reads.values()) <= 2 and fleet.reads.total() < 1.01 * len(fleet.reads)


@pytest.mark.slow
def test_a_farm_too_large_for_a_round_is_covered_in_turn_and_starves_no_neighbour(redis):
    alone = endpoint("alone.test")
    fleet, checked = OneAddress(redis, [alone, *(endpoint(f"{n}.farm.test") for n in range(25_000))]), []
    for start in (START, START + 1900):
        fleet.run_round(start)
        checked.append({job.url for _, job in fleet.made})
        assert fleet.least_gap() > 0.0999 and fleet.lookups < 2 * len(fleet.endpoints)
    assert len(checked[0] | checked[1]) == 25_001 and alone.url in checked[1]
    assert fleet.deferred == {"192.0.2.1": 25_001 - 14_400} and len(checked[1]) == 14_400


def test_confirmations_keep_the_host_rate(redis):
    fleet = OneAddress(redis, gateway(100), lambda *_: DOWN)
    fleet.run_round(START)
    assert len(fleet.tried(1)) == len(fleet.tried(2)) == 100 and fleet.least_gap() > 0.9999


def test_a_host_that_throttled_and_then_died_is_checked_in_full_in_the_next_round(redis):
    throttled = CheckSummary(outcome="unmeasured", reason="throttled", retry_after=5)
    fleet = OneAddress(redis, gateway(100), lambda *_: throttled)
    fleet.run_round(START)
    fleet.answer, start = lambda *_: DOWN, START + 1900
    fleet.run_round(start)
    assert fleet.deferred == {} and len(fleet.tried(2)) == 100
    assert max(moment for moment, _ in fleet.made) < start + 400


def test_names_with_differing_addresses_are_counted_at_the_one_that_they_crowd():
    backlog = Backlog(1)
    for own in ("192.0.2.1", "192.0.2.2"):
        backlog.join(Job(url="", host=own), [own, "192.0.2.9"], 0)
    assert backlog.most_crowded(["192.0.2.2", "192.0.2.9"]) == "192.0.2.9"


def test_checks_that_were_handed_back_return_at_the_rates_and_urgent_ones_first():
    backlog = Backlog(10)
    jobs = [
        *(Job(url="", host=host) for host in "aabc"),
        Job(url="", host="a", kind="confirmation", urgent=True),
    ]
    assert [backlog.join(job, ["192.0.2.1"], 0) for job in jobs] == [0, 10, 2, 3, 0]
