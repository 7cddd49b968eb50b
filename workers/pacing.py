"""The pacer, which enforces the host and address rates and the holds after a 429.

Every check reserves its start here, so the rates hold across regions and after a backlog. The rules are
Redis scripts, because workers in several regions must read and book a turn in one atomic step.

A host has one moment from which it is free. An address has slots instead, so that a check that must wait for
its host leaves the time until then to the address's other names.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import msgspec
from redis import Redis

from muster_core.broker.client import SLOWED_HOSTS_KEY

_ROUNDING = 2e-6
"""Without this allowance, a host's gap of exactly ten slots would often come to eleven."""
_DOUBLING_SECONDS = 30
"""A slowed host's rate doubles in this time, whether or not the host is checked meanwhile."""
_MOST_HALVINGS = 5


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


# By Redis's clock, `free` scores each host with the time from which it may be visited again,
# `taken` scores each slot of an address with its end, and `slowed` each host with the end of its recovery.
_RESERVE = """
local free, taken, slowed = unpack(KEYS)
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
for _, key in ipairs(KEYS) do
  redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
end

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
    local recovering = math.max(0, (tonumber(redis.call('ZSCORE', slowed, host)) or 0) - now - delay)
    redis.call('ZADD', free, now + delay + gap * 2 ^ (recovering / ARGV[3]), host)
    delays[index] = tostring(delay)
  else
    delays[index] = false
  end
end
return delays
"""
# Each halving of the rate adds one doubling time to the recovery, which begins when the hold ends.
_HOLD = """
local free, held, slowed = unpack(KEYS)
local host, seconds, doubling, most_halvings = unpack(ARGV)
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local old_end = math.max(now, tonumber(redis.call('ZSCORE', held, host)) or 0)
local new_end = math.max(old_end, now + seconds)
local recovery = math.max(0, (tonumber(redis.call('ZSCORE', slowed, host)) or 0) - old_end)
redis.call('ZADD', free, 'GT', new_end, host)
redis.call('ZADD', held, new_end, host)
redis.call('ZADD', slowed, new_end + math.min(recovery + doubling, most_halvings * doubling), host)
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
        """Return for each request the seconds from now at which to start, or None if there is no room."""
        keys = [_FREE_KEY, _TAKEN_KEY, SLOWED_HOSTS_KEY]
        delays = self._reserve(keys, [msgspec.json.encode(requests), _ROUNDING, _DOUBLING_SECONDS])
        return [float(delay) if delay else None for delay in cast(list[bytes | None], delays)]

    def hold(self, host: str, seconds: float) -> None:
        """Note a 429: nothing starts on the host for this long, and then its rate is halved for a while."""
        keys = [_FREE_KEY, _HELD_KEY, SLOWED_HOSTS_KEY]
        self._hold(keys, [host, seconds, _DOUBLING_SECONDS, _MOST_HALVINGS])

    def held(self) -> set[str]:
        """Return the hosts on hold, whose reservations are void."""
        return {host.decode() for host in cast(list[bytes], self._held([_HELD_KEY]))}


class LocalPacer(FleetPacer):
    """Runs the same scripts in this process's memory, for commands that need no Redis server."""

    def __init__(self) -> None:
        from fakeredis import FakeRedis, FakeServer  # Workers never need it, and it is slow to import.

        super().__init__(FakeRedis(server=FakeServer()))
