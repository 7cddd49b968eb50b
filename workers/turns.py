"""A batch's side of the pacer: gathers its requests into few round trips, and wakes each at its turn."""

import asyncio
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from zlib import crc32

from redis import RedisError

from muster_core.records.jobs import MAX_HOLD_SECONDS, address_gap
from workers.pacing import FleetPacer, TurnRequest

GATHER_SECONDS = 0.25
"""The least time between two round trips."""
_TICK_SECONDS = 0.02
_STALL_SECONDS = 0.5
_TOLERATED_LATENESS = 0.1
"""Of a host's gap. A check that starts later than that would crowd the next one."""


def on_a_tick(moment: float, gap: float = 0) -> float:
    """Delay a start to the next tick, since checks that start together take less processor time.

    Ticks are closer together for a host whose `gap` is short.
    """
    tick = min(_TICK_SECONDS, _TOLERATED_LATENESS * gap) or _TICK_SECONDS
    return math.ceil(moment / tick) * tick


def turn_request(
    host: str,
    addresses: Sequence[str],
    gap: float,
    usual_gap: float,
    window: tuple[float, float],
    queue: float,
) -> TurnRequest:
    """A start within the `window`, of which `queue` seconds at most are spent waiting for an address."""
    if not usual_gap:
        return TurnRequest(host, *window, gap)
    seconds = address_gap(usual_gap)
    # Each address's slots start at an offset of their own, or all checks would start in the same instant.
    phase = crc32(min(addresses).encode()) / 2**32
    return TurnRequest(host, *window, gap, addresses, seconds, phase, 1 + max(0, math.ceil(queue / seconds)))


class Turns:
    """Moments are those of `time.monotonic`, in requests too. `serve` must be running."""

    def __init__(self, pacer: FleetPacer) -> None:
        self._pacer = pacer
        self._asked: list[tuple[TurnRequest, asyncio.Future[float | None]]] = []
        self._held: set[str] = set()
        self._last_turn = time.monotonic()
        self._throttled: set[str] = set()
        self._quiet_until: dict[str, float] = {}
        """By host or address, the end of the pause that follows a check that started late."""

    async def serve(self) -> None:
        """Keep the holds up to date, and reserve the turns that were asked for since the last round trip."""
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
        """The moment of the turn, as soon as it is known. None if there is no room, or Redis is away."""
        turn: asyncio.Future[float | None] = asyncio.get_running_loop().create_future()
        self._asked.append((request, turn))
        return await turn

    async def take(self, request: TurnRequest) -> bool:
        turn = await self.reserve(request)
        return turn is not None and await self.wait_for(request, turn)

    async def wait_for(self, request: TurnRequest, turn: float) -> bool:
        """False if the turn is void by then. A process that is short of CPU gives turns up."""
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
        return host in self._held or host in self._throttled

    async def hold(self, host: str, retry_after: float, gap: float) -> None:
        self._throttled.add(host)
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
