"""Books start times, called turns, with the shared rate limiter for the checks of one batch.

The checks' requests are gathered, so that a batch needs only a few round trips to Redis. Each check then
sleeps until its turn. A check gives up its turn if the host has answered 429 meanwhile, or if this process
has fallen so far behind that starting now would break a rate limit.
"""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from zlib import crc32

from redis import RedisError

from muster_core.broker.keys import held_name
from muster_core.records.jobs import MAX_HOLD_SECONDS, address_gap
from workers.pacing import FleetPacer, TurnRequest

GATHER_SECONDS = 0.25
"""A batch collects its checks' requests for start times for this long, then sends them together."""
_TICK_SECONDS = 0.02
_STALL_SECONDS = 0.5
_TOLERATED_LATENESS = 0.1
"""Rounding may delay a check's start by at most this share of the time between its host's checks.

A longer delay would bring the check too close to the host's next one.
"""


def on_a_tick(moment: float, gap: float = 0) -> float:
    """Round a start time up to a multiple of 20 ms, since checks that start together use less CPU.

    The step is smaller if `gap`, the least time between two checks of the host, is under 200 ms.
    """
    tick = min(_TICK_SECONDS, _TOLERATED_LATENESS * gap) or _TICK_SECONDS
    return math.ceil(moment / tick) * tick


def turn_request(
    host: str,
    addresses: Sequence[str],
    gap: float,
    window: tuple[float, float],
    queue: float,
) -> TurnRequest:
    """Build a request to the rate limiter to start a check between the two times in `window`.

    `gap` is the least time between two checks of a host. At an IP address, time is divided into shorter slots
    that each take one check, and the check waits at most `queue` seconds for a free slot.
    """
    if not gap:
        return TurnRequest(host, *window, gap)
    seconds = address_gap(gap)
    # Each address's slots start at an offset of their own, or all checks would start in the same instant.
    phase = crc32(min(addresses).encode()) / 2**32
    return TurnRequest(host, *window, gap, addresses, seconds, phase, 1 + max(0, math.ceil(queue / seconds)))


class Turns:
    """Books start times (turns) with the rate limiter for a batch's checks, and wakes each on time.

    `serve` must be running as a task. All times, including those in requests, are from `time.monotonic`.
    """

    def __init__(self, pacer: FleetPacer, shares_holds: bool = True) -> None:
        self._pacer, self._shares_holds = pacer, shares_holds
        self._asked: list[tuple[TurnRequest, asyncio.Future[float | None]]] = []
        self._held: set[str] = set()
        self._last_turn = time.monotonic()
        self._throttled: set[str] = set()
        self._quiet_until: dict[str, float] = {}
        """After a check has started late, its host and addresses get no other check until these times."""

    async def serve(self) -> None:
        """Send the checks' requests for start times to the rate limiter, again and again until cancelled.

        This also refreshes the list of hosts that are paused after a 429.
        """
        while True:
            # A 429 that another batch met also stops the checks that this batch has reserved.
            # A batch that only waits for its slowest servers makes no round trips.
            if self._asked or time.monotonic() < self._last_turn + _STALL_SECONDS:
                with suppress(RedisError):
                    self._held = await asyncio.to_thread(self._pacer.held)
            else:
                self._held = set()
            if self._asked:
                await self._reserve_asked()
            await asyncio.sleep(GATHER_SECONDS)

    async def reserve(self, request: TurnRequest) -> float | None:
        """Book a start time with the rate limiter. Return None if none is free or Redis is down."""
        turn: asyncio.Future[float | None] = asyncio.get_running_loop().create_future()
        self._asked.append((request, turn))
        return await turn

    async def take(self, request: TurnRequest) -> bool:
        """Book a start time within the rate limits and wait for it. Return whether the check may start."""
        turn = await self.reserve(request)
        return turn is not None and await self.wait_for(request, turn)

    async def wait_for(self, request: TurnRequest, turn: float) -> bool:
        """Sleep until the booked start time (`turn`), and return whether the check may still start.

        The answer is False if the host has answered 429 meanwhile, or if this process woke up too late.
        """
        await asyncio.sleep(turn - time.monotonic())
        now = time.monotonic()
        # A batch that outlasts its time is sent again, and then all its checks are made twice.
        if now > request.latest + _STALL_SECONDS or self.on_hold(request.host):
            return False
        # Catching up after a stall would send a host, or an address, all its overdue checks at once.
        if any(now < self._quiet_until.get(name, 0) for name in (request.host, *request.addresses)):
            return False
        if now - turn > max(2 * request.slot_seconds, _STALL_SECONDS / 2):
            self._quiet_until |= dict.fromkeys(request.addresses, now + request.slot_seconds)
        if now - turn > _STALL_SECONDS:
            self._quiet_until[request.host] = now + request.gap
        return True

    def on_hold(self, host: str) -> bool:
        """Return whether the host must be left alone because it has answered 429 to this batch or another."""
        return host in self._throttled or (bool(self._held) and held_name(host) in self._held)

    async def hold(self, host: str, retry_after: float, gap: float) -> None:
        """Stop checking a host that has answered 429 (too many requests).

        This batch of checks leaves the host alone from here on. All other batches pause for `retry_after`
        seconds or twice the usual time between the host's checks (`gap`), whichever is longer, but never for
        more than `MAX_HOLD_SECONDS`. They do not pause if this batch was created with `shares_holds` off, as
        it is when the region's own network seems to be sending the 429s.
        """
        self._throttled.add(host)
        if not self._shares_holds:
            return
        with suppress(RedisError):
            await asyncio.to_thread(self._pacer.hold, host, min(max(retry_after, 2 * gap), MAX_HOLD_SECONDS))

    async def _reserve_asked(self) -> None:
        asked, self._asked, now = self._asked, [], time.monotonic()
        requests = [
            TurnRequest(request.host, max(0, request.earliest - now), request.latest - now, *request[3:])
            for request, _ in asked
        ]
        delays: list[float | None] = [None] * len(requests)
        with suppress(RedisError):
            delays = await asyncio.to_thread(self._pacer.reserve, requests)
        # Delays are counted from Redis's reply, so a slow network makes a turn late and never early.
        now = time.monotonic()
        for (request, turn), delay in zip(asked, delays, strict=True):
            self._last_turn = max(self._last_turn, now + (delay or 0))
            if not turn.cancelled():
                turn.set_result(None if delay is None else on_a_tick(now + delay, request.gap))
