"""Runs one batch, and writes the rows. A job resolves its name, takes a turn and checks."""

import asyncio
import resource
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack

from muster_core.catalog.robots import forbids, robots_origin
from muster_core.method.tries import may_be_waking
from muster_core.records.check import PASSING, Check, ToolList
from muster_core.records.jobs import KINDS, Batch, Job, Report
from muster_core.runtime.settings import Settings
from muster_core.store.spool import Spool
from workers.documents import Documents, PacedFetcher
from workers.loop import on_the_loop
from workers.pacing import FleetPacer, TurnRequest
from workers.probe import Lookup, NoTurn, Prober
from workers.robots import read_robots
from workers.turns import GATHER_SECONDS, Turns, turn_request

STORE_SECONDS = 10
"""How long a worker waits for ClickHouse before it spools."""
LEAD_SECONDS = GATHER_SECONDS + 0.05
"""From a job's look-up to its turn, so that checks start as evenly as they fall due."""
_LOOKUP_TICK_SECONDS = 0.05
"""Names are resolved in groups, up to this much before their jobs are due."""
_SOCKETS = 24_000
_ROBOTS_SHARE_OF_TIMEOUT = 0.25
_QUEUE_SHARE_OF_PATIENCE = 1 / 3
"""A check queues only this long for an address, which leaves room for urgent ones and those under way."""


def allow_many_sockets() -> None:
    """The usual limit of 1,024 descriptors is less than a process has open when no server answers."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _SOCKETS if hard == resource.RLIM_INFINITY else min(_SOCKETS, hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def run_batch(
    batch: Batch, settings: Settings, pacer: FleetPacer, spool: Spool, clock_error: float = 0
) -> tuple[Report, list[Check]]:
    """`clock_error` is how far this machine's clock is ahead of the dispatcher's."""
    run = BatchRun(batch, settings, pacer, clock_error)
    on_the_loop(run.probe_all())
    if not spool.write("raw_tool_lists", run.tool_lists.values()):
        # Otherwise the dispatcher would tell later checks that these lists are stored.
        for seen in filter(None, run.report.results):
            seen.tool_hash, seen.tool_bytes = None, 0
    spool.write("raw_checks", run.checks)
    return run.report, run.checks


def first_request(batch: Batch, job: Job, targets: list[str], due: float, deadline: float) -> TurnRequest:
    """For a job that was `due` at one moment, and is dropped if it has not begun by the other."""
    lead = LEAD_SECONDS + _robots_lead(batch, job)
    window = (due + lead, min(due + batch.patience, deadline + lead))
    # A job that reads robots.txt asks earlier, so it may queue that much less. Else it would always win.
    queue = batch.patience * _QUEUE_SHARE_OF_PATIENCE * (2 if job.urgent else 1) - _robots_lead(batch, job)
    return turn_request(job.host, targets, job.host_gap, batch.host_gap, window, queue)


def _robots_lead(batch: Batch, job: Job) -> float:
    """robots.txt is asked for this long before its check's turn, so that one turn mostly does for both."""
    return min(1, batch.timeout / 8) if job.read_robots else 0


