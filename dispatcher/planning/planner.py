"""Plans a round: which endpoints are checked, from which region, and at what time.

Planning has three steps. `select_due` picks the endpoints, and defers some if a host or an IP address has
more than its rate limit allows in one round. `assign_regions` gives each endpoint the next region in its
rotation. `spread` gives each check a time, so that the checks of one host are evenly spaced.

The workers enforce the rate limits. The plan only keeps checks from having to wait there. This module does no
I/O.
"""

import heapq
import random
from collections import Counter, defaultdict, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, count, groupby
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

import msgspec

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.planning.hints import Hint, Hints, due_daily
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import RELEASE_SHARE, Timing
from dispatcher.running.retries import Outlook, Past, Try, found_asleep, late_regions, next_regions
from muster_core.records.jobs import ADDRESS_RATE_FACTOR, address_gap
from muster_core.records.plan import SLOW_TIER_ROUNDS

TRIAL_CHECKS = 60
_TRIAL_FAILURES = 3
_URGENT_HOSTS = ADDRESS_RATE_FACTOR // 2
"""The most hosts on one IP address that get priority. Together they can use half of its rate limit."""
_host = attrgetter("host")
_host_of_check = attrgetter("endpoint.host")


class PendingCheck(msgspec.Struct, gc=False):
    """The next try of one endpoint in one round, along with the tries that were already made."""

    endpoint: Endpoint
    round: int
    region: str
    """The region planned for the first try. A later try's region is chosen when that try is sent."""
    kind: str = "first"
    attempt: int = 1
    due: float = 0
    urgent: bool = False
    """Whether the check goes before others on its IP address, because its host has little time to spare."""
    read_robots: bool = False
    redone: bool = False
    """Whether this try was already sent again once, after a worker lost it."""
    tries: tuple[Try, ...] = ()
    """The endpoint's earlier tries in this round."""
    past: Past | None = None
    """The endpoint's history as it was before the first try of this round."""
    late_at: float = 0
    """The time by which a server that seemed asleep should be awake, or 0 if no late try is planned."""
    tried_late: bool = False
    """Whether a server that seemed asleep has been tried again since it should have woken (`late_at`)."""
    seemed_asleep: bool = False
    """Whether an earlier try found the server asleep, so that a pass now shows it to be slow to wake."""

    only_in: frozenset[str] | None = None
    """The regions that may make the check, or None if any region may."""
    last_region: bool = False
    """Whether every other live region that may check the endpoint has already tried it."""

    def next_regions(self, outlook: Outlook) -> tuple[str, ...]:
        """Return the regions that are equally suitable for the next try, or none if no try is needed."""
        if not self.past:
            return outlook.healthy
        regions = next_regions(self.tries, self.past, outlook)
        if not regions and self.late_at and not self.tried_late:
            return late_regions(self.tries, outlook)
        return regions

    def prepare_next_try(self, outlook: Outlook, hint: Hint) -> None:
        """Set the kind and the attempt number of the next try.

        A "confirmation" repeats a failure, and a "makeup" replaces a try that measured nothing. A "late" try
        gives a sleeping server time to wake, and comes only when no other try is needed.
        """
        late = bool(self.late_at and self.past and not next_regions(self.tries, self.past, outlook))
        self.seemed_asleep = late or found_asleep(self.tries, outlook.cut_off | hint.hidden_from)
        failed = any(one.result in ("reply", "silence") for one in self.tries)
        self.kind = "late" if late else "confirmation" if failed else "makeup"
        self.attempt, self.redone = self.attempt + 1, False

    def note_try(self, one: Try, began: float, hint: Hint, timing: Timing) -> None:
        """Record the result of one try, and plan a later try if the server seems to be waking from sleep.

        Call this before `Hint.learn`, which overwrites the endpoint's previous result in `hint`.
        """
        self.past = self.past or hint.past(self.round, timing.every)
        self.tries += (one,)
        if self.late_at:
            self.tried_late |= one.result != "lost" and (self.kind == "late" or began >= self.late_at)
        elif one.waking and timing.waking and hint.gets_late_try(self.endpoint.url, self.round):
            self.late_at = began + timing.waking

    def __lt__(self, other: "PendingCheck") -> bool:
        return self.due < other.due


class Selection(NamedTuple):
    """The endpoints that a round will check, and the counts of those that must wait for a later round."""

    endpoints: list[Endpoint]
    deferred: dict[str, int]
    """For each crowded host or IP address, the number of due endpoints that did not fit in the round."""


