"""Finds a region that passes servers which are down. It does no I/O.

One pass is enough to settle an endpoint's round, so a single region with a lying resolver could close every
outage. Two tests guard against that.

The first test has a known answer. A worker asks its resolver for a name that cannot exist. The resolver is
lying if it gives an address, and a pass came from that very address. That counts only once some resolver in
the fleet has denied such a name, because a test network may give one address to all names on purpose.

The second test compares regions. A pass is *surprising* if the endpoint was failing, or has failed in another
region in this round. When a region has many surprising passes and confirms few failures, the other regions
are asked about those endpoints. If they cannot repeat the passes, the region is lying.

Some servers really work from only one region, so a few passes that nobody can repeat prove nothing. They
count only if one and the same server gave them for several providers, or if they revive many at once.
A pass is *refuted* by two objections, each a failure in another region or in the endpoint's last round. A new
list in a fleet of two regions can offer only one, which is enough if one server answers for many providers.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from dispatcher.planning.planner import PendingCheck
from dispatcher.running.retries import OBJECTIONS_NEEDED, Outlook, Past, objections
from muster_core.records.jobs import CheckSummary

_PROVIDERS_WITH_ONE_ANSWER = 3
_MANY_PROVIDERS = 5
_MANY_UNSEEN_PROVIDERS = 20
"""A region is suspected once it passes this many providers that were failing elsewhere.

