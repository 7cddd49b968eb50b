"""Detects during a round that a region has lost its network, so that other regions can repeat its checks.

Analytics makes a similar test, but only after the round, when it is too late to check again. A region is
doubted if unusually many providers stop answering it, or if nearly all its checks fail in the same way. A
doubted region counts as cut off if another region does clearly better.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from dispatcher.planning.regions import Regions
from dispatcher.running.false_passes import Reputations
from dispatcher.running.retries import Outlook, Witness
from muster_core.method.dropouts import BASELINE_ROUNDS, MIN_DROPOUTS, NEARLY_ALL, usual_of

_EAGERNESS = 1.25
"""Multiplies the count of silent providers, so that the dispatcher doubts a region before analytics would.

A false alarm only costs a few extra checks, while a missed fault leaves endpoints unmeasured.
"""
_TOLERATED_EXCESS = 0.1
_ROUNDS_UNTIL_USUAL = 3


@dataclass
class Tally:
    """Counts the results of one region's first checks in the current round."""

    checks: int = 0
    silent: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    """How often each reason occurred, among the replies that did not come over verified TLS."""
    expected: int = 0
    """The number of checks that were expected to pass, because the endpoint did not fail last time."""
    missed: int = 0
    """The number of checks that were expected to pass and did not."""
    providers: int = 0
    dropouts: int = 0
    """The number of providers for which most of the checks that were expected to pass got no answer."""
    witnesses: set[Witness] = field(default_factory=set)


class Baselines:
    """Remembers how many providers were silent in each region's recent rounds, to show what is usual."""

    def __init__(self) -> None:
        self.rounds: defaultdict[str, deque[tuple[int, int]]] = defaultdict(
            lambda: deque(maxlen=BASELINE_ROUNDS)
        )
        self.reputations = Reputations()
        self._doubted_for: Counter[str] = Counter()

    def learn(self, region: str, tally: Tally, doubted: bool) -> None:
        self._doubted_for[region] = self._doubted_for[region] + 1 if doubted else 0
        if self._doubted_for[region] >= _ROUNDS_UNTIL_USUAL:
            # Analytics has not put the region on trial, so accept this level as normal and start a new
            # baseline.
            self.rounds[region].clear()
        elif tally.providers and not doubted:
            self.rounds[region].append((tally.providers, tally.dropouts))


class RegionWatch:
    """Judges from the results so far in a round whether each region's own network is working."""

    def __init__(self, regions: Regions, baselines: Baselines) -> None:
        self.tallies: defaultdict[str, Tally] = defaultdict(Tally)
        self._regions, self._baselines = regions, baselines
        self._usual = {
            name: usual_of(baselines.rounds[name]) for name in (*regions.healthy, *regions.on_trial)
        }
        self._cut_off: frozenset[str] = frozenset()

    def outlook(
        self, live: Sequence[str], resting: Collection[str] = (), lying: Collection[str] = ()
    ) -> Outlook:
        """Return which regions are healthy, which look faulty (doubted), and which are replaced (cut off).

        A doubted region is cut off if another does clearly better, and its checks are then repeated
        elsewhere. It stays cut off for the rest of the round, unless no other region is left. The `lying`
        regions, which passed servers that are down, are cut off too. The `resting` regions, which are
        overloaded or get only 429s, are healthy only if no other is.
        """
        live = tuple(live) or tuple(self._regions.healthy)
        doubted = {name for name in self._usual if self._is_doubted(name)}.union(lying)
        self._cut_off = self._cut_off.union(lying)
        for name in sorted(doubted - self._cut_off):
            if any(self._does_better(other, name) for other in live if other not in self._cut_off | {name}):
                self._cut_off |= {name}
        cut_off = self._cut_off if {*live} - self._cut_off else frozenset()
        working = [name for name in live if name not in cut_off]
        fit = [name for name in working if name in self._regions.healthy] or working
        fit = [name for name in fit if name not in resting] or fit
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
        return dropped or (
            tally.checks >= MIN_DROPOUTS and self._share_failing_like(name, name) >= NEARLY_ALL
        )

    def _does_better(self, other: str, name: str) -> bool:
        """Return whether region `other` is clearly free of the trouble that region `name` has.

        If all regions have the same trouble, it is a platform's outage or a fault of the whole fleet, and
        trying from another region would not help.
        """
        theirs, own = self.tallies[other], self.tallies[name]
        if own.checks and self._share_failing_like(name, name) >= NEARLY_ALL:
            return bool(theirs.checks) and self._share_failing_like(other, name) < 0.5
        return (
            bool(theirs.providers) and 2 * theirs.dropouts / theirs.providers <= own.dropouts / own.providers
        )

    def _share_failing_like(self, name: str, like: str) -> float:
        """Return the share of the checks in region `name` that fail as those in region `like` do.

        A check is counted if it got no answer, or got the reply that is commonest in `like`.
        """
        tally, commonest = self.tallies[name], self.tallies[like].reasons.most_common(1)
        return (tally.silent + sum(tally.reasons[reason] for reason, _ in commonest)) / tally.checks
