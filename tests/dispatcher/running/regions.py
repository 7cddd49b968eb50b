"""Plays several regions against the real `Schedule`, and counts the verdicts that follow from their rows."""

from collections import defaultdict
from zlib import crc32

from msgspec.structs import replace

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.catalog.robots import Robots
from dispatcher.planning.hints import Hint
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.open_round import OpenRound
from dispatcher.running.rounds import begin_round
from dispatcher.running.schedule import Schedule
from muster_core.broker.client import JoinedRegion
from muster_core.catalog.robots import robots_origin
from muster_core.method.tries import failures_needed
from muster_core.records.jobs import KINDS, CheckSummary, Report

TIMING = Timing(1800, 20)
START = 1_800_000_000
DOWN = CheckSummary(outcome="down", reason="server_error")
SILENT = CheckSummary(outcome="down", reason="host_unreachable", silent=True, witnessed=True)
THROTTLED = CheckSummary(outcome="unmeasured", reason="throttled", retry_after=300)


def served_by(server):
    return CheckSummary(outcome="up", answerer=crc32(server.encode()) | 1)


def truth(region, job):
    """What an honest region sees: each host is a server of its own, and those named dead are down."""
    return DOWN if job.host.startswith("dead") else served_by(job.host)


def named(prefix, count, **fields):
    """Return public endpoints, each of a provider of its own."""
    hosts = (f"{prefix}-{number}.test" for number in range(count))
    endpoints = (Endpoint(f"http://{host}/mcp", None, host, host, "standard") for host in hosts)
    return [replace(endpoint, **{"known_public": True} | fields) for endpoint in endpoints]


class Stored(list):
    """Takes the spool's place, and keeps the rows."""

    def write(self, table, rows):
        self += [row for row in rows if table == "round_decisions"]


class Regional:
    def __init__(self, endpoints, regions="ab", robots_read=True):
        self.endpoints, self.live, self.on_trial = endpoints, list(regions), []
        self.schedule = Schedule(TIMING, defaultdict(Hint), 1, Robots())
        self.start, self.lag = START - TIMING.round_seconds, {}
        self.rules = ""
        for origin in {robots_origin(endpoint.url) for endpoint in endpoints if robots_read}:
            self.schedule.robots.finish_reading(origin, {origin: ""}, True, START)

    def join_as_partner(self, region):
        self.schedule.joined[region] = JoinedRegion(True, "key")

    def open(self):
        self.now = self.start = self.start + TIMING.round_seconds
        self.batches, self.rows, self.void_holds, self.decisions = [], defaultdict(list), [], Stored()
        healthy = [region for region in self.live if region not in self.on_trial]
        partners = [name for name, region in self.schedule.joined.items() if region.partner]
        due, forbidden = self.schedule.robots.split(self.endpoints)
        self.round = OpenRound(self.start, TIMING, Regions(healthy, self.on_trial, partners), len(due))
        begin_round(self.schedule, self.decisions, self.round, due, forbidden, 100)

    def step(self, answer=truth):
        for batch in self.schedule.release(self.now, [*self.live]):
            self.batches.append(batch)
            self.answer(batch, answer)
        self.round.store_lying(self.decisions)
        self.now += TIMING.window

    def answer(self, batch, answer):
        report = Report(batch=batch.id, results=[], lag=self.lag.get(batch.region, 0))
        for job in batch.jobs:
            report.results.append(seen := answer(batch.region, job) if KINDS[job.kind].checks else None)
            if job.read_robots:
                report.robots[robots_origin(job.url)] = self.rules
            if seen:
                self.rows[job.url].append((batch.region, job, seen))
            if seen and seen.retry_after:
                report.throttled[job.host] = seen.retry_after
        self.void_holds += self.schedule.absorb(report, self.now)

    def finish(self, answer=truth):
        while not self.schedule.take_closed(self.now):
            self.step(answer)
        return self.verdicts()

    def run(self, answer=truth):
        self.open()
        return self.finish(answer)

    @property
    def discounted(self):
        return {decision.region for decision in self.decisions}

    def jobs_in(self, region):
        return [job for batch in self.batches if batch.region == region for job in batch.jobs]

    def verdicts(self):
        """Count the round's verdicts. A failure needs two regions, or a row that says no other is left."""
        counts = defaultdict(int)
        for endpoint in self.endpoints:
            rows = [row for row in self.rows[endpoint.url] if row[0] not in self.discounted]
            failed = [region for region, _, seen in rows if seen.outcome == "down"]
            last = any(job.last_region for _, job, _ in self.rows[endpoint.url])
            settled = len(failed) >= failures_needed(False, False, False) and (last or len({*failed}) > 1)
            passed = any(seen.outcome == "up" for *_, seen in rows)
            counts["pass" if passed else "fail" if settled else "unmeasured"] += 1
        return dict(counts)
