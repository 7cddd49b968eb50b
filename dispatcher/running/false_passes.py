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
count only if one and the same server gave them for several hosts, or if they revive many providers at once.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from dispatcher.planning.planner import PendingCheck
from dispatcher.running.retries import OBJECTIONS_NEEDED, Outlook, objections
from muster_core.records.jobs import CheckSummary

_HOSTS_WITH_ONE_ANSWER = 3
_REVIVED_PROVIDERS = 5
_SURPRISES_PER_AGREEMENT = 2
"""An honest region agrees with the others about most of the servers that they see fail."""
_SURPRISES_KEPT = 200


class _Surprise(NamedTuple):
    check: PendingCheck
    answerer: int


@dataclass
class Reputations:
    """What the dispatcher remembers of the regions from one round to the next."""

    liars: set[str] = field(default_factory=set)
    """The regions that were caught, and have not agreed with the others about a failure since."""
    has_honest_resolver: bool = False


class FalsePassWatch:
    """Watches the passes of one round."""

    def __init__(self, reputations: Reputations) -> None:
        self.caught: dict[str, str] = {}
        """The regions that lie in this round, each with a sentence that gives the evidence."""
        self._known = reputations
        self._misled: set[str] = set()
        self._surprises: defaultdict[str, deque[_Surprise]] = defaultdict(
            lambda: deque(maxlen=_SURPRISES_KEPT)
        )
        self._surprised: Counter[str] = Counter()
        self._agreed: Counter[str] = Counter()

    def note(self, check: PendingCheck, seen: CheckSummary, outlook: Outlook) -> None:
        """Take in the try that has just been added to a check."""
        *earlier, latest = check.tries
        self._known.has_honest_resolver |= seen.resolver == "honest"
        if seen.resolver == "lying":
            self._misled.add(latest.region)
        if passes := [one for one in earlier if one.result == "pass"]:
            self._agreed[passes[0].region] += latest.result == "pass"
        elif (
            check.past
            and (earlier or check.past.was_failing)
            and objections(check.tries, latest.region, check.past, outlook)
        ):
            if latest.result == "pass":
                self._surprises[latest.region].append(_Surprise(check, seen.answerer))
                self._surprised[latest.region] += 1
            self._agreed[latest.region] += latest.result in ("reply", "silence")

    def judge(self, outlook: Outlook) -> frozenset[str]:
        """Add to `caught`, and return the regions whose surprising passes need a second opinion."""
        for region in self._misled if self._known.has_honest_resolver else ():
            self.caught.setdefault(
                region, "Its resolver gives a server's address for names that do not exist"
            )
        suspected = set()
        for region, surprises in self._surprises.items():
            unlike_others = self._surprised[region] > _SURPRISES_PER_AGREEMENT * self._agreed[region]
            if unlike_others and region not in self.caught and self._are_telling(region, surprises):
                suspected.add(region)
                if self._are_telling(region, (one for one in surprises if _is_refuted(one, region, outlook))):
                    self.caught[region] = "It passed servers that the other regions found to be down"
        return frozenset(suspected)

    def close(self) -> None:
        """Remember the regions that lied, and clear those that have agreed with the others again."""
        self._known.liars -= {region for region, count in self._agreed.items() if count}
        self._known.liars |= self.caught.keys()

    def _are_telling(self, region: str, surprises: Iterable[_Surprise]) -> bool:
        """Say whether these passes are too many to be servers that only this region can reach."""
        hosts: defaultdict[int, set[str]] = defaultdict(set)
        revived = set()
        for check, answerer in surprises:
            if answerer:
                hosts[answerer].add(check.endpoint.host)
            # A new region inside the operator's network rightly revives the private servers there.
            past = check.past
            if past and past.was_failing and (check.endpoint.shareable or past.reached_from - {region}):
                revived.add(check.endpoint.provider)
        most_hosts = max(map(len, hosts.values()), default=0)
        if region in self._known.liars:
            return bool(most_hosts or revived)  # On trial it gets only a few checks, so one must be enough.
        return most_hosts >= _HOSTS_WITH_ONE_ANSWER or len(revived) >= _REVIVED_PROVIDERS


def _is_refuted(surprise: _Surprise, region: str, outlook: Outlook) -> bool:
    tries, past = surprise.check.tries, surprise.check.past
    alone = all(one.region == region for one in tries if one.result == "pass")
    return bool(alone and past and objections(tries, region, past, outlook) >= OBJECTIONS_NEEDED)
