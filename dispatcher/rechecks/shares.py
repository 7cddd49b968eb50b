"""How much of a host's rate and of a region's processes visitors may have. It does no I/O."""

from collections import defaultdict
from collections.abc import Sequence

from muster_core.broker.client import RegionLoad
from muster_core.rechecks.rules import Limited
from muster_core.records.jobs import MAX_HOLD_SECONDS

MOST_WAIT_SECONDS = 20
_LEAST_HOST_SHARE = 0.05
_TRIES_KEPT_FREE = 2
_BEHIND_SECONDS = 3
"""Batches that are released together wait a second or two for each other."""
_STAYS_BEHIND_SECONDS = 60
_REST_FACTOR = 9


class HostShares:
    def __init__(self) -> None:
        self._free_at: dict[str, float] = {}

    def book(self, host: str, seconds: float, load: float, now: float) -> float:
        """When a recheck may start that takes `seconds` of the host's time, of which rounds take `load`."""
        self._free_at = {host: moment for host, moment in self._free_at.items() if moment > now}
        start = self._free_at.get(host, now)
        if start > now + MOST_WAIT_SECONDS:
            raise Limited("That host has had its share of requested checks.", start - now)
        self._free_at[host] = start + seconds / max(_LEAST_HOST_SHARE, 1 - _TRIES_KEPT_FREE * load)
        return start

    def hold(self, host: str, seconds: float, now: float) -> None:
        self._free_at[host] = max(self._free_at.get(host, 0), now + min(seconds, MAX_HOLD_SECONDS))


class RegionShares:
    """Half of a region's processes, and where batches have lately queued, a tenth of one."""

    def __init__(self) -> None:
        self._behind_until: defaultdict[str, float] = defaultdict(float)
        self._rested_at: defaultdict[str, float] = defaultdict(float)

    def watch(self, loads: Sequence[RegionLoad], now: float) -> None:
        for load in loads:
            if load.waited > _BEHIND_SECONDS:
                self._behind_until[load.region] = now + _STAYS_BEHIND_SECONDS

    def has_room(self, load: RegionLoad, running: int, now: float) -> bool:
        if now < self._behind_until[load.region]:
            return not running and now >= self._rested_at[load.region]
        return running < max(1, load.processes // 2)

    def charge(self, region: str, seconds: float, now: float) -> None:
        self._rested_at[region] = max(self._rested_at[region], now + _REST_FACTOR * seconds)