class BatchRun:
    def __init__(self, batch: Batch, settings: Settings, pacer: FleetPacer, clock_error: float) -> None:
        self._batch = batch
        self._turns = Turns(pacer)
        # By `public_only`: jobs under different guards share neither a prober nor a document.
        self._probers = {
            public_only: Prober(
                settings,
                region=batch.region,
                timeout=batch.timeout,
                explains=batch.apart,
                public_only=public_only,
                clock_error=clock_error,
            )
            for public_only in {job.public_only for job in batch.jobs}
        }
        self._documents = {
            guard: Documents(prober, self._turns, batch.host_gap, self._admits)
            for guard, prober in self._probers.items()
        }
        self._readings: dict[str, asyncio.Task[None]] = {}
        self.report = Report(
            batch=batch.id, results=[None] * len(batch.jobs), addresses=[[] for _ in batch.jobs]
        )
        self.checks: list[Check] = []
        self.tool_lists: dict[str, ToolList] = {}

    async def probe_all(self) -> None:
        start = time.monotonic()
        async with AsyncExitStack() as opened, asyncio.TaskGroup() as helpers:
            for guard, prober in self._probers.items():
                await opened.enter_async_context(prober)
                opened.push_async_callback(self._documents[guard].close)
            serving = helpers.create_task(self._turns.serve())
            async with asyncio.TaskGroup() as tasks:
                for index, job in sorted(enumerate(self._batch.jobs), key=lambda each: each[1].delay):
                    if (wait := start + job.delay - time.monotonic()) > _LOOKUP_TICK_SECONDS:
                        await asyncio.sleep(wait)
                    tasks.create_task(self._probe(index, job, start + job.delay))
            serving.cancel()
        self._documents.clear()  # They refer to us, and the cycle would keep the rows until a collection.

    async def _admits(self, host: str, addresses: Sequence[str]) -> bool:
        """Whether a document may be fetched from another host than the endpoint's."""
        return True

    async def _probe(self, index: int, job: Job, due: float) -> None:
        """A job that ends without a result goes back to the dispatcher."""
        batch, prober, now = self._batch, self._probers[job.public_only], time.monotonic()
        deadline = now + job.deadline - prober.now().timestamp()
        if now > min(deadline, due + batch.patience) or self._turns.on_hold(job.host):
            return
        lookup = await prober.look_up(job.real_url)
        self.report.addresses[index] = lookup.targets
        # A slow look-up comes out of the check's timeout, so it must not also use up the job's patience.
        resolving = lookup.seconds - lookup.stalled
        due, deadline = due + resolving, deadline + resolving
        if lookup.targets:
            request = first_request(batch, job, lookup.targets, due, deadline)
            if not await self._await_turn(job, lookup, request):
                return
        if KINDS[job.kind].checks and not self._forbidden(job):
            fetcher = PacedFetcher(self._documents[job.public_only], due + batch.patience - time.monotonic())
            await self._check(index, job, lookup, fetcher)

    async def _await_turn(self, job: Job, lookup: Lookup, request: TurnRequest) -> bool:
        turn = await self._turns.reserve(request)
        if turn is None:
            return False
        if not job.read_robots:
            return await self._turns.wait_for(request, turn)

        if not await self._turns.wait_for(request, turn - _robots_lead(self._batch, job)):
            return False
        origin = robots_origin(job.url)
        if origin not in self._readings:
            self._readings[origin] = asyncio.create_task(
                self._read_robots(job, lookup, origin, request.latest)
            )
        await self._readings[origin]
        unread = job.first_read and origin not in self.report.robots
        if unread or not KINDS[job.kind].checks or self._forbidden(job):
            return False
        if time.monotonic() <= turn:
            return await self._turns.wait_for(request, turn)
        # Reading robots.txt took so long that the turn has passed, so the check needs a new one.
        latest = request.latest + min(time.monotonic() - turn, self._batch.timeout * _ROBOTS_SHARE_OF_TIMEOUT)
        return await self._turns.take(request._replace(latest=latest, slots=3 * request.slots))

    def _forbidden(self, job: Job) -> bool:
        read = self.report.robots
        return bool(read) and forbids(read.get(robots_origin(job.url)), job.real_url)

    async def _read_robots(self, job: Job, lookup: Lookup, origin: str, latest: float) -> None:
        fetcher = PacedFetcher(self._documents[job.public_only], latest - time.monotonic())
        seconds = self._batch.timeout * _ROBOTS_SHARE_OF_TIMEOUT
        try:
            reading = await read_robots(
                self._probers[job.public_only], job.real_url, lookup, fetcher, seconds
            )
        except NoTurn:
            return
        self.report.robots[origin] = reading.rules
        await self._hold_after_429(job, reading.retry_after)

    async def _check(self, index: int, job: Job, lookup: Lookup, fetcher: PacedFetcher) -> None:
        result = await self._probers[job.public_only].check(job, lookup, fetcher)
        check, seen = result.check, result.seen
        seen.waking = may_be_waking(check.reason, check.platform, check.statuses)
        if job.seemed_asleep and check.outcome in PASSING:
            check.findings = sorted([*check.findings, "slow_to_wake"])
        self.report.results[index] = seen
        self.checks.append(check)
        if result.tool_list:
            self.tool_lists[result.tool_list.tool_hash] = result.tool_list
        await self._hold_after_429(job, seen.retry_after)

    async def _hold_after_429(self, job: Job, retry_after: float | None) -> None:
        if retry_after is not None:
            self.report.throttled[job.host] = retry_after
            await self._turns.hold(job.host, retry_after, job.host_gap)
