"""Sees that a region is cut off while its round is still open. Analytics would see it too late."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from dispatcher.planning.regions import Regions
from dispatcher.running.settling import Outlook, Witness
from muster_core.method.dropouts import BASELINE_ROUNDS, MIN_DROPOUTS, NEARLY_ALL, usual_of

_EAGERNESS = 1.25
"""A false alarm costs some checks. A missed one costs coverage."""
_TOLERATED_EXCESS = 0.1
_ROUNDS_UNTIL_USUAL = 3


@dataclass
class Tally:
    """A region's first checks so far."""

    checks: int = 0
    silent: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    """Of those that met a reply without verified TLS, and are not `up`."""
    expected: int = 0
    """Those of endpoints that passed last time."""
    missed: int = 0
    providers: int = 0
    dropouts: int = 0
    """As in the mass-failure test."""
    witnesses: set[Witness] = field(default_factory=set)


class Baselines:
    """Each region's recent rounds, as this dispatcher saw them."""

    def __init__(self) -> None:
        self.rounds: defaultdict[str, deque[tuple[int, int]]] = defaultdict(
            lambda: deque(maxlen=BASELINE_ROUNDS)
        )
        self._doubted_for: Counter[str] = Counter()

    def learn(self, region: str, tally: Tally, doubted: bool) -> None:
        self._doubted_for[region] = self._doubted_for[region] + 1 if doubted else 0
        if self._doubted_for[region] >= _ROUNDS_UNTIL_USUAL:
            # Analytics sees nothing wrong, or the region would be on trial by now.
            self.rounds[region].clear()
        elif tally.providers and not doubted:
            self.rounds[region].append((tally.providers, tally.dropouts))


class RegionWatch:
    def __init__(self, regions: Regions, baselines: Baselines) -> None:
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self._regions, self._baselines = regions, baselines
        self._usual = {
            name: usual_of(baselines.rounds[name]) for name in (*regions.healthy, *regions.on_trial)
        }
        self._cut_off: frozenset[str] = frozenset()

    def outlook(self, live: Sequence[str]) -> Outlook:
        """A region that has once looked cut off stays so for the round, unless no other is left."""
        live = tuple(live) or tuple(self._regions.healthy)
        doubted = {name for name in self._usual if self._is_doubted(name)}
        for name in sorted(doubted - self._cut_off):
            if any(self._does_better(other, name) for other in live if other not in self._cut_off | {name}):
                self._cut_off |= {name}
        cut_off = self._cut_off if {*live} - self._cut_off else frozenset()
        working = [name for name in live if name not in cut_off]
        fit = [name for name in working if name in self._regions.healthy] or working
        # Adding 10 checks keeps a region from looking unhealthy after its first few failures.
        missed = {name: self.tallies[name].missed / (self.tallies[name].expected + 10) for name in fit}
        healthy = tuple(name for name in fit if missed[name] <= min(missed.values()) + _TOLERATED_EXCESS)
        witnesses = frozenset(
            (name, seen) for name, tally in self.tallies.items() for seen in tally.witnesses
        )
        return Outlook(live, healthy, frozenset(doubted | cut_off), cut_off, witnesses)

    def close(self) -> None:
        for name in self._regions.healthy:
            self._baselines.learn(name, self.tallies[name], self._is_doubted(name))

    def _is_doubted(self, name: str) -> bool:
        tally = self.tallies[name]
        eager = min(tally.providers, round(_EAGERNESS * tally.dropouts))
        dropped = tally.dropouts >= MIN_DROPOUTS and self._usual[name].is_exceeded(tally.providers, eager)
        return dropped or (tally.checks >= MIN_DROPOUTS and self._alike(name, name) >= NEARLY_ALL)

    def _does_better(self, other: str, name: str) -> bool:
        """What every region sees is a platform's outage or the whole fleet's fault, and no try helps."""
        theirs, own = self.tallies[other], self.tallies[name]
        if own.checks and self._alike(name, name) >= NEARLY_ALL:
            return bool(theirs.checks) and self._alike(other, name) < 0.5
        return (
            bool(theirs.providers) and 2 * theirs.dropouts / theirs.providers <= own.dropouts / own.providers
        )

    def _alike(self, name: str, like: str) -> float:
        """The share of a region's checks that met silence, or the reply that is commonest in `like`."""
        tally, commonest = self.tallies[name], self.tallies[like].reasons.most_common(1)
        return (tally.silent + sum(tally.reasons[reason] for reason, _ in commonest)) / tally.checks