def select_due(
    endpoints: Iterable[Endpoint], hints: Hints, host_gap: float, timing: Timing, start: int
) -> Selection:
    """Choose the endpoints to check in this round.

    If a host has more due endpoints than its rate limit allows, the rest are deferred. The same limit is then
    applied to each IP address. `host_gap` is the least number of seconds between two checks of one host.
    """
    candidates = [endpoint for endpoint in endpoints if _is_due(endpoint, hints[endpoint.url], timing, start)]
    candidates.sort(key=_host)
    seconds, deferred = RELEASE_SHARE * timing.round_seconds, Counter[str]()
    by_address: defaultdict[str | None, list[Endpoint]] = defaultdict(list)
    for host, same_host in groupby(candidates, _host):
        due = list(same_host)
        if left_over := _trim_to_fit(due, seconds / host_gap, hints, start):
            deferred[host] += left_over
        for endpoint in due:
            by_address[hints[endpoint.url].address].append(endpoint)
    for address, due in by_address.items():
        if address and (left_over := _trim_to_fit(due, seconds / address_gap(host_gap), hints, start)):
            deferred[address] += left_over
    return Selection([endpoint for due in by_address.values() for endpoint in due], dict(deferred))


def _trim_to_fit(due: list[Endpoint], room: float, hints: Hints, start: int) -> int:
    """Shorten `due` in place until its tries fit in `room`, and return how many endpoints were removed.

    The providers take turns to keep an endpoint, and each keeps first the endpoint that has waited longest.
    """
    if 3 * len(due) <= room:
        return 0

    def last_turn(endpoint: Endpoint) -> tuple[int, int, int]:
        hint = hints[endpoint.url]
        return hint.checked_in if hint.checked_in <= start else 0, hint.planned_at, hint.turns

    due.sort(key=last_turn)
    places: defaultdict[str, Iterator[int]] = defaultdict(count)
    due.sort(key=lambda endpoint: next(places[endpoint.provider]))
    for taken, endpoint in enumerate(due):
        room -= _expected_tries(hints[endpoint.url], start)
        if room < -1e-6 and taken:
            left_over = len(due) - taken
            del due[taken:]
            return left_over
    return 0


def _expected_tries(hint: Hint, now: float) -> int:
    """Estimate an endpoint's tries in the next round. A recent failure will probably need to be confirmed."""
    return 2 + hint.waking if hint.passing is False and not hint.has_failed_for_a_day(int(now)) else 1


def assign_regions(
    endpoints: Sequence[Endpoint], hints: Hints, regions: Regions, start: int, liars: Collection[str] = ()
) -> list[PendingCheck]:
    """Create each endpoint's first check of a round, in the region whose turn it is to check that endpoint.

    The turn is recorded in `hints`. A region whose recent rounds went badly (`regions.on_trial`) gets only a
    small sample of the checks. If it is one of the `liars`, which have passed servers that were down, it also
    gets a few endpoints that are known to be down.
    """
    checks, own = [], regions.own()
    for endpoint in endpoints:
        hint = hints[endpoint.url]
        allowed = own if regions.partners and not endpoint.shareable else regions
        only_in, fit = regions_of(endpoint, hint, regions), allowed.healthy
        if only_in is not None:
            fit = _regions_to_rotate(endpoint, hint, allowed, only_in, start)
        region = fit[(crc32(endpoint.url.encode()) + hint.turns) % len(fit)]
        checks.append(PendingCheck(endpoint, start, region, only_in=only_in and only_in | {region}))
        hint.turns += 1
        hint.planned_at = start
    if regions.on_trial:
        _give_trials(checks, hints, regions, start, liars)
    return checks


