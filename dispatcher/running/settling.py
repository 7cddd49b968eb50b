"""Decides whether an endpoint's round takes another try, and from where. It does no I/O.

It must ask for no less than analytics will: a failure that is left unsettled is unmeasured, and lifts uptime.
"""

from collections import Counter
from functools import cache
from typing import Literal, NamedTuple

from muster_core.method.tries import NO_CONTACT, REFUSED, UNCONNECTED, UNRESOLVED, failures_needed
from muster_core.records.check import PASSING
from muster_core.records.jobs import CheckSummary

MOST_TRIES = 6
MOST_TRIES_IN_VAIN = 3

Result = Literal["pass", "reply", "silence", "lost", "blocked", "closed"]
Witness = Literal["reply", "name"]
# Any other unmeasured check is lost through our fault.
_UNMEASURED: dict[str, Result] = {"edge_blocked": "blocked", "unexplained_refusal": "blocked"}
_UNMEASURED |= {"throttled": "closed", "address_refused": "closed"}


class Try(NamedTuple):
    region: str
    result: Result
    lacks: Witness | None = None
    """What another check from its region must show for this one to count."""
    refused: bool = False
    waking: bool = False
    """It failed as it would while a sleeping server starts."""
    unconnected: bool = False
    """It timed out before a request was sent."""

    @property
    def unreached(self) -> bool:
        """A firewall may refuse a connection as well as drop it."""
        return self.result == "silence" or self.refused


class Past(NamedTuple):
    passed_last_time: bool = False
    failing_for_a_day: bool = False
    reached_from: frozenset[str] = frozenset()
    new: bool = False
    """Whether nothing has been measured of it yet."""


class Outlook(NamedTuple):
    """How the regions look at one moment of a round."""

    live: tuple[str, ...]
    healthy: tuple[str, ...]
    doubted: frozenset[str] = frozenset()
    """Their rounds will probably be discounted."""
    cut_off: frozenset[str] = frozenset()
    """Those of them that another region can stand in for."""
    witnesses: frozenset[tuple[str, Witness]] = frozenset()

    def within(self, regions: frozenset[str] | None) -> "Outlook":
        """As they look to an endpoint that only these may check."""
        if regions is None:
            return self
        live = tuple(region for region in self.live if region in regions)
        healthy = tuple(region for region in self.healthy if region in regions)
        return self._replace(
            live=live, healthy=healthy or live, cut_off=self.cut_off if healthy else frozenset()
        )


_shared_try = cache(Try)


def try_of(region: str, seen: CheckSummary) -> Try:
    if seen.outcome == "unmeasured":
        return _shared_try(region, _UNMEASURED.get(seen.reason, "lost"))
    if not seen.silent:
        result: Result = "pass" if seen.outcome in PASSING else "reply"
        refused = seen.outcome == "down" and seen.reason == REFUSED
        return _shared_try(region, result, None, refused, seen.waking)
    lacks = None if seen.witnessed else "name" if seen.reason in UNRESOLVED else "reply"
    return _shared_try(region, "silence", lacks, False, seen.waking, seen.reason in UNCONNECTED)


def witness_of(seen: CheckSummary, named: bool) -> list[Witness]:
    """What a check shows of our path. It is `named` if its host needs the resolver."""
    if seen.outcome == "unmeasured" or seen.reason in UNRESOLVED:
        return []
    replied: list[Witness] = [] if seen.silent or seen.reason in NO_CONTACT else ["reply"]
    return [*replied, "name"] if named else replied


def next_regions(tries: tuple[Try, ...], past: Past, outlook: Outlook) -> tuple[str, ...]:
    """The regions that are equally fit for the next try. None, if there is to be no other."""
    counted = _counted(tries, outlook)
    if any(one.result == "pass" for one in counted) or len(tries) >= MOST_TRIES:
        return ()
    if tries and tries[-1].result == "closed":
        return ()
    failures = [one for one in counted if one.result in ("reply", "silence")]
    tried, failed = Counter(one.region for one in tries), Counter(one.region for one in failures)
    all_silent = all(one.result == "silence" for one in failures)
    needed = failures_needed(past.passed_last_time, past.failing_for_a_day, all_silent)
    fit = outlook.healthy
    if len(failures) >= needed:
        if needed == 1:
            return ()
        if len(failed) > 1:
            # Perhaps only some regions can see it. One of those has its say.
            unreached = all(one.unreached for one in failures)
            seeing = past.reached_from or (fit if past.new and unreached else ())
            heard = not past.reached_from.isdisjoint(tried)
            return (
                () if heard else tuple(region for region in fit if region in seeing and region not in tried)
            )
        # One region's word stands only once the others have had their say, however they look.
        untried = tuple(region for region in outlook.live if region not in tried)
        return tuple(region for region in untried if region in fit) or untried
    if not failures and len(tries) >= MOST_TRIES_IN_VAIN:
        return ()
    if not failures and (blocked := sum(one.result == "blocked" for one in tries)):
        # A wall may be for one network only, but asking again from the same one is just rude.
        return tuple(region for region in fit if region not in tried) if blocked == 1 else ()
    walled = {one.region for one in tries if one.result == "blocked"}
    fit = tuple(region for region in fit if region not in walled) or fit
    if MOST_TRIES - len(tries) <= needed - len(failures) and {*fit} <= {*tried}:
        # No try is left to spend on a region that could not measure it.
        fit = tuple(region for region in fit if region in failed) or fit
    if not fit:
        return ()
    least = min((tried[region], failed[region]) for region in fit)
    return tuple(region for region in fit if (tried[region], failed[region]) == least)


def late_regions(tries: tuple[Try, ...], outlook: Outlook) -> tuple[str, ...]:
    """The regions that are fit for the late try, which gives a sleeping server time to wake.

    The late try comes on top of those that settle a failure, so a failure stands if there is no room for it.
    It goes to a region that found the server asleep: a pass from there shows that waiting made the change.
    """
    passed = any(one.result == "pass" for one in _counted(tries, outlook))
    if passed or tries[-1].result in ("closed", "blocked") or len(tries) > MOST_TRIES:
        return ()
    asleep = {one.region for one in tries if one.waking}
    return tuple(region for region in outlook.healthy if region in asleep) or outlook.healthy


def found_asleep(tries: tuple[Try, ...], distrusted: frozenset[str]) -> bool:
    """Whether the server's host took a request, and left it unanswered or said that it was starting."""
    return any(one.waking and not one.unconnected and one.region not in distrusted for one in tries)


def has_failed(tries: tuple[Try, ...], outlook: Outlook) -> bool:
    """Whether analytics is likely to see a failure too."""
    counted = [one for one in _counted(tries, outlook) if one.region not in outlook.doubted]
    return any(one.result in ("reply", "silence") for one in counted)


def is_witnessed(one: Try, outlook: Outlook) -> bool:
    return not one.lacks or (one.region, one.lacks) in outlook.witnesses


def _counted(tries: tuple[Try, ...], outlook: Outlook) -> list[Try]:
    return [one for one in tries if one.region not in outlook.cut_off and is_witnessed(one, outlook)]
