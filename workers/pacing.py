"""Holds the host rate where checks start, so that it also holds across regions and after a backlog."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple, Protocol, cast

import msgspec
from redis import Redis


class Wish(NamedTuple):
    """A start on a host, between `earliest` and `latest` seconds from now, then `gap` seconds of quiet."""

    host: str
    earliest: float
    latest: float
    gap: float


class Pacer(Protocol):
    def reserve(self, wishes: Sequence[Wish]) -> list[float | None]:
        """For each wish, the seconds from now at which to start; None if the host has no room in time."""

    def hold(self, host: str, seconds: float) -> None:
        """Let nothing start on the host for this long."""

    def held(self) -> set[str]:
        """The hosts on hold, whose reservations are void."""


# `free` scores each host with the time from which it may be visited again, by Redis's clock.
_RESERVE = """
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
local delays = {}
for index, wish in ipairs(cjson.decode(ARGV[1])) do
  local delay = math.max(wish[2], (tonumber(redis.call('ZSCORE', KEYS[1], wish[1])) or 0) - now)
  if delay <= wish[3] then
    redis.call('ZADD', KEYS[1], now + delay + wish[4], wish[1])
    delays[index] = tostring(delay)
  else
    delays[index] = false
  end
end
return delays
"""
_HOLD = """
local clock = redis.call('TIME')
for _, key in ipairs(KEYS) do
  redis.call('ZADD', key, 'GT', clock[1] + clock[2] / 1e6 + ARGV[2], ARGV[1])
end
"""
_HELD = """
local clock = redis.call('TIME')
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', clock[1] + clock[2] / 1e6)
return redis.call('ZRANGE', KEYS[1], 0, -1)
"""
_FREE_KEY = "muster:hosts:free"
_HELD_KEY = "muster:hosts:held"


class FleetPacer:
    """Shared through Redis by every worker, at one round trip a batch."""

    def __init__(self, redis: Redis) -> None:
        self._reserve, self._hold, self._held = map(redis.register_script, (_RESERVE, _HOLD, _HELD))

    def reserve(self, wishes: Sequence[Wish]) -> list[float | None]:
        delays = cast(list[bytes | None], self._reserve([_FREE_KEY], [msgspec.json.encode(wishes)]))
        return [float(delay) if delay else None for delay in delays]

    def hold(self, host: str, seconds: float) -> None:
        self._hold([_FREE_KEY, _HELD_KEY], [host, seconds])

    def held(self) -> set[str]:
        return {host.decode() for host in cast(list[bytes], self._held([_HELD_KEY]))}


class LocalPacer:
    """The same in memory, for the processes of one scan."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._free: dict[str, float] = {}
        self._held: dict[str, float] = {}

    def reserve(self, wishes: Sequence[Wish]) -> list[float | None]:
        delays: list[float | None] = []
        with self._lock:
            now = time.monotonic()
            for host, earliest, latest, gap in wishes:
                delay = max(earliest, self._free.get(host, now) - now)
                delays.append(delay if delay <= latest else None)
                if delay <= latest:
                    self._free[host] = now + delay + gap
        return delays

    def hold(self, host: str, seconds: float) -> None:
        with self._lock:
            for times in (self._free, self._held):
                times[host] = max(times.get(host, 0), time.monotonic() + seconds)

    def held(self) -> set[str]:
        with self._lock:
            return {host for host, until in self._held.items() if until > time.monotonic()}
