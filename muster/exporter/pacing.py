"""Keeps the exporter's checks within the rate limits of each host and each IP address.

The limits are the fleet's. The fleet books start times in Redis, because its workers share them. The exporter
is one process, so its checks simply queue.
"""

import asyncio
import time
from collections.abc import Sequence
from typing import Literal
from weakref import WeakValueDictionary

import httpx
from cachetools import LRUCache

from muster_core.records.jobs import MAX_HOLD_SECONDS, address_gap
from workers.probe import Document, NoTurn

_MOST_NAMES = 10_000


class Pacer:
    """Lets checks start in the order of their arrival, with at least `gap` seconds between a host's."""

    def __init__(self, gap: float) -> None:
        self._gap, self._address_gap = gap, address_gap(gap)
        self._queues: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._hosts_free_at: LRUCache[str, float] = LRUCache(_MOST_NAMES)
        self._addresses_free_at: LRUCache[str, float] = LRUCache(_MOST_NAMES)
        self._held_until: LRUCache[str, float] = LRUCache(_MOST_NAMES)

    async def take_turn(self, host: str, addresses: Sequence[str]) -> bool:
        """Wait until a check may start, and return True. Return False if the host answers 429 meanwhile."""
        if host not in self._queues and not self.on_hold(host) and not self._start(host, addresses):
            return True
        async with self._queues.setdefault(host, asyncio.Lock()):
            while not self.on_hold(host):
                if not (wait := self._start(host, addresses)):
                    return True
                await asyncio.sleep(max(wait, 0.001))
        return False

    def hold(self, host: str, retry_after: float) -> None:
        """Leave a host alone after a 429, for the time that the fleet would."""
        until = time.monotonic() + min(max(retry_after, 2 * self._gap), MAX_HOLD_SECONDS)
        self._held_until[host] = max(until, self._held_until.get(host, 0))

    def on_hold(self, host: str) -> bool:
        return time.monotonic() < self._held_until.get(host, 0)

    def _start(self, host: str, addresses: Sequence[str]) -> float:
        """Record the start of a check and return 0, or else return the seconds that it must still wait."""
        now = time.monotonic()
        free_at = max(
            [self._hosts_free_at.get(host, 0), *(self._addresses_free_at.get(a, 0) for a in addresses)]
        )
        if free_at > now:
            return free_at - now
        self._hosts_free_at[host] = now + self._gap
        for address in addresses:
            self._addresses_free_at[address] = now + self._address_gap
        return 0


class NoOtherHosts:
    """Keeps a check from fetching OAuth metadata from other hosts.

    That metadata never changes the outcome, and a scrape has no time to wait for another host's turn.
    """

    waited = 0.0

    async def get(self, kind: Literal["metadata"], url: httpx.URL, seconds: float) -> Document:
        raise NoTurn
