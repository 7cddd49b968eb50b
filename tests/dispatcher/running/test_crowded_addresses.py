"""The real schedule and pacer, with simulated time and workers."""

import heapq
from collections import Counter, defaultdict
from itertools import count, pairwise

import pytest

from benchmarks.population import population
from dispatcher.catalog.endpoints import Endpoint
from dispatcher.catalog.robots import Robots
from dispatcher.planning.hints import Hint
from dispatcher.planning.planner import assign_regions, select_due, spread
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.addresses import Addresses
from dispatcher.running.hosts import Hosts
from dispatcher.running.open_round import OpenRound
from dispatcher.running.schedule import Schedule
from muster_core.catalog.endpoint import provider_of
from muster_core.catalog.robots import robots_origin
from muster_core.records.jobs import CheckSummary, Report
from workers.batch import first_request
from workers.pacing import LocalPacer

TIMING = Timing(1800, 20)
START = 1_800_000_000
REGIONS = Regions(["a", "b", "c"])
ADDRESSES = ["192.0.2.1", "2001:db8::1"]


class OneAddress:
    """Every name leads to the same addresses, and every batch has a server that hangs."""

    def __init__(self, endpoints, failing=()):
        self.endpoints, self.failing = endpoints, failing
        self.now = START
        self.schedule = Schedule(TIMING, defaultdict(Hint), Hosts(1), Robots())
        self.pacer = LocalPacer(lambda: self.now)

    def run_round(self, start):
        self.made, self.lookups, self.reads = [], 0, Counter()
        schedule, jobs, reports, order = self.schedule, [], [], count()
        due, self.deferred = select_due(self.endpoints, schedule.hints, schedule.hosts, TIMING, start)
        checks = assign_regions(due, schedule.hints, REGIONS, start)
        spread(checks, schedule.hints, schedule.hosts, start, TIMING.span(len(checks)))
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
                    heapq.heappush(jobs, (second + job.delay, next(order), batch, index, report))
            while jobs and jobs[0][0] < second + 1:
                self.now, _, *job = heapq.heappop(jobs)
                self.work(*job)

    def work(self, batch, index, report):
        job = batch.jobs[index]
        self.lookups += 1
        (delay,) = self.pacer.reserve([first_request(batch, job, ADDRESSES, 0, job.deadline - self.now)])
        if delay is None:
            return
        if job.read_robots:
            self.reads[robots_origin(job.url)] += 1
            report.robots[robots_origin(job.url)] = ""
        self.made.append((self.now + delay, job))
        report.results[index] = CheckSummary(outcome="down" if job.url in self.failing else "up")

    def least_gap(self, host=None):
        moments = sorted(moment for moment, job in self.made if host in (None, job.host))
        return min(later - earlier for earlier, later in pairwise(moments))


def endpoint(host, name=""):
    return Endpoint(f"https://{host}/{name}", None, host, provider_of(host), "standard")


@pytest.mark.slow
def test_the_registry_fits_a_round_on_one_address_from_the_first():
    endpoints = [endpoint(server.host, server.name) for server in population(10_602, {"modern": 1})]
    fleet = OneAddress(endpoints, failing={endpoint.url for endpoint in endpoints[::6]})
    for start in (START, START + 1900):
        fleet.run_round(start)
        # The largest host lacks room for all of its confirmations, as it would on an address of its own.
        assert "192.0.2.1" not in fleet.deferred
        first = {job.url for _, job in fleet.made if job.attempt == 1}
        assert len(first) == 10_602 - (0 if start == START else sum(fleet.deferred.values()))
        assert {job.url for _, job in fleet.made if job.attempt == 2} == first & fleet.failing
        assert fleet.least_gap() > 0.0999 and fleet.least_gap("mcp.gateway-0.test") > 0.9999
        assert fleet.lookups < (2 if start == START else 1.1) * len(fleet.made)
        # An origin's own time of day for reading may come just after its first read.
        assert max(fleet.reads.values()) <= 2 and fleet.reads.total() < 1.01 * len(fleet.reads)


@pytest.mark.slow
def test_a_farm_too_large_for_a_round_is_covered_in_turn_and_starves_no_neighbour():
    alone = endpoint("alone.test")
    fleet, checked = OneAddress([alone, *(endpoint(f"{n}.farm.test") for n in range(25_000))]), []
    for start in (START, START + 1900):
        fleet.run_round(start)
        checked.append({job.url for _, job in fleet.made})
        assert fleet.least_gap() > 0.0999 and fleet.lookups < 2 * len(fleet.endpoints)
    assert len(checked[0] | checked[1]) == 25_001 and alone.url in checked[1]
    assert fleet.deferred == {"192.0.2.1": 25_001 - 14_400} and len(checked[1]) == 14_400


def test_names_with_differing_addresses_are_booked_at_the_one_that_they_crowd():
    addresses = Addresses(0.1)
    addresses.tightest(["192.0.2.1", "192.0.2.9"], handed_back=True)
    assert addresses.tightest(["192.0.2.2", "192.0.2.9"], handed_back=True) == "192.0.2.9"


def test_a_queue_moves_back_for_a_check_that_jumps_it():
    addresses = Addresses(1)
    _, second = addresses.join("x", 0), addresses.join("x", 0)
    addresses.jump("x", 0.5)
    assert (second.moment, addresses.moved(second).moment, addresses.join("x", 1).moment) == (1, 2, 3)
