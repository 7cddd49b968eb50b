"""Decides whether an endpoint needs another try in this round, and from which region.

One pass is enough. A failure must be confirmed, from another region if possible, before it counts against a
server. A try that measured nothing through our own fault is made again. This module does no I/O.

These rules must ask for at least as many tries as analytics requires. Otherwise a real failure would be
recorded as unmeasured, and the server's uptime would be too high.
"""

from collections import Counter
from functools import cache
from typing import Literal, NamedTuple

from muster_core.method.tries import NO_CONTACT, REFUSED, UNCONNECTED, UNRESOLVED, failures_needed
from muster_core.records.check import PASSING
from muster_core.records.jobs import CheckSummary

MOST_TRIES = 6
MOST_TRIES_IN_VAIN = 3
OBJECTIONS_NEEDED = 2
"""It takes this many signs that an endpoint is down to reject a suspect region's pass of it.

Each failure in another region is a sign, and so is a failure in the endpoint's last round.
"""

Result = Literal["pass", "reply", "silence", "lost", "blocked", "closed"]
"""Names how one try of a check ended.

"reply" and "silence" are failures with and without an answer. "lost" is our own fault, "blocked" means that a
firewall turned us away, and "closed" means that we may not try again in this round.
"""
Witness = Literal["reply", "name"]
"""Evidence that a region's own network works: it got a "reply" from some server, or it resolved a "name"."""
# Any other unmeasured check is lost through our fault.
_UNMEASURED: dict[str, Result] = {"edge_blocked": "blocked", "unexplained_refusal": "blocked"}
_UNMEASURED |= {"throttled": "closed", "address_refused": "closed"}


class Try(NamedTuple):
    """The result of one try, reduced to what the rules for retrying need."""

    region: str
    result: Result
    lacks: Witness | None = None
    """The proof of a working network that the region still owes before this unanswered try counts.

    It is "reply" if any server must answer the region, "name" if any DNS name must resolve, and otherwise
    None.
    """
    refused: bool = False
    waking: bool = False
    """Whether the try failed in the way that it would while a sleeping server starts."""
    unconnected: bool = False
    """Whether the try timed out before a request was sent."""
    others_left: bool = False
    """Whether this was a retry whose stored row tells analytics to wait for another region's try."""

    @property
    def unreached(self) -> bool:
        """Whether the try got no answer or its connection was refused. A firewall can cause either."""
        return self.result == "silence" or self.refused


class Past(NamedTuple):
    """What was known about an endpoint before the current round."""

    passed_last_time: bool = False
    failing_for_long: bool = False
    reached_from: frozenset[str] = frozenset()
    new: bool = False
    """Whether the endpoint has never been measured."""

    @property
    def was_failing(self) -> bool:
        return not (self.passed_last_time or self.new)


class Outlook(NamedTuple):
    """The health of the regions at one moment of a round."""

    live: tuple[str, ...]
    healthy: tuple[str, ...]
    doubted: frozenset[str] = frozenset()
    """The regions whose failures in this round analytics will probably not count."""
    cut_off: frozenset[str] = frozenset()
    """The regions that look faulty while another does clearly better, so their checks are repeated."""
    witnesses: frozenset[tuple[str, Witness]] = frozenset()
    suspected: frozenset[str] = frozenset()
    """The regions that may be passing servers which are down. `false_passes.py` finds them."""
    walled: frozenset[str] = frozenset()
    """The regions whose own network answers 429 to everything."""

    def within(self, regions: frozenset[str] | None) -> "Outlook":
        """Return a copy that offers only the given regions for checks. None means all regions."""
        if regions is None:
            return self
        live = tuple(region for region in self.live if region in regions)
        healthy = tuple(region for region in self.healthy if region in regions)
        return self._replace(
            live=live, healthy=healthy or live, cut_off=self.cut_off if healthy else frozenset()
        )


_shared_try = cache(Try)


def try_of(region: str, seen: CheckSummary) -> Try:
    """Reduce a worker's summary of a check to a `Try`."""
    if seen.outcome == "unmeasured":
        return _shared_try(region, _UNMEASURED.get(seen.reason, "lost"))
    if not seen.silent:
        result: Result = "pass" if seen.outcome in PASSING else "reply"
        refused = seen.outcome == "down" and seen.reason == REFUSED
        return _shared_try(region, result, None, refused, seen.waking)
    lacks = None if seen.witnessed else "name" if seen.reason in UNRESOLVED else "reply"
    return _shared_try(region, "silence", lacks, False, seen.waking, seen.reason in UNCONNECTED)


def witness_of(seen: CheckSummary, named: bool) -> list[Witness]:
    """Return what a check proves about its region's own network.

    The list has "reply" if a server answered, and "name" if a DNS lookup worked. `named` says that the
    endpoint's host is a DNS name, and not an IP address.
    """
    if seen.outcome == "unmeasured" or seen.reason in UNRESOLVED:
        return []
    replied: list[Witness] = [] if seen.silent or seen.reason in NO_CONTACT else ["reply"]
    return [*replied, "name"] if named else replied


