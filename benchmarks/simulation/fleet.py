"""Simulates a fleet that checks the simulated servers round by round.

The dispatcher's own code plans each check's region, keeps the tally of each region, catches regions that
lie, and asks for further tries. This module stands in only for the clock and the workers: it says when a
check is made, and what the check sees.
"""

from collections import deque
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from benchmarks.simulation.faults import (
    ALL_NAMES,
    GATEWAY,
    LISTED_NAMES,
    NO_WORKERS,
    ONLY_PASSES,
    STOPS,
    Fault,
)
from benchmarks.simulation.world import EVERYWHERE, ROUND_SECONDS, SILENT, WORKING
from dispatcher.catalog.endpoints import Endpoint
from dispatcher.planning.hints import Hint, due_daily
from dispatcher.planning.planner import assign_regions
from dispatcher.planning.regions import FleetNow, split_regions
from dispatcher.planning.timing import Timing
from dispatcher.running.open_round import OpenRound
from dispatcher.running.region_rest import RestingRegions
from dispatcher.running.region_watch import Baselines
from muster_core.method.tries import may_be_waking
from muster_core.records.jobs import Batch, CheckSummary, Job, Report

START = 1_767_225_600  # 2026-01-01
_TIMING = Timing(ROUND_SECONDS, timeout=20)
BATCHES = 5
"""A round's first checks report in this many batches. A real round has many more."""
# What a check can see. The first three are the world's states.
SEEN = [
    CheckSummary(outcome="up"),
    CheckSummary(outcome="down", reason="server_error"),
    *(
        CheckSummary(
            outcome="down",
            reason=reason,
            silent=True,
            witnessed=witnessed,
            waking=may_be_waking(reason, None, ()),
        )
        for reason in ("connect_timeout", "name_not_found")
        for witnessed in (True, False)
    ),
    CheckSummary(outcome="unmeasured", reason="throttled"),
]
THROTTLED = len(SEEN) - 1
_STAND_IN = -1
"""The `answerer` of the healthy server to which a lying resolver sends the checks."""
_FALSE_PASSES = {
    ALL_NAMES: CheckSummary(outcome="up", answerer=_STAND_IN, resolver="lying"),
    LISTED_NAMES: CheckSummary(outcome="up", answerer=_STAND_IN, resolver="honest"),
    ONLY_PASSES: CheckSummary(outcome="up"),
}


class Made(NamedTuple):
    """The checks that were made in one round, as parallel arrays. `seen` holds positions in `SEEN`."""

    endpoint: np.ndarray
    attempt: np.ndarray
    region: np.ndarray
    seen: np.ndarray
    moment: np.ndarray
    lost: np.ndarray
    """Whether an injected fault, and not ordinary packet loss, kept the check from a working server."""
    last_region: np.ndarray
    """Whether the dispatcher had no other region left that could try the endpoint."""


class Round(NamedTuple):
    number: int
    planned: np.ndarray
    """The planned endpoints. `planned_region` has the region of each endpoint's first check."""
    planned_region: np.ndarray
    made: Made
    lying: Mapping[str, str]
    """The regions that the dispatcher caught passing servers which were down, each with the evidence."""


def run(world, faults):
    """Yield the checks of each round in turn."""
    return map(_Fleet(world, faults).round, range(world.shape.rounds))


