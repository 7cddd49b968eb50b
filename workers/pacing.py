"""The pacer limits how often checks start on each host and on each IP address.

Every check reserves its start time, called a turn, before it connects. The reservations are kept in Redis, so
the limits hold across regions and after a backlog. The rules are Lua scripts, because a worker must read and
book a turn in one atomic step.

For a host, the pacer stores the time from which the host is free again. For an address, time is divided into
slots, and each check takes one slot. A check that must wait for its host therefore leaves the earlier slots
to other hosts at the same address.

When a host answers HTTP 429, the pacer puts it on hold, and afterwards lets its rate recover gradually.
"""

from collections.abc import Sequence
from typing import NamedTuple, cast

import msgspec
from redis import Redis

from muster_core.broker.keys import FREE_HOSTS, HELD_HOSTS, SLOWED_HOSTS, TAKEN_SLOTS, held_name
from muster_core.records.jobs import MAX_HOLD_SECONDS

_ROUNDING = 2e-6
"""These seconds absorb rounding errors, which would often turn a gap of exactly ten slots into eleven."""
_DOUBLING_SECONDS = 30
"""After a 429, a host's lowered rate doubles in this time, whether or not the host is checked meanwhile."""
_MOST_HALVINGS = 5
_HORIZON_SECONDS = 3 * MAX_HOLD_SECONDS
"""No hold, recovery or wait for a turn lasts this long.

All regions write to the same keys. A time that lies further ahead comes from a faulty region, and is dropped
so that it cannot block a host for good.
"""


class TurnRequest(NamedTuple):
    """Asks to start a check on a host between `earliest` and `latest` seconds from now.

    No other check may start on that host for the next `gap` seconds.
    """

    host: str
    earliest: float
    latest: float
    gap: float
    addresses: Sequence[str] = ()
    """The check takes the same time slot at each of these IP addresses."""
    slot_seconds: float = 0
    phase: float = 0
    """The check starts this far into the time slot that it books at an IP address, from 0 to 1."""
    slots: int = 1
    """How many time slots in a row to try at the IP addresses, starting when the host is free."""


# The scripts use sorted sets whose scores are times on Redis's clock. `free` has the time from which each
# host may be contacted again, `taken` has the end of each booked slot of an address, and `slowed` has the
# time at which a host that answered 429 is back at its full rate.
_RESERVE = """
local free, taken, slowed = unpack(KEYS)
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
for _, key in ipairs(KEYS) do
  redis.call('ZREMRANGEBYSCORE', key, '-inf', now)
end
redis.call('ZREMRANGEBYSCORE', slowed, now + ARGV[4], '+inf')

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
  local wait = (tonumber(redis.call('ZSCORE', free, host)) or 0) - now
  if wait > math.max(0, latest) + ARGV[4] + gap * 2 ^ ARGV[5] then wait = 0 end
  local delay = math.max(earliest, wait)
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
local host, held_name, seconds, doubling, most_halvings = unpack(ARGV)
local clock = redis.call('TIME')
local now = clock[1] + clock[2] / 1e6
local old_end = math.max(now, tonumber(redis.call('ZSCORE', held, held_name)) or 0)
local new_end = math.max(old_end, now + seconds)
local recovery = math.max(0, (tonumber(redis.call('ZSCORE', slowed, host)) or 0) - old_end)
redis.call('ZADD', free, 'GT', new_end, host)
redis.call('ZADD', held, new_end, held_name)
redis.call('ZADD', slowed, new_end + math.min(recovery + doubling, most_halvings * doubling), host)
"""
_HELD = """
local clock = redis.call('TIME')
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', clock[1] + clock[2] / 1e6)
redis.call('ZREMRANGEBYSCORE', KEYS[1], clock[1] + ARGV[1], '+inf')
return redis.call('ZRANGE', KEYS[1], 0, -1)
"""


class FleetPacer:
    """Reserves start times in the Redis that all workers share, with one round trip for many requests."""

    def __init__(self, redis: Redis) -> None:
        self._reserve, self._hold, self._held = map(redis.register_script, (_RESERVE, _HOLD, _HELD))

    def reserve(self, requests: Sequence[TurnRequest]) -> list[float | None]:
        """Return for each request the seconds from now at which to start, or None if there is no room."""
        keys = [FREE_HOSTS, TAKEN_SLOTS, SLOWED_HOSTS]
        rules = [_ROUNDING, _DOUBLING_SECONDS, _HORIZON_SECONDS, _MOST_HALVINGS]
        delays = self._reserve(keys, [msgspec.json.encode(requests), *rules])
        return [float(delay) if delay else None for delay in cast(list[bytes | None], delays)]

    def hold(self, host: str, seconds: float) -> None:
        """Record a 429: no check starts on the host for `seconds`, then its rate is halved for a while."""
        keys = [FREE_HOSTS, HELD_HOSTS, SLOWED_HOSTS]
        self._hold(keys, [host, held_name(host), seconds, _DOUBLING_SECONDS, _MOST_HALVINGS])

    def held(self) -> set[str]:
        """Return the hashed name (`held_name`) of each host that is paused because it answered 429.

        A check must not start on such a host, even if it has already booked a start time.
        """
        names = cast(list[bytes], self._held([HELD_HOSTS], [_HORIZON_SECONDS]))
        return {name.decode(errors="replace") for name in names}


class LocalPacer(FleetPacer):
    """Enforces the rate limits in this process's memory, for commands that run without a Redis server."""

    def __init__(self) -> None:
        from fakeredis import FakeRedis, FakeServer  # Workers never need it, and it is slow to import.

        super().__init__(FakeRedis(server=FakeServer()))
