"""Runs one batch on one event loop, each check at its reserved time, and writes the rows."""

import asyncio
import math
import resource
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

import uvloop
from redis import RedisError

from muster_core.check import Check, ToolList
from muster_core.jobs import MAX_HOLD_SECONDS, Batch, Job, Report, Seen
from muster_core.robots import forbids, origin_of, rules_for_us
from muster_core.settings import Settings
from muster_core.spool import Spool
from workers.pacing import Pacer, Wish
from workers.probe import Prober

STORE_SECONDS = 10
"""How long a worker waits for ClickHouse before it spools."""
_HOLD_POLL_SECONDS = 0.5
_TICK_SECONDS = 0.02
_STALL_SECONDS = 0.5
_ROBOTS_SHARE_OF_TIMEOUT = 0.25
_TOLERATED_LATENESS = 0.1
"""Of a host's gap. A check that starts later than that would crowd the next one."""


def allow_many_sockets() -> None:
    """The usual limit of 1,024 descriptors is less than a batch can have open."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 10_000 if hard == resource.RLIM_INFINITY else min(10_000, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def run_batch(batch: Batch, settings: Settings, pacer: Pacer, spool: Spool) -> tuple[Report, list[Check]]:
    run = _Run(batch, pacer)
    uvloop.run(run.probe_all(settings))
    if not spool.write("raw_tool_lists", run.tool_lists.values()):
        # Otherwise the dispatcher would tell later checks that these lists are stored.
        for seen in filter(None, run.results):
            seen.tool_hash = None
    spool.write("raw_checks", run.checks)
    return Report(batch=batch.id, results=run.results, robots=run.robots), run.checks


def _wish(job: Job, earliest: float, latest: float) -> Wish:
    return Wish(job.host, earliest, min(latest, job.deadline - time.time()), job.host_gap)


def in_groups(jobs: Sequence[Job], delays: Sequence[float | None]) -> list[tuple[float, list[int]]]:
    """Checks that start together run the same code in a row, while it is in the processor's caches."""
    tick = min([_TICK_SECONDS, *(_TOLERATED_LATENESS * job.host_gap for job in jobs if job.host_gap)])
    groups: defaultdict[float, list[int]] = defaultdict(list)
    for index, delay in enumerate(delays):
        if delay is not None:
            groups[math.ceil(delay / tick) * tick].append(index)
    return sorted(groups.items())


class _Run:
    def __init__(self, batch: Batch, pacer: Pacer) -> None:
        self._batch = batch
        self._pacer = pacer
        self._start = 0.0
        self._held: set[str] = set()
        self._quiet_until: dict[str, float] = {}
        self._throttled: set[str] = set()
        self.results: list[Seen | None] = [None] * len(batch.jobs)
        self.checks: list[Check] = []
        self.tool_lists: dict[str, ToolList] = {}
        self.robots: dict[str, str | None] = {}

    async def probe_all(self, settings: Settings) -> None:
        batch = self._batch
        async with (
            Prober(settings, region=batch.region, timeout=batch.timeout) as prober,
            asyncio.TaskGroup() as tasks,
        ):
            delays = self._pacer.reserve(
                [_wish(job, job.delay, job.delay + batch.patience) for job in batch.jobs]
            )
            self._start = time.monotonic()
            watch = tasks.create_task(self._watch_holds())
            for delay, indexes in in_groups(batch.jobs, delays):
                await asyncio.sleep(self._start + delay - time.monotonic())
                for index in indexes:
                    tasks.create_task(self._probe(prober, index, batch.jobs[index], self._start + delay))
            watch.cancel()

    async def _watch_holds(self) -> None:
        """A 429 that another batch met also stops the checks that this one has reserved."""
        while True:
            await asyncio.sleep(_HOLD_POLL_SECONDS)
            with suppress(RedisError):
                self._held = await asyncio.to_thread(self._pacer.held)

    async def _probe(self, prober: Prober, index: int, job: Job, turn: float) -> None:
        origin, began = origin_of(job.url), time.monotonic()
        if not self._may_start(job, turn, began):
            return
        if job.read_robots and not self._on_hold(job):
            self.robots[origin] = await self._read_robots(prober, origin)
        if not job.attempt or forbids(self.robots.get(origin), job.url):
            return
        missed_turn = job.read_robots and time.monotonic() - began > _TOLERATED_LATENESS * job.host_gap
        if (missed_turn and not await self._await_new_turn(job)) or self._on_hold(job):
            return
        result = await prober.check(job)
        self.results[index] = result.seen
        self.checks.append(result.check)
        if result.tool_list:
            self.tool_lists[result.tool_list.tool_hash] = result.tool_list
        if result.seen.retry_after is not None:
            self._throttled.add(job.host)
            seconds = min(max(result.seen.retry_after, 2 * job.host_gap), MAX_HOLD_SECONDS)
            with suppress(RedisError):
                await asyncio.to_thread(self._pacer.hold, job.host, seconds)

    def _may_start(self, job: Job, turn: float, now: float) -> bool:
        """A process that is short of CPU hands checks back, for the dispatcher to send again."""
        # Outlasting its batch would have all made twice.
        if now > self._start + job.delay + self._batch.patience + _TICK_SECONDS:
            return False
        # Catching up would send a host all its overdue checks at once.
        if now < self._quiet_until.get(job.host, 0):
            return False
        if now - turn > _STALL_SECONDS:
            self._quiet_until[job.host] = now + job.host_gap
        return True

    def _on_hold(self, job: Job) -> bool:
        return job.host in self._held or job.host in self._throttled

    async def _await_new_turn(self, job: Job) -> bool:
        patience = max(0, self._start + job.delay + self._batch.patience - time.monotonic())
        with suppress(RedisError):
            (delay,) = await asyncio.to_thread(self._pacer.reserve, [_wish(job, 0, patience)])
            if delay is not None:
                await asyncio.sleep(delay)
                return True
        return False

    async def _read_robots(self, prober: Prober, origin: str) -> str | None:
        page = None
        with suppress(TimeoutError):
            async with asyncio.timeout(self._batch.timeout * _ROBOTS_SHARE_OF_TIMEOUT):
                page = await prober.fetch(f"{origin}/robots.txt")
        if page is None or page[0] == 429 or page[0] >= 500:
            return None
        return rules_for_us(page[1].decode("utf-8-sig", "replace")) if page[0] == 200 else ""
