"""Decides who is checked in a round, when and from where. It does no I/O."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import count, groupby
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

import msgspec

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.planning.hints import Hint, Hints, due_daily
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import RELEASE_SHARE, Timing
from dispatcher.running.addresses import Place
from dispatcher.running.hosts import Hosts
from dispatcher.running.settling import Outlook, Past, Try, found_asleep, late_regions, next_regions
from muster_core.records.jobs import ADDRESS_RATE_FACTOR
from muster_core.records.plan import SLOW_TIER_ROUNDS

TRIAL_CHECKS = 60
_URGENT_HOSTS = ADDRESS_RATE_FACTOR // 2
"""On one address. They can take half of its rate."""
_host = attrgetter("host")
_host_of_check = attrgetter("endpoint.host")


class PendingCheck(msgspec.Struct, gc=False):
    """A check that has not been made yet."""

    endpoint: Endpoint
    round: int
    region: str
    """The one that is planned. That of a later try is chosen when it is sent."""
    kind: str = "first"
    attempt: int = 1
    due: float = 0
    booked: bool = False
    """Whether `due` is a moment that the host has been booked for."""
    place: Place | None = None
    """In the queue for its address, which it joins at that moment."""
    urgent: bool = False
    """It goes before others on its address, for its kind or for its busy host."""
    read_robots: bool = False
    redone: bool = False
    tries: tuple[Try, ...] = ()
    """The endpoint's earlier ones in this round."""
    past: Past | None = None
    """As it stood before the first of them."""
    late_at: float = 0
    """When a server that seemed to be asleep should be awake. It is 0 if no late try was ever due."""
    tried_late: bool = False
    """Whether the server has been tried since then."""
    seemed_asleep: bool = False
    """Whether a pass of this try shows that the server is slow to wake."""

    only_in: frozenset[str] | None = None
    """The regions that may make it, unless all may."""
    last_region: bool = False

    def next_regions(self, outlook: Outlook) -> tuple[str, ...]:
        """The regions that are equally fit for the next try. There are none once the round is settled."""
        if not self.past:
            return outlook.healthy
        regions = next_regions(self.tries, self.past, outlook)
        if not regions and self.late_at and not self.tried_late:
            return late_regions(self.tries, outlook)
        return regions

    def prepare_next_try(self, outlook: Outlook, hint: Hint) -> None:
        """Choose the next try's kind. The late try comes once no other is needed."""
        late = bool(self.late_at and self.past and not next_regions(self.tries, self.past, outlook))
        self.seemed_asleep = late or found_asleep(self.tries, outlook.cut_off | hint.hidden_from)
        failed = any(one.result in ("reply", "silence") for one in self.tries)
        self.kind = "late" if late else "confirmation" if failed else "makeup"
        self.attempt, self.redone = self.attempt + 1, False

    def note_try(self, one: Try, began: float, hint: Hint, timing: Timing) -> None:
        """Record a try and when it began. Call this before `Hint.learn`, which overwrites the past."""
        self.past = self.past or hint.past(self.round)
        self.tries += (one,)
        if self.late_at:
            self.tried_late |= one.result != "lost" and (self.kind == "late" or began >= self.late_at)
        elif one.waking and hint.gets_late_try(self.endpoint.url, self.round):
            self.late_at = began + timing.waking

    def __lt__(self, other: "PendingCheck") -> bool:
        return self.due < other.due


class Selection(NamedTuple):
    endpoints: list[Endpoint]
    deferred: dict[str, int]
    """By host or address, how many due endpoints it had no room for."""


def select_due(
    endpoints: Iterable[Endpoint], hints: Hints, hosts: Hosts, timing: Timing, start: int
) -> Selection:
    """Each host takes what it has room for, and then each address."""
    candidates = [endpoint for endpoint in endpoints if _is_due(endpoint, hints[endpoint.url], timing, start)]
    candidates.sort(key=_host)
    seconds, deferred = RELEASE_SHARE * timing.round_seconds, Counter[str]()
    by_address: defaultdict[str | None, list[Endpoint]] = defaultdict(list)
    for host, same_host in groupby(candidates, _host):
        due = list(same_host)
        # A host that was slowed down recovers as the round goes on, so its rate halfway through counts.
        if left_over := _trim(due, seconds / hosts.gap(host, start + seconds / 2), hints, start):
            deferred[host] += left_over
        for endpoint in due:
            by_address[hints[endpoint.url].address].append(endpoint)
    for address, due in by_address.items():
        if address and (left_over := _trim(due, seconds / hosts.addresses.gap, hints, start)):
            deferred[address] += left_over
    return Selection([endpoint for due in by_address.values() for endpoint in due], dict(deferred))