def next_regions(tries: tuple[Try, ...], past: Past, outlook: Outlook) -> tuple[str, ...]:
    """Return the regions that are equally suitable for the next try, or none if no further try is needed."""
    counted = _counted(tries, outlook)
    closed = tries and tries[-1].result == "closed" and tries[-1].region not in outlook.walled
    if closed or len(tries) >= MOST_TRIES:
        return ()
    if passed_in := [one.region for one in counted if one.result == "pass"]:
        return _second_opinions(tries, passed_in, past, outlook)
    failures = [one for one in counted if one.result in ("reply", "silence")]
    tried, failed = Counter(one.region for one in tries), Counter(one.region for one in failures)
    all_silent = all(one.result == "silence" for one in failures)
    needed = failures_needed(past.passed_last_time, past.failing_for_long, all_silent)
    fit = outlook.healthy
    if len(failures) >= needed:
        if needed == 1:
            return ()
        if len(failed) > 1:
            # The server may be reachable from only some regions, so one such region must have tried.
            unreached = all(one.unreached for one in failures)
            seeing = past.reached_from or (fit if past.new and unreached else ())
            heard = not past.reached_from.isdisjoint(tried)
            return (
                () if heard else tuple(region for region in fit if region in seeing and region not in tried)
            )
        # Failures from a single region are not enough while another live region has not tried.
        untried = tuple(region for region in outlook.live if region not in tried)
        if not untried and tries[-1].others_left:
            return fit  # That region has stopped, and only a new row can tell analytics not to wait for it.
        return tuple(region for region in untried if region in fit) or untried
    if not failures and len(tries) >= MOST_TRIES_IN_VAIN:
        return ()
    if not failures and (blocked := sum(one.result == "blocked" for one in tries)):
        # A firewall may block only one network, so try one other region, but never the same one again.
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


def _second_opinions(
    tries: tuple[Try, ...], passed_in: list[str], past: Past, outlook: Outlook
) -> tuple[str, ...]:
    """Return the regions that could repeat a check whose pass may be false, or none if there is no need.

    A pass is repeated only if its region is suspected of passing servers that are down, and the endpoint
    failed elsewhere or in its last round.
    """
    if not outlook.suspected.issuperset(passed_in) or len(passed_in) > 1:
        return ()
    against = objections(tries, passed_in[0], past, outlook)
    asked_another = any(one.region != passed_in[0] for one in tries)
    if not against or (asked_another and against >= OBJECTIONS_NEEDED):
        return ()
    return tuple(region for region in outlook.healthy if all(one.region != region for one in tries))


def objections(tries: tuple[Try, ...], region: str, past: Past, outlook: Outlook) -> int:
    """Count the signs that the endpoint is down: each other region that failed it, and its last round."""
    failed_in = {one.region for one in _counted(tries, outlook) if one.result in ("reply", "silence")}
    return len(failed_in - outlook.doubted - {region}) + past.was_failing


def late_regions(tries: tuple[Try, ...], outlook: Outlook) -> tuple[str, ...]:
    """Return the regions that are suitable for a late try, which gives a sleeping server time to wake.

    The late try is in addition to the tries that confirm a failure, so the failure stands if no time is left.
    A region that found the server asleep is preferred, because a pass from there shows that waiting helped.
    """
    if has_passed(tries, outlook) or tries[-1].result in ("closed", "blocked") or len(tries) > MOST_TRIES:
        return ()
    asleep = {one.region for one in tries if one.waking}
    return tuple(region for region in outlook.healthy if region in asleep) or outlook.healthy


def found_asleep(tries: tuple[Try, ...], distrusted: frozenset[str]) -> bool:
    """Return whether the server's host took a request, and then did not answer or said it was starting."""
    return any(one.waking and not one.unconnected and one.region not in distrusted for one in tries)


def has_passed(tries: tuple[Try, ...], outlook: Outlook) -> bool:
    return any(one.result == "pass" for one in _counted(tries, outlook))


def has_failed(tries: tuple[Try, ...], outlook: Outlook) -> bool:
    """Return whether any of the tries is a failure that analytics will probably count."""
    counted = [one for one in _counted(tries, outlook) if one.region not in outlook.doubted]
    return any(one.result in ("reply", "silence") for one in counted)


def is_witnessed(one: Try, outlook: Outlook) -> bool:
    """Return whether the try needs no evidence that its region's network works, or has that evidence."""
    return not one.lacks or (one.region, one.lacks) in outlook.witnesses


def _counted(tries: tuple[Try, ...], outlook: Outlook) -> list[Try]:
    """Return the tries that can be trusted, because their regions' networks were working."""
    return [one for one in tries if one.region not in outlook.cut_off and is_witnessed(one, outlook)]
