"""How fast each host may be visited: the host rate, or slower after a 429."""

from dispatcher.running.addresses import Addresses
from muster_core.records.jobs import MAX_HOLD_SECONDS, address_gap

_MAX_SLOWDOWN = 32
_RECOVERY = 0.98
"""Against a doubling for each 429, this settles where about 3 in 100 checks are throttled."""


class Hosts:
    def __init__(self, rate: float) -> None:
        self.usual_gap = 1 / rate
        self.addresses = Addresses(address_gap(self.usual_gap))
        self._free_at: dict[str, float] = {}
        self.slowdown: dict[str, float] = {}

    def gap(self, host: str) -> float:
        return self.usual_gap * self.slowdown.get(host, 1)

    def book(self, host: str, earliest: float, latest: float) -> float | None:
        """Take the host's first free moment, unless that is too late."""
        moment = max(earliest, self._free_at.get(host, 0))
        if moment > latest:
            return None
        self._free_at[host] = moment + self.gap(host)
        return moment

    def learn(self, host: str, retry_after: float | None, now: float) -> None:
        slowdown = self.slowdown.pop(host, 1)
        if retry_after is None:
            slowdown *= _RECOVERY
        else:
            slowdown = min(2 * slowdown, _MAX_SLOWDOWN)
            self._free_at[host] = max(self._free_at.get(host, 0), now + min(retry_after, MAX_HOLD_SECONDS))
        if slowdown > 1:
            self.slowdown[host] = slowdown

    def forget_past(self, now: float) -> None:
        self._free_at = {host: moment for host, moment in self._free_at.items() if moment > now}
        self.addresses.forget_queues()