This higher limit includes providers that no region has seen work, because a new region may be the first that
can reach them.
"""
_SURPRISES_PER_AGREEMENT = 2
"""An honest region passes at most this many seemingly down servers for each result it agrees on."""
_SURPRISES_KEPT = 200


class _Surprise(NamedTuple):
    check: PendingCheck
    answerer: int


@dataclass
class Reputations:
    """Remembers, from one round to the next, which regions have passed servers that were down."""

    liars: dict[str, set[int]] = field(default_factory=dict)
    """The regions that passed servers which were down, and have not agreed with other regions since.

    Each has the hashes of the servers that really answered those checks. A hash of 0 says that the answers
    did not all come from one server.
    """
    has_honest_resolver: bool = False


class FalsePassWatch:
    """Watches one round for a region that passes servers which are down, as a bad DNS resolver can cause."""

    def __init__(self, reputations: Reputations) -> None:
        self.caught: dict[str, str] = {}
        """The regions found in this round to pass servers that are down, each with the evidence in words."""
        self._known = reputations
        self._misled: set[str] = set()
        self._impostors: defaultdict[str, set[int]] = defaultdict(set)
        """For each region, the servers that are known to have answered in the place of others."""
        self._reachable_from: defaultdict[int, set[str]] = defaultdict(set)
        """For each server that passed without TLS, the regions that can reach one of its endpoints."""
        self._surprises: defaultdict[str, deque[_Surprise]] = defaultdict(
            lambda: deque(maxlen=_SURPRISES_KEPT)
        )
        self._surprised: Counter[str] = Counter()
        self._agreed: Counter[str] = Counter()
        self._in_a_row: Counter[str] = Counter()
        """How many seemingly down servers each region has passed since it last agreed with the others."""

    def note(self, check: PendingCheck, seen: CheckSummary, outlook: Outlook) -> None:
        """Compare a check's latest try with the earlier results, to see whether its region agrees with them.

        A pass of an endpoint that was failing, or that failed in another region, is kept as possibly false.
        """
        *earlier, latest = check.tries
        self._known.has_honest_resolver |= seen.resolver == "honest"
        if seen.resolver == "lying":
            self._misled.add(latest.region)
            self._impostors[latest.region].add(seen.answerer)
        if seen.answerer and latest.result == "pass" and check.past:
            self._reachable_from[seen.answerer].update(check.past.reached_from, [latest.region])
        if passes := [one for one in earlier if one.result == "pass"]:
            if latest.result == "pass":
                self._agree(passes[0].region)
        elif (
            check.past
            and (earlier or check.past.was_failing)
            and objections(check.tries, latest.region, check.past, outlook)
        ):
            if latest.result == "pass":
                self._surprises[latest.region].append(_Surprise(check, seen.answerer))
                self._surprised[latest.region] += 1
                self._in_a_row[latest.region] += 1
            elif latest.result in ("reply", "silence"):
                self._agree(latest.region)

    def _agree(self, region: str) -> None:
        self._agreed[region] += 1
        self._in_a_row[region] = 0

    def judge(self, outlook: Outlook) -> frozenset[str]:
        """Add to `caught` each region that is proved to pass servers which are down.

        Return the regions that have come under suspicion, so that other regions can repeat their doubtful
        passes.
        """
        for region in self._misled if self._known.has_honest_resolver else ():
            self.caught.setdefault(
                region, "Its resolver gives a server's address for names that do not exist"
            )
        suspected = set()
        for region, kept in self._surprises.items():
            surprises = [*kept]
            if self._surprised[region] <= _SURPRISES_PER_AGREEMENT * self._agreed[region]:
                # The region has been honest in this round, but it may have begun to lie since.
                surprises = surprises[::-1][: self._in_a_row[region]]
            if region not in self.caught and self._are_telling(region, surprises, outlook):
                suspected.add(region)
                if self._are_telling(region, refuted := _refuted(surprises, region, outlook), outlook):
                    self.caught[region] = "It passed servers that the other regions found to be down"
                    ((answerer, count),) = Counter(one.answerer for one in refuted).most_common(1)
                    usual = {answerer if count >= _PROVIDERS_WITH_ONE_ANSWER else 0}
                    self._impostors[region] |= self._known.liars.get(region, usual)
        return frozenset(suspected)

    def close(self) -> None:
        """End the round by remembering the regions that passed servers which were down.

        A region that was caught earlier is forgiven if it agreed with the other regions in this round.
        """
        for region in (+self._agreed).keys() - self.caught.keys():
            self._known.liars.pop(region, None)
        self._known.liars |= {region: self._impostors[region] for region in self.caught}

    def _are_telling(self, region: str, surprises: Iterable[_Surprise], outlook: Outlook) -> bool:
        """Say whether a region has passed so many seemingly down servers that its passes are suspect.

        A few such passes prove nothing, because some servers can really be reached from only one region.
        """
        alike: defaultdict[int, set[str]] = defaultdict(set)
        revived, unseen = set[str](), set[str]()
        impostors = self._known.liars.get(region, ())
        for check, answerer in surprises:
            endpoint, past = check.endpoint, check.past or Past()
            always_only_here = past.reached_from == {region}
            # A region on trial gets only a few checks, so one more pass from the same server must be enough.
            if (answerer and answerer in impostors) or (0 in impostors and not always_only_here):
                return True
            # A region inside the operator's network rightly passes private servers that no other can reach.
            visible = endpoint.shareable or past.reached_from - {region}
            if answerer and (visible or self._reachable_from[answerer] - {region}):
                alike[answerer].add(endpoint.provider)
            if visible and past.was_failing and not always_only_here:
                # The word of one other region is too little against a pass that came with a certificate.
                disputable = answerer or len(outlook.live) > 2
                (revived if past.reached_from and disputable else unseen).add(endpoint.provider)
        return (
            max(map(len, alike.values()), default=0) >= _PROVIDERS_WITH_ONE_ANSWER
            or len(revived) >= _MANY_PROVIDERS
            or len(revived | unseen) >= _MANY_UNSEEN_PROVIDERS
        )


def _refuted(surprises: Iterable[_Surprise], region: str, outlook: Outlook) -> list[_Surprise]:
    """Return those of a region's doubtful passes that other regions have shown to be false.

    No other region may have passed the endpoint, and at least one must have failed it. A second sign is
    needed too: another region's failure, a failure in the last round, or one server answering for many
    providers.
    """
    disputed: list[tuple[_Surprise, int]] = []
    providers: defaultdict[int, set[str]] = defaultdict(set)
    for surprise in surprises:
        tries, past = surprise.check.tries, surprise.check.past or Past()
        against = objections(tries, region, past, outlook)
        if against > past.was_failing and all(one.region == region for one in tries if one.result == "pass"):
            disputed.append((surprise, against))
            providers[surprise.answerer].add(surprise.check.endpoint.provider)
    return [
        one
        for one, against in disputed
        if against >= OBJECTIONS_NEEDED or (one.answerer and len(providers[one.answerer]) >= _MANY_PROVIDERS)
    ]
