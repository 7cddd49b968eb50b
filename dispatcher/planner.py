"""Decides who is checked in a round, when and from where. It does no I/O."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

import msgspec

from dispatcher.catalog import Endpoint
from dispatcher.hints import Hint, Hints
from dispatcher.hosts import Hosts
from dispatcher.regions import Regions
from dispatcher.timing import RELEASE_SHARE, Timing
from muster_core.plan import SLOW_TIER_ROUNDS

TRIAL_CHECKS = 60
_host = attrgetter("host")
_host_of_check = attrgetter("endpoint.host")


class Pending(msgspec.Struct, gc=False):
    """A check that has not been made yet."""

    endpoint: Endpoint
    round: int
    region: str
    """The region of the first check. A confirmation's own is chosen when it is sent."""
    attempt: int = 1
    due: float = 0
    booked: bool = False
    """Whether `due` is a moment that the host has been booked for."""
    redone: bool = False

    def __lt__(self, other: "Pending") -> bool:
        return self.due < other.due


class Selection(NamedTuple):
    endpoints: list[Endpoint]
    deferred: dict[str, int]
    """By host, how many due endpoints it had no room for."""


def select_due(
    endpoints: Iterable[Endpoint], hints: Hints, hosts: Hosts, timing: Timing, start: int
) -> Selection:
    """On a crowded host, those that have waited longest go first."""
    candidates = [endpoint for endpoint in endpoints if _is_due(endpoint, hints[endpoint.url], timing, start)]
    candidates.sort(key=_host)
    selection = Selection([], {})
    for host, same_host in groupby(candidates, _host):
        room = RELEASE_SHARE * timing.round_seconds / hosts.gap(host)
        due = list(same_host)
        if 2 * len(due) <= room:
            selection.endpoints.extend(due)
            continue
        due.sort(key=lambda endpoint: (hints[endpoint.url].planned_at, hints[endpoint.url].turns))
        for taken, endpoint in enumerate(due):
            # One that failed last time will most likely need a confirmation too.
            room -= 2 if hints[endpoint.url].passing is False else 1
            if room < -1e-6 and taken:
                selection.deferred[host] = len(due) - taken
                break
            selection.endpoints.append(endpoint)
    return selection


def assign_regions(
    endpoints: Sequence[Endpoint], hints: Hints, regions: Regions, start: int
) -> list[Pending]:
    """Give each endpoint its next region, and note that it has been planned."""
    checks = []
    for endpoint in endpoints:
        hint = hints[endpoint.url]
        region = regions.healthy[(crc32(endpoint.url.encode()) + hint.turns) % len(regions.healthy)]
        checks.append(Pending(endpoint, start, region))
        hint.turns += 1
        hint.planned_at = start
    if regions.on_trial:
        share = min(TRIAL_CHECKS, max(1, len(checks) // (2 * (len(regions.healthy) + len(regions.on_trial)))))
        sample = _across_providers(checks, hints, start)
        for region, check in zip([*regions.on_trial] * share, sample, strict=False):
            check.region = region
    return checks


def spread(checks: Sequence[Pending], hosts: Hosts, begin: float, span: float) -> None:
    """Set each check's time, a host's evenly apart. The order is new each round, so that if the end of a
    round is lost, it is not always the same endpoints that lose it."""
    chance = random.Random(begin)
    for host, group in groupby(sorted(checks, key=_host_of_check), _host_of_check):
        same_host = list(group)
        chance.shuffle(same_host)
        gap, spacing = hosts.gap(host), span / len(same_host)
        first = begin + (chance.random() * spacing if spacing > gap or len(same_host) == 1 else 0)
        for position, check in enumerate(same_host):
            check.due = first + position * max(gap, spacing)


def _is_due(endpoint: Endpoint, hint: Hint, timing: Timing, start: int) -> bool:
    slow = endpoint.tier == "slow" or hint.leaves_session
    return not slow or start - hint.planned_at > (SLOW_TIER_ROUNDS - 0.5) * timing.round_seconds


def _across_providers(checks: Sequence[Pending], hints: Hints, seed: int) -> Iterator[Pending]:
    """Checks that should pass, in random order, with every provider once before any has a second."""
    candidates = [check for check in checks if hints[check.endpoint.url].passing is not False]
    random.Random(seed).shuffle(candidates)
    providers: set[str] = set()
    repeats = []
    for check in candidates:
        if check.endpoint.provider in providers:
            repeats.append(check)
        else:
            providers.add(check.endpoint.provider)
            yield check
    yield from repeats
