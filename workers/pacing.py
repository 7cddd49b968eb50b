"""Holds the host and address rates where checks start, so that they hold across regions and after a backlog.

A host has one moment from which it is free. An address has slots instead, so that a check that must wait for
its host leaves the time until then to the address's other names.
"""

import math
import threading
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, cast

import msgspec
from redis import Redis

_ROUNDING = 2e-6
"""Without this allowance, a host's gap of exactly ten slots would often come to eleven."""
_SWEEP_SECONDS = 10


class TurnRequest(NamedTuple):
    """A start on a host, between `earliest` and `latest` seconds from now, then `gap` seconds of quiet."""

    host: str
    earliest: float
    latest: float
    gap: float
    addresses: Sequence[str] = ()
    """The start takes the same slot at each."""
    slot_seconds: float = 0
    phase: float = 0
    """How far into its slot the start lies, from 0 to 1."""
    slots: int = 1
    """How many slots to try, from the first at which the host is free."""


class Pacer(Protocol):
    def reserve(self, requests: Sequence[TurnRequest]) -> list[float | None]:
        """For each request, the seconds from now at which to start; None if there is no room in time."""

    def hold(self, host: str, seconds: float) -> None:
        """Let nothing start on the host for this long."""

    def held(self) -> set[str]:
        """The hosts on hold, whose reservations are void."""


# By Redis's clock, `free` scores each host with the time from which it may be visited again,
# and `taken` scores each slot of an address with its end.
_RESERVE = """
local free, taken = KEYS[1], KEYS[2]
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
redis.call('ZREMRANGEBYSCORE', free, '-inf', now)
redis.call('ZREMRANGEBYSCORE', taken, '-inf', now)

local function take_slot(addresses, earliest, latest, seconds, phase, slots)
  local first = math.ceil((now + earliest - ARGV[2]) / seconds - phase)
  for slot = first, first + slots - 1 do
    local delay = math.max(earliest, (slot + phase) * seconds - now)
    if delay > latest then return end
    local suffix, open = string.format(' %.0f', slot), true
    for _, address in ipairs(addresses) do
      open = open and not redis.call('ZSCORE', taken, address .. suffix)
    end
    if open then
      for _, address in ipairs(addresses) do
        redis.call('ZADD', taken, (slot + 1) * seconds, address .. suffix)
      end
      return delay
    end
  end
end

local delays = {}
for index, request in ipairs(cjson.decode(ARGV[1])) do
  local host, earliest, latest, gap, addresses, seconds, phase, slots = unpack(request)
  local delay = math.max(earliest, (tonumber(redis.call('ZSCORE', free, host)) or 0) - now)
  if seconds > 0 then
    delay = take_slot(addresses, delay, latest, seconds, phase, slots)
  end
  if delay and delay <= latest then
    redis.call('ZADD', free, now + delay + gap, host)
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
_TAKEN_KEY = "muster:addresses:taken"


class FleetPacer:
    """Shared through Redis by every worker, at one round trip for any number of requests."""

    def __init__(self, redis: Redis) -> None:
        self._reserve, self._hold, self._held = map(redis.register_script, (_RESERVE, _HOLD, _HELD))

    def reserve(self, requests: Sequence[TurnRequest]) -> list[float | None]:
        delays = self._reserve([_FREE_KEY, _TAKEN_KEY], [msgspec.json.encode(requests), _ROUNDING])
        return [float(delay) if delay else None for delay in cast(list[bytes | None], delays)]

    def hold(self, host: str, seconds: float) -> None:
        self._hold([_FREE_KEY, _HELD_KEY], [host, seconds])

    def held(self) -> set[str]:
        return {host.decode() for host in cast(list[bytes], self._held([_HELD_KEY]))}


class LocalPacer:
    """The same in memory, for the processes of one scan."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._lock = threading.Lock()
        self._free: dict[str, float] = {}
        self._held: dict[str, float] = {}
        self._taken: dict[tuple[str, int], float] = {}
        self._sweep_at = 0.0

    def reserve(self, requests: Sequence[TurnRequest]) -> list[float | None]:
        with self._lock:
            now = self._clock()
            if now >= self._sweep_at:
                self._taken = {slot: end for slot, end in self._taken.items() if end > now}
                self._sweep_at = now + _SWEEP_SECONDS
            return [self._grant(request, now) for request in requests]

    def hold(self, host: str, seconds: float) -> None:
        with self._lock:
            for times in (self._free, self._held):
                times[host] = max(times.get(host, 0), self._clock() + seconds)

    def held(self) -> set[str]:
        with self._lock:
            return {host for host, until in self._held.items() if until > self._clock()}

    def _grant(self, request: TurnRequest, now: float) -> float | None:
        earliest = max(request.earliest, self._free.get(request.host, now) - now)
        delay = self._take_slot(request, earliest, now) if request.slot_seconds else earliest
        if delay is None or delay > request.latest:
            return None
        self._free[request.host] = now + delay + request.gap
        return delay

    def _take_slot(self, request: TurnRequest, earliest: float, now: float) -> float | None:
        first = math.ceil((now + earliest - _ROUNDING) / request.slot_seconds - request.phase)
        for slot in range(first, first + request.slots):
            delay = max(earliest, (slot + request.phase) * request.slot_seconds - now)
            if delay > request.latest:
                break
            keys = [(address, slot) for address in request.addresses]
            if self._taken.keys().isdisjoint(keys):
                self._taken.update(dict.fromkeys(keys, (slot + 1) * request.slot_seconds))
                return delay
        return None