def _give_trials(
    checks: Sequence[PendingCheck], hints: Hints, regions: Regions, start: int, liars: Collection[str]
) -> None:
    """Move a few checks to each region whose recent rounds went badly, to see whether it has recovered."""
    share = min(TRIAL_CHECKS, max(1, len(checks) // (2 * (len(regions.healthy) + len(regions.on_trial)))))
    public_only = any(region in regions.partners for region in regions.on_trial)
    movable = [one for one in checks if not one.only_in and (one.endpoint.shareable or not public_only)]
    for region, check in zip(
        [*regions.on_trial] * share, _across_providers(movable, hints, start), strict=False
    ):
        check.region = region
    failing = (check for check in movable if hints[check.endpoint.url].passing is False)
    for region, check in zip(
        [one for one in regions.on_trial if one in liars] * _TRIAL_FAILURES, failing, strict=False
    ):
        check.region = region


def regions_of(endpoint: Endpoint, hint: Hint, regions: Regions) -> frozenset[str] | None:
    """Return the regions that may check the endpoint, or None if all may.

    The operator can restrict an endpoint to some regions. Regions that have never been able to reach the
    endpoint are left out as well, unless that would leave none.
    """
    pinned = frozenset(endpoint.access.regions if endpoint.access else ())
    if not hint.hidden_from:
        return pinned or None
    allowed = pinned or hint.reached_from.union(regions.healthy, regions.on_trial)
    return allowed - hint.hidden_from or allowed


def _regions_to_rotate(
    endpoint: Endpoint, hint: Hint, regions: Regions, only_in: frozenset[str], start: int
) -> list[str]:
    """Return the regions to rotate among, for an endpoint that only the regions in `only_in` may check.

    If none of them has a worker, they are returned anyway, so that the round is recorded as unmeasured.
    """
    healthy = [region for region in regions.healthy if region in only_in]
    if healthy and hint.passing and due_daily(endpoint.url, hint.planned_at, start):
        # Once a day, a region that could not reach the endpoint tries again.
        pinned = endpoint.access and endpoint.access.regions
        hidden = [one for one in regions.healthy if one in hint.hidden_from and (not pinned or one in pinned)]
        return hidden or healthy
    return healthy or [region for region in regions.on_trial if region in only_in] or sorted(only_in)


def spread(
    checks: Sequence[PendingCheck],
    hints: Hints,
    host_gap: float,
    begin: float,
    span: float,
    steady: bool = False,
) -> None:
    """Set each check's time within `span` seconds of `begin`, so that a host's checks are evenly spaced.

    A host or an IP address runs past the span if its rate limit requires that. The order is shuffled in each
    round, so that losing the end of a round does not always affect the same endpoints. With `steady`, the
    order stays the same, so that the time between an endpoint's checks does not vary.
    """
    chance = random.Random(0 if steady else begin)
    by_address: defaultdict[str | None, list[list[PendingCheck]]] = defaultdict(list)
    for _, group in groupby(sorted(checks, key=_host_of_check), _host_of_check):
        same_host = list(group)
        chance.shuffle(same_host)
        needed = host_gap * sum(_expected_tries(hints[check.endpoint.url], begin) for check in same_host)
        spacing = max(span, needed) / len(same_host)
        first = begin + chance.random() * (
            span / len(same_host) if span > needed or len(same_host) == 1 else 0
        )
        for position, check in enumerate(same_host):
            check.due = first + position * spacing
        by_address[hints[same_host[0].endpoint.url].address].append(same_host)
    for address, hosts in by_address.items():
        # Give the busiest hosts priority, because they have no time to catch up after waiting for the
        # address.
        busiest = heapq.nlargest(_URGENT_HOSTS, hosts, key=len)
        for check in chain(*(host for host in busiest if len(host) > max(1, span / host_gap / 2))):
            check.urgent = True
        if address and len(hosts) > 1:
            _spread_at_address(chain(*hosts), hints, address_gap(host_gap))


def _spread_at_address(checks: Iterable[PendingCheck], hints: Hints, gap: float) -> None:
    """Delay the checks of one address until they are a gap apart. Urgent checks keep their time."""
    checks = sorted(checks)
    urgent, free_at = deque(check for check in checks if check.urgent), 0.0
    for check in checks:
        if not check.urgent:
            free_at = max(free_at, check.due)
            while urgent and urgent[0].due <= free_at:
                free_at += gap * _expected_tries(hints[urgent.popleft().endpoint.url], free_at)
            check.due = free_at
            free_at += gap * _expected_tries(hints[check.endpoint.url], free_at)


def _is_due(endpoint: Endpoint, hint: Hint, timing: Timing, start: int) -> bool:
    """Return whether the endpoint is checked in this round.

    An endpoint in the slow tier, or whose server leaves sessions open, is due once in `SLOW_TIER_ROUNDS`
    rounds. A watched server is due in each of its rounds.
    """
    slow = not timing.watched and (endpoint.tier == "slow" or hint.leaves_session)
    # If a wrong clock put the last planned round in the future, the endpoint is due now.
    return not (slow and 0 <= start - hint.planned_at <= (SLOW_TIER_ROUNDS - 0.5) * timing.round_seconds)


def _across_providers(checks: Sequence[PendingCheck], hints: Hints, seed: int) -> list[PendingCheck]:
    """Shuffle the checks that are expected to pass, with every provider once before any comes twice."""
    candidates = [check for check in checks if hints[check.endpoint.url].passing is not False]
    random.Random(seed).shuffle(candidates)
    places: defaultdict[str, Iterator[int]] = defaultdict(count)
    return sorted(candidates, key=lambda check: next(places[check.endpoint.provider]))
