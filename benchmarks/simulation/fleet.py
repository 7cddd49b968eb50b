"""Checks the world round by round. The dispatcher's own code decides on each try, and its region."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from benchmarks.simulation.faults import NO_WORKERS
from benchmarks.simulation.world import ROUND_SECONDS, SILENT, WORKING
from dispatcher.planning.hints import Hint
from dispatcher.planning.regions import Regions
from dispatcher.running.region_watch import Baselines, RegionWatch, Tally
from dispatcher.running.settling import has_failed, next_regions, try_of, witness_of
from muster_core.records.jobs import CheckSummary

START = 1_767_225_600  # 2026-01-01
LOOKS = 5
"""How often in a round the dispatcher looks at the regions. The real one does so after every batch."""
# What a check can see. The first three are the world's states.
SEEN = [
    CheckSummary(outcome="up"),
    CheckSummary(outcome="down", reason="server_error"),
    *(
        CheckSummary(outcome="down", reason=reason, silent=True, witnessed=witnessed)
        for reason in ("connect_timeout", "name_not_found")
        for witnessed in (True, False)
    ),
]


class Made(NamedTuple):
    """Checks, as parallel arrays. `seen` is a position in SEEN."""

    endpoint: np.ndarray
    attempt: np.ndarray
    region: np.ndarray
    seen: np.ndarray
    moment: np.ndarray
    lost: np.ndarray
    """Whether a fault of ours, and not the background, kept it from a working server."""


class Round(NamedTuple):
    number: int
    planned: np.ndarray
    """The endpoints, and beside them the regions that were to check them first."""
    planned_region: np.ndarray
    made: Made


def run(world, faults):
    dispatcher = _Dispatcher(world, faults)
    return map(dispatcher.round, range(world.shape.rounds))


class _Dispatcher:
    def __init__(self, world, faults):
        self.world, self.faults = world, faults
        self.names = [str(region) for region in range(world.shape.regions)]
        self.baselines = Baselines()
        # Each endpoint's hint, in arrays. -1 stands for None.
        self.passing, self.failing_since = (
            np.full(world.shape.endpoints, -1),
            np.zeros(world.shape.endpoints, int),
        )
        self.histories, self.numbers = [()], {(): 0}

    def round(self, number):
        world, self.number, self.random = self.world, number, self.world.shape.random(1, number)
        planned = np.flatnonzero(world.joins <= number)
        planned_region = (world.first_region[planned] + number) % len(self.names)
        live = [
            region for region in range(len(self.names)) if self.faults.get((number, region)) is not NO_WORKERS
        ]
        if not live:
            return Round(number, planned, planned_region, Made(*np.zeros((6, 0), int)))
        region = np.where(
            np.isin(planned_region, live), planned_region, self.random.choice(live, len(planned))
        )
        self.history, self.moment = np.zeros(len(self.passing), int), self.random.random(len(self.passing))
        self.pasts, self.past = self._pasts()
        should_pass, self.made = self.passing != 0, []

        self._check(planned, region)
        self.outlooks = self._watch(self.made[0], should_pass, [self.names[region] for region in live])
        self.look = (self.moment * LOOKS).astype(int)
        self._settle(planned)
        for look in range(1, LOOKS):
            if self.outlooks[look].cut_off - self.outlooks[look - 1].cut_off:
                earlier = planned[self.look[planned] < look]
                self.look[earlier] = look
                self.moment[earlier] = self.random.uniform(look / LOOKS, 1, len(earlier))
                self._settle(earlier)
        failing = planned[(self.passing[planned] == 0) & (self.failing_since[planned] == 0)]
        for tries, _, outlook, members in self._alike(failing):
            self.failing_since[members] = (START + number * ROUND_SECONDS) * has_failed(tries, outlook)
        return Round(
            number, planned, planned_region, Made(*map(np.concatenate, zip(*self.made, strict=True)))
        )

    def _pasts(self):
        kinds, which = np.unique(self.failing_since * 3 + self.passing + 1, return_inverse=True)
        hints = (
            Hint(passing=[None, False, True][kind % 3], failing_since=kind // 3) for kind in kinds.tolist()
        )
        pasts = [hint.past(START + self.number * ROUND_SECONDS) for hint in hints]
        distinct = sorted(set(pasts))
        return distinct, np.array([distinct.index(past) for past in pasts])[which]

    def _settle(self, endpoints):
        while len(endpoints):
            again, regions = [endpoints[:0]], [endpoints[:0]]
            for tries, past, outlook, members in self._alike(endpoints):
                if fit := next_regions(tries, past, outlook):
                    again.append(members)
                    regions.append(
                        np.array([*map(int, fit)])[self.random.integers(len(fit), size=len(members))]
                    )
            if len(endpoints := np.concatenate(again)):
                self._check(endpoints, np.concatenate(regions))

    def _alike(self, endpoints):
        """Groups the endpoints about which the dispatcher would decide the same."""
        look = np.array([self.outlooks.index(outlook) for outlook in self.outlooks])[self.look[endpoints]]
        keys = (self.history[endpoints] * len(self.pasts) + self.past[endpoints]) * LOOKS + look
        order = np.argsort(keys, kind="stable")
        for members in np.split(endpoints[order], np.flatnonzero(np.diff(keys[order])) + 1):
            for one in members[:1]:
                state = (
                    self.histories[self.history[one]],
                    self.pasts[self.past[one]],
                    self.outlooks[self.look[one]],
                )
                yield *state, members

    def _check(self, endpoints, region):
        world, state = self.world, self.world.state[self.number, endpoints]
        seen = np.where(
            self.random.random(len(endpoints)) < world.background[self.number, region], SILENT, state
        )
        lost = np.zeros(len(endpoints), bool)
        for place in range(len(self.names)):
            if fault := self.faults.get((self.number, place)):
                hit = (region == place) & fault.hits(world, endpoints, self.moment[endpoints])
                lost |= hit & (seen == WORKING)
                seen[hit] = (
                    SILENT
                    + 2 * (fault.reason == "name_not_found")
                    + (not fault.spares_witnesses or fault.timed)
                )
        steps = (self.history[endpoints] * len(self.names) + region) * len(SEEN) + seen
        steps, which = np.unique(steps, return_inverse=True)
        self.history[endpoints] = np.array([self._extend(step) for step in steps.tolist()], int)[which]
        attempt = np.array([len(self.histories[self._extend(step)]) for step in steps.tolist()], int)[which]
        self.passing[endpoints] = seen == WORKING
        self.failing_since[endpoints[seen == WORKING]] = 0
        self.made.append(Made(endpoints, attempt, region, seen, self.moment[endpoints], lost))

    def _extend(self, step):
        (history, region), seen = divmod(step // len(SEEN), len(self.names)), step % len(SEEN)
        tries = (*self.histories[history], try_of(self.names[region], SEEN[seen]))
        if tries not in self.numbers:
            self.numbers[tries] = len(self.histories)
            self.histories.append(tries)
        return self.numbers[tries]

    def _watch(self, first, should_pass, live):
        watch, outlooks = RegionWatch(Regions(self.names), self.baselines), []
        own = {name: np.flatnonzero(first.region == int(name)) for name in live}
        for look in range(1, LOOKS + 1):
            for name, positions in own.items():
                so_far = positions[first.moment[positions] < look / LOOKS]
                watch.tallies[name] = self._tally(first.endpoint[so_far], first.seen[so_far], should_pass)
            outlooks.append(watch.outlook(live))
        watch.close()
        return outlooks

    def _tally(self, endpoints, seen, should_pass):
        counts, expected = np.bincount(seen, minlength=len(SEEN)).tolist(), should_pass[endpoints]
        providers = self.world.provider[endpoints[expected]]
        tested, silent = np.bincount(providers), np.bincount(providers, seen[expected] >= SILENT)
        return Tally(
            checks=len(seen),
            silent=sum(counts[SILENT:]),
            reasons=+Counter({SEEN[1].reason: counts[1]}),
            expected=len(providers),
            missed=int(np.count_nonzero(seen[expected])),
            providers=int(np.count_nonzero(tested)),
            dropouts=int(np.count_nonzero(2 * silent > tested)),
            witnesses={
                shown
                for one, count in zip(SEEN, counts, strict=True)
                if count
                for shown in witness_of(one, True)
            },
        )