def _trim(due: list[Endpoint], room: float, hints: Hints, start: int) -> int:
    """Cut `due` down to the room, and return by how many. Providers take turns, longest waiting first."""
    if 3 * len(due) <= room:
        return 0

    def last_turn(endpoint: Endpoint) -> tuple[int, int, int]:
        hint = hints[endpoint.url]
        return hint.checked_in if hint.checked_in <= start else 0, hint.planned_at, hint.turns

    due.sort(key=last_turn)
    places: defaultdict[str, Iterator[int]] = defaultdict(count)
    due.sort(key=lambda endpoint: next(places[endpoint.provider]))
    for taken, endpoint in enumerate(due):
        # An endpoint that failed last time will most likely need a confirmation, and perhaps a late try.
        hint = hints[endpoint.url]
        room -= 2 + hint.waking if hint.passing is False and not hint.has_failed_for_a_day(start) else 1
        if room < -1e-6 and taken:
            left_over = len(due) - taken
            del due[taken:]
            return left_over
    return 0


def assign_regions(
    endpoints: Sequence[Endpoint], hints: Hints, regions: Regions, start: int
) -> list[PendingCheck]:
    """Give each endpoint its next region, and note that it has been planned."""
    checks = []
    for endpoint in endpoints:
        hint = hints[endpoint.url]
        only_in, fit = regions_of(endpoint, hint, regions), regions.healthy
        if only_in is not None:
            fit = _fit(endpoint, hint, regions, only_in, start)
        region = fit[(crc32(endpoint.url.encode()) + hint.turns) % len(fit)]
        checks.append(PendingCheck(endpoint, start, region, only_in=only_in and only_in | {region}))
        hint.turns += 1
        hint.planned_at = start
    if regions.on_trial:
        share = min(TRIAL_CHECKS, max(1, len(checks) // (2 * (len(regions.healthy) + len(regions.on_trial)))))
        sample = _across_providers([check for check in checks if not check.only_in], hints, start)
        for region, check in zip([*regions.on_trial] * share, sample, strict=False):
            check.region = region
    return checks


def regions_of(endpoint: Endpoint, hint: Hint, regions: Regions) -> frozenset[str] | None:
    """Those that it is pinned to, less any that it is hidden from. None for all."""
    pinned = frozenset(endpoint.access.regions if endpoint.access else ())
    if not hint.hidden_from:
        return pinned or None
    allowed = pinned or hint.reached_from.union(regions.healthy, regions.on_trial)
    return allowed - hint.hidden_from or allowed


def _fit(endpoint: Endpoint, hint: Hint, regions: Regions, only_in: frozenset[str], start: int) -> list[str]:
    """Where no region for it is live, it is planned all the same, so that the round counts as unmeasured."""
    healthy = [region for region in regions.healthy if region in only_in]
    if healthy and hint.passing and due_daily(endpoint.url, hint.planned_at, start):
        # Once a day, a region that it was hidden from looks again.
        pinned = endpoint.access and endpoint.access.regions
        hidden = [one for one in regions.healthy if one in hint.hidden_from and (not pinned or one in pinned)]
        return hidden or healthy
    return healthy or [region for region in regions.on_trial if region in only_in] or sorted(only_in)


def spread(checks: Sequence[PendingCheck], hints: Hints, hosts: Hosts, begin: float, span: float) -> None:
    """Set each check's time, a host's evenly apart. The order is new each round, so that if the end of a
    round is lost, it is not always the same endpoints that lose it."""
    chance = random.Random(begin)
    for _, group in groupby(sorted(checks, key=_host_of_check), _host_of_check):
        same_host = list(group)
        chance.shuffle(same_host)
        gap, spacing = hosts.usual_gap, span / len(same_host)
        first = begin + (chance.random() * spacing if spacing > gap or len(same_host) == 1 else 0)
        for position, check in enumerate(same_host):
            check.due = first + position * max(gap, spacing)
    _hurry_busiest(checks, hints, hosts, span)


def _hurry_busiest(checks: Sequence[PendingCheck], hints: Hints, hosts: Hosts, span: float) -> None:
    """A host that needs most of the span cannot make up for the turns that it loses at a crowded address."""
    sizes = Counter(map(_host_of_check, checks))
    busy = {host for host, size in sizes.items() if size > 1 and 2 * size * hosts.usual_gap > span}
    on_busy = [check for check in checks if check.endpoint.host in busy]
    address_of = {check.endpoint.host: hints[check.endpoint.url].address for check in on_busy}
    places: defaultdict[str | None, Iterator[int]] = defaultdict(count)
    by_size = sorted(busy, key=lambda host: (-sizes[host], host))
    urgent = {host for host in by_size if next(places[address_of[host]]) < _URGENT_HOSTS}
    for check in on_busy:
        check.urgent = check.endpoint.host in urgent


def _is_due(endpoint: Endpoint, hint: Hint, timing: Timing, start: int) -> bool:
    slow = endpoint.tier == "slow" or hint.leaves_session
    # A round after this one was dated by a wrong clock, and is not waited for.
    return not (slow and 0 <= start - hint.planned_at <= (SLOW_TIER_ROUNDS - 0.5) * timing.round_seconds)


def _across_providers(checks: Sequence[PendingCheck], hints: Hints, seed: int) -> list[PendingCheck]:
    """Checks that should pass, in random order, with every provider once before any has a second."""
    candidates = [check for check in checks if hints[check.endpoint.url].passing is not False]
    random.Random(seed).shuffle(candidates)
    places: defaultdict[str, Iterator[int]] = defaultdict(count)
    return sorted(candidates, key=lambda check: next(places[check.endpoint.provider]))
