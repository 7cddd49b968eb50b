"""Simulates a fleet that checks the simulated servers round by round.

The dispatcher's own code plans each check's region, keeps the tally of each region, and asks for further
tries. This module stands in only for the clock and the workers: it says when a check is made, and what the
check sees.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.simulation.faults import NO_WORKERS
from benchmarks.simulation.world import ROUND_SECONDS, SILENT, WORKING
from dispatcher.catalog.endpoints import Endpoint
from dispatcher.planning.hints import Hint, due_daily
from dispatcher.planning.planner import assign_regions
from dispatcher.planning.regions import FleetNow, Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.open_round import OpenRound
from dispatcher.running.region_watch import Baselines
from muster_core.method.tries import may_be_waking
from muster_core.records.jobs import CheckSummary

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
]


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
    """Whether the dispatcher had no other region left for an endpoint that only some regions can reach."""


class Round(NamedTuple):
    number: int
    planned: np.ndarray
    """The planned endpoints. `planned_region` has the region of each endpoint's first check."""
    planned_region: np.ndarray
    made: Made


def run(world, faults):
    """Yield the checks of each round in turn."""
    return map(_Fleet(world, faults).round, range(world.shape.rounds))


class _Fleet:
    def __init__(self, world, faults):
        self.world, self.faults = world, faults
        self.regions = Regions([str(region) for region in range(world.shape.regions)])
        self.endpoints = [_endpoint(*pair) for pair in enumerate(world.provider.tolist())]
        self.positions = {endpoint.url: position for position, endpoint in enumerate(self.endpoints)}
        self.hints = {url: Hint(turns=int(world.turns[at])) for url, at in self.positions.items()}
        self.baselines = Baselines()

    def round(self, number):
        self.number, self.random = number, self.world.shape.random(1, number)
        start = START + number * ROUND_SECONDS
        planned = np.flatnonzero(self.world.joins <= number)
        due = [self.endpoints[position] for position in planned.tolist()]
        checks = assign_regions(due, self.hints, self.regions, start)
        planned_region = np.array([int(check.region) for check in checks], int)
        self.live = [
            name for name in self.regions.healthy if self.faults.get((number, int(name))) is not NO_WORKERS
        ]
        if not self.live:
            return Round(number, planned, planned_region, Made(*np.zeros((len(Made._fields), 0), int)))

        self.open = OpenRound(start, _TIMING, self.regions, len(checks))
        self.open.begin(self.baselines, FleetNow(self.live))
        self.moment, self.made = self.random.random(len(self.endpoints)), []
        batch_of = (self.moment[planned] * BATCHES).astype(int)
        for batch in range(BATCHES):
            waiting = [checks[position] for position in np.flatnonzero(batch_of == batch).tolist()]
            while waiting:
                waiting = self._make(waiting, now=batch / BATCHES)
        self.open.close(self.hints)
        made = Made(*map(np.concatenate, zip(*self.made, strict=True)))
        return Round(number, planned, planned_region, made)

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
        results = [SEEN[seen] for seen in self._probe(checks, regions).tolist()]
        hints = [self.hints[check.endpoint.url] for check in checks]
        for check, region, seen, hint in zip(checks, regions, results, hints, strict=True):
            round.note(region, check, seen, hint, round.start + now * ROUND_SECONDS)

        again = round.look_at_regions(FleetNow(self.live))
        self.moment[self._positions(again)] = self.random.uniform(now, 1, len(again))
        for check, seen, hint in zip(checks, results, hints, strict=True):
            (again if round.region_for(check) else round.finished).append(check)
            hint.learn(seen, round.start, deep=due_daily(check.endpoint.url, hint.deep_at, round.start))
        for check in again:
            round.prepare_next_try(check, self.hints[check.endpoint.url])
        return again

    def _probe(self, checks, regions):
        """Record the checks, and return what each of them saw, as a position in SEEN."""
        world, endpoints, region = self.world, self._positions(checks), np.array([*map(int, regions)], int)
        missed = self.random.random(len(checks)) < world.background[self.number, region]
        seen = np.where(missed, SILENT, world.state[self.number, endpoints])
        lost = np.zeros(len(checks), bool)
        for place in range(world.shape.regions):
            if fault := self.faults.get((self.number, place)):
                hit = (region == place) & fault.hits(world, endpoints, self.moment[endpoints])
                lost |= hit & (seen == WORKING)
                seen[hit] = (
                    SILENT
                    + 2 * (fault.reason == "name_not_found")
                    + (not fault.spares_witnesses or fault.timed)
                )
        attempt = np.array([check.attempt for check in checks], int)
        last_region = np.array([check.last_region for check in checks], bool)
        self.made.append(Made(endpoints, attempt, region, seen, self.moment[endpoints], lost, last_region))
        return seen

    def _positions(self, checks):
        return np.array([self.positions[check.endpoint.url] for check in checks], int)


def _endpoint(position, provider):
    """Return a simulated endpoint, named as load.sql names it."""
    host = f"h{position:07}.p{provider}.test"
    return Endpoint(f"https://{host}/mcp", None, host, f"p{provider}.test", "standard")
