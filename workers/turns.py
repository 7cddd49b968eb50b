"""A batch's side of the pacer: gathers its requests into few round trips, and wakes each at its turn."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from zlib import crc32

from redis import RedisError

from muster_core.records.jobs import MAX_HOLD_SECONDS, address_gap
from workers.pacing import Pacer, TurnRequest

GATHER_SECONDS = 0.25
"""The least time between two round trips."""
_HOLD_POLL_SECONDS = 0.5
_TICK_SECONDS = 0.02
_STALL_SECONDS = 0.5
_TOLERATED_LATENESS = 0.1
"""Of a host's gap. A check that starts later than that would crowd the next one."""


def in_groups(moments: Sequence[float | None], tick: float) -> list[tuple[float, list[int]]]:
    """Checks that start together run the same code in a row, while it is in the processor's caches."""
    groups: defaultdict[float, list[int]] = defaultdict(list)
    for index, moment in enumerate(moments):
        if moment is not None:
            groups[math.ceil(moment / tick) * tick].append(index)
    return sorted(groups.items())


def tick_for(gaps: Sequence[float]) -> float:
    return min([_TICK_SECONDS, *(_TOLERATED_LATENESS * gap for gap in gaps if gap)])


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

    def __init__(self, pacer: Pacer) -> None:
        self._pacer = pacer
        self._asked: list[tuple[TurnRequest, asyncio.Future[float | None]]] = []
        self._any_asked = asyncio.Event()
        self._held: set[str] = set()
        self._last_turn = time.monotonic()
        self._throttled: set[str] = set()
        self._quiet_hosts: dict[str, float] = {}
        self._quiet_addresses: dict[str, float] = {}

    async def serve(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch_holds())
            await self._reserve()

    async def reserve(self, request: TurnRequest) -> float | None:
        """The moment of the turn, as soon as it is known. None if there is no room, or Redis is away."""
        turn: asyncio.Future[float | None] = asyncio.get_running_loop().create_future()
        self._asked.append((request, turn))
        self._any_asked.set()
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
        if now < self._quiet_hosts.get(request.host, 0):
            return False
        if any(now < self._quiet_addresses.get(address, 0) for address in request.addresses):
            return False
        if now - turn > _STALL_SECONDS:
            self._quiet_hosts[request.host] = now + request.gap
        if now - turn > max(2 * request.slot_seconds, _STALL_SECONDS / 2):
            self._quiet_addresses.update(dict.fromkeys(request.addresses, now + request.slot_seconds))
        return True

    def on_hold(self, host: str) -> bool:
        return host in self._held or host in self._throttled

    async def hold(self, host: str, retry_after: float, gap: float) -> None:
        self._throttled.add(host)
        with suppress(RedisError):
            await asyncio.to_thread(self._pacer.hold, host, min(max(retry_after, 2 * gap), MAX_HOLD_SECONDS))

    async def _reserve(self) -> None:
        while True:
            await self._any_asked.wait()
            if not self._needs_holds():
                self._last_turn = time.monotonic()
                await self._read_holds()
            self._any_asked.clear()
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
            moments = [None if delay is None else now + delay for delay in delays]
            groups = in_groups(moments, tick_for([request.gap for request in requests]))
            turns = {index: moment for moment, indexes in groups for index in indexes}
            self._last_turn = max(self._last_turn, now, *turns.values())
            for index, (_, turn) in enumerate(asked):
                if not turn.cancelled():
                    turn.set_result(turns.get(index))
            await asyncio.sleep(GATHER_SECONDS)

    async def _watch_holds(self) -> None:
        """A 429 that another batch met also stops the checks that this one has reserved."""
        while True:
            if self._needs_holds():
                await self._read_holds()
            else:
                self._held = set()
            await asyncio.sleep(_HOLD_POLL_SECONDS)

    def _needs_holds(self) -> bool:
        """Not while the batch only waits for its slowest servers."""
        return time.monotonic() < self._last_turn + _STALL_SECONDS

    async def _read_holds(self) -> None:
        with suppress(RedisError):
            self._held = await asyncio.to_thread(self._pacer.held)