class _Fleet:
    def __init__(self, world, faults):
        self.world, self.faults = world, faults
        self.names = [str(region) for region in range(world.shape.regions)]
        self.endpoints = [_endpoint(*pair) for pair in enumerate(world.provider.tolist())]
        self.positions = {endpoint.url: position for position, endpoint in enumerate(self.endpoints)}
        self.hints = {url: Hint(turns=int(world.turns[at])) for url, at in self.positions.items()}
        self.baselines, self.rests = Baselines(), RestingRegions(_TIMING)
        self.lied = deque([set(), set()], maxlen=2)
        """The regions that were caught lying in each of the last two rounds."""

    def round(self, number):
        self.number, self.random = number, self.world.shape.random(1, number)
        start = START + number * ROUND_SECONDS
        planned = np.flatnonzero(self.world.joins <= number)
        due = [self.endpoints[position] for position in planned.tolist()]
        regions = split_regions(self.names, set.intersection(*self.lied))
        checks = assign_regions(due, self.hints, regions, start, self.baselines.reputations.liars)
        planned_region = np.array([int(check.region) for check in checks], int)
        self.clock, self.fleet = start, self._fleet_now(start, 0)
        if not self.fleet.live:
            return Round(number, planned, planned_region, Made(*np.zeros((len(Made._fields), 0), int)), {})

        self.open = OpenRound(start, _TIMING, regions, len(checks))
        self.open.begin(self.baselines, self.fleet)
        self.moment, self.made = self.random.random(len(self.endpoints)), []
        batch_of = (self.moment[planned] * BATCHES).astype(int)
        for batch in range(BATCHES):
            waiting = [checks[position] for position in np.flatnonzero(batch_of == batch).tolist()]
            self.clock = start + batch * ROUND_SECONDS / BATCHES
            self.fleet = self._fleet_now(self.clock, batch / BATCHES)
            while waiting:
                waiting = self._make(waiting, now=batch / BATCHES)
        self.open.close(self.hints)
        self.lied.append({*self.open.lying})
        made = Made(*map(np.concatenate, zip(*self.made, strict=True)))
        return Round(number, planned, planned_region, made, self.open.lying)

    def _fleet_now(self, clock, progress):
        """Return the state of the regions, when the share `progress` of the first checks has been made."""
        faults = {name: self.faults.get((self.number, int(name))) for name in self.names}
        live = [
            name
            for name, fault in faults.items()
            if fault is not NO_WORKERS and not (fault and fault.kind == STOPS and fault.begin < progress)
        ]
        walled = frozenset(name for name in live if self.rests.is_walled(name, live))
        return FleetNow(live, resting=self.rests.at(clock, live), walled=walled)

    def _make(self, waiting, now):
        """Make one try of each check, and return the checks that need another.

        The open round is called in the same order as by `Schedule.release` and `Schedule.absorb`.
        """
        round, checks, regions = self.open, [], []
        for check in waiting:
            if region := round.region_for(check):
                checks.append(check)
                regions.append(region)
            else:
                round.finished.append(check)
        results = self._probe(checks, regions)
        self._report(checks, regions, results)
        hints = [self.hints[check.endpoint.url] for check in checks]
        for check, region, seen, hint in zip(checks, regions, results, hints, strict=True):
            round.note(region, check, seen, hint, round.start + now * ROUND_SECONDS)

        # A region stops between a batch's first checks and their further tries, which is the worst time.
        self.clock += _TIMING.window
        self.fleet = self._fleet_now(self.clock, now + 1 / BATCHES)
        again = round.look_at_regions(self.fleet)
        self.moment[self._positions(again)] = self.random.uniform(now, 1, len(again))
        for check, region, seen, hint in zip(checks, regions, results, hints, strict=True):
            (again if round.region_for(check) else round.finished).append(check)
            if region not in round.lying:
                hint.learn(seen, round.start, deep=due_daily(check.endpoint.url, hint.deep_at, round.start))
        for check in again:
            round.prepare_next_try(check, self.hints[check.endpoint.url])
        return again

    def _report(self, checks, regions, results):
        """Give `RestingRegions` each region's part of the results, as one batch with its report."""
        for region in sorted({*regions}):
            own = [at for at, name in enumerate(regions) if name == region]
            jobs = [Job(url=checks[at].endpoint.url, host=checks[at].endpoint.host) for at in own]
            batch = Batch(id="", region=region, timeout=_TIMING.timeout, patience=0, jobs=jobs)
            report = Report(batch="", results=[results[at] for at in own])
            report.throttled = {
                checks[at].endpoint.host: 60 for at in own if results[at].reason == "throttled"
            }
            self.rests.note(batch, report, self.clock, self.fleet.live)

    def _probe(self, checks, regions):
        """Record the checks, and return the summary that a worker would report for each of them."""
        world, endpoints, region = self.world, self._positions(checks), np.array([*map(int, regions)], int)
        missed = self.random.random(len(checks)) < world.background[self.number, region]
        missed |= (world.only_from[endpoints] != EVERYWHERE) & (world.only_from[endpoints] != region)
        seen = np.where(missed, SILENT, world.state[self.number, endpoints])
        lost, lies = np.zeros(len(checks), bool), np.full(len(checks), "", object)
        for place in range(world.shape.regions):
            fault = self.faults.get((self.number, place))
            if isinstance(fault, Fault):
                hit = (region == place) & fault.hits(world, endpoints, self.moment[endpoints])
                lost |= hit & (seen == WORKING)
                seen[hit] = (
                    SILENT
                    + 2 * (fault.reason == "name_not_found")
                    + (not fault.spares_witnesses or fault.timed)
                )
            elif fault and fault.kind != STOPS:
                hit = (region == place) & fault.covers(self.moment[endpoints])
                seen[hit], lies[hit] = (THROTTLED, "") if fault.kind == GATEWAY else (WORKING, fault.kind)
        attempt = np.array([check.attempt for check in checks], int)
        last_region = np.array([check.last_region for check in checks], bool)
        self.made.append(Made(endpoints, attempt, region, seen, self.moment[endpoints], lost, last_region))
        providers = world.provider[endpoints].tolist()
        return [
            _FALSE_PASSES[lie] if lie else _without_tls(one, provider) if world.shape.deceptive else SEEN[one]
            for one, lie, provider in zip(seen.tolist(), lies.tolist(), providers, strict=True)
        ]

    def _positions(self, checks):
        return np.array([self.positions[check.endpoint.url] for check in checks], int)


@cache
def _without_tls(seen, provider):
    """Return an honest worker's summary of a check that had no certificate to prove who answered."""
    return replace(SEEN[seen], answerer=provider + 1, resolver="honest")


def _endpoint(position, provider):
    """Return a simulated endpoint, named as load.sql names it."""
    host = f"h{position:07}.p{provider}.test"
    return Endpoint(f"https://{host}/mcp", None, host, f"p{provider}.test", "standard", known_public=True)
