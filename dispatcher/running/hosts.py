"""How fast each host may be visited: at the host rate, or more slowly for a while after a 429."""

import math
from typing import NamedTuple

from dispatcher.running.addresses import Addresses
from muster_core.records.jobs import MAX_HOLD_SECONDS, address_gap

_MAX_SLOWDOWN = 32
_HALF_LIFE_SECONDS = 30
"""A slowed host's rate doubles in this time, whether or not the host is checked meanwhile."""


class Slowdown(NamedTuple):
    factor: float = 1
    held_until: float = 0
    """The end of the host's Retry-After. The factor shrinks from then on."""

    def at(self, moment: float) -> float:
        half_lives = max(0, moment - self.held_until) / _HALF_LIFE_SECONDS
        return max(1, self.factor * math.pow(0.5, half_lives))


class Hosts:
    def __init__(self, rate: float) -> None:
        self.usual_gap = 1 / rate
        self.addresses = Addresses(address_gap(self.usual_gap))
        self._free_at: dict[str, float] = {}
        self.slowdown: dict[str, Slowdown] = {}

    def gap(self, host: str, moment: float) -> float:
        """The least time between two starts at that moment, unless the host sends another 429 by then."""
        slowdown = self.slowdown.get(host)
        return self.usual_gap * slowdown.at(moment) if slowdown else self.usual_gap

    def book(self, host: str, earliest: float, latest: float) -> float | None:
        """Take the host's first free moment, unless that is too late."""
        moment = max(earliest, self._free_at.get(host, 0))
        if moment > latest:
            return None
        self._free_at[host] = moment + self.gap(host, moment)
        return moment

    def throttle(self, host: str, retry_after: float, now: float) -> None:
        """Note a 429: the host gets nothing until its Retry-After has passed, and then half its rate."""
        before = self.slowdown.get(host, Slowdown())
        held_until = max(before.held_until, now + min(retry_after, MAX_HOLD_SECONDS))
        self.slowdown[host] = Slowdown(min(2 * before.at(now), _MAX_SLOWDOWN), held_until)
        self._free_at[host] = max(self._free_at.get(host, 0), held_until)

    def forget_past(self, now: float) -> None:
        self._free_at = {host: moment for host, moment in self._free_at.items() if moment > now}
        self.slowdown = {host: slowdown for host, slowdown in self.slowdown.items() if slowdown.at(now) > 1}
        self.addresses.forget_queues()
