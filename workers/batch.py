"""Runs one batch of checks and writes the results to ClickHouse.

A batch is a list of jobs from the dispatcher, and each job asks for one check. A job resolves its host name,
waits for a turn (a start time that keeps the host within its rate limit), reads robots.txt if that is due,
and then checks the server. The batch's report tells the dispatcher what each job found.
"""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import AsyncExitStack
from statistics import median
from urllib.parse import urlsplit
from zlib import crc32

from muster_core.catalog.endpoint import host_of, needs_resolver
from muster_core.catalog.robots import forbids, robots_origin
from muster_core.joining.permits import Permitted
from muster_core.method.tries import may_be_waking
from muster_core.records.check import PASSING, Check, ToolList
from muster_core.records.jobs import KINDS, Batch, CheckSummary, Job, Report
from muster_core.runtime.settings import Settings
from muster_core.store.spool import Spool
from workers.documents import Documents, PacedFetcher
from workers.loop import on_the_loop
from workers.pacing import FleetPacer, TurnRequest
from workers.probe import Lookup, NoTurn, Prober
from workers.robots import read_robots
from workers.turns import GATHER_SECONDS, Turns, turn_request

LEAD_SECONDS = GATHER_SECONDS + 0.05
"""A check starts at least this long after it is due, leaving time to book a start with the rate limiter."""
_LOOKUP_TICK_SECONDS = 0.05
"""Host names are resolved in groups, up to this long before their jobs are due."""
_TOLERATED_LAG_SECONDS = 0.05
_TOLERATED_LAG_SHARE = 0.1
"""A check's duration is not recorded if the worker's own load added more than this share to it.

The delay must also be longer than `_TOLERATED_LAG_SECONDS`.
"""
_ROBOTS_SHARE_OF_TIMEOUT = 0.25
_QUEUE_SHARE_OF_PATIENCE = 1 / 3
"""A check may spend this share of the batch's `patience` waiting for a busy IP address.

The rest of the address's time stays free for urgent checks and for checks that have already begun.
"""


def run_batch(
    batch: Batch, settings: Settings, pacer: FleetPacer, spool: Spool, clock_error: float = 0
) -> tuple[Report, list[Check]]:
    """Run the batch's checks, store their rows, and return the report for the dispatcher with the checks.

    `clock_error` is the number of seconds by which this machine's clock is ahead of the dispatcher's.
    """
    run = BatchRun(batch, settings, pacer, clock_error)
    on_the_loop(run.probe_all())
    if not spool.write("raw_tool_lists", _as_stored(run.tool_lists.values())):
        # Otherwise the dispatcher would tell later checks that these lists are stored.
        for seen in filter(None, run.report.results):
            seen.tool_hash, seen.tool_bytes = None, 0
    spool.write("raw_checks", _as_stored(run.checks))
    return run.report, [check for _, check in run.checks]


def _as_stored(made: Iterable[tuple[Job, Check | ToolList]]) -> list[object]:
    """Return the checks or tool lists that some jobs made, in the form in which they are stored.

    In a remote region, each row is wrapped with its job's permit, the signature that the gateway requires.
    """
    return [Permitted(job.permit, job.attempt, row) if job.permit else row for job, row in made]


def first_request(batch: Batch, job: Job, targets: list[str], due: float, deadline: float) -> TurnRequest:
    """Build the request with which a job first asks the rate limiter for a start time.

    The check may start shortly after `due`, and is dropped if it has not begun by `deadline`. Both are times
    on the monotonic clock. `targets` are the IP addresses that the check may connect to.
    """
    lead = LEAD_SECONDS + _robots_lead(batch, job)
    window = (due + lead, min(due + batch.patience, deadline + lead))
    # A job that reads robots.txt asks for a turn further ahead than other jobs. Its time in the queue is
    # shortened by as much, because otherwise it would always get the address before them.
    queue = batch.patience * _QUEUE_SHARE_OF_PATIENCE * (2 if job.urgent else 1) - _robots_lead(batch, job)
    return turn_request(job.host, targets, batch.host_gap, window, queue)


def _robots_lead(batch: Batch, job: Job) -> float:
    """Return how many seconds before its check a job fetches robots.txt, or 0 if it does not.

    With that head start, the check can usually keep the start time that it booked with the rate limiter.
    """
    return min(1, batch.timeout / 8) if job.read_robots else 0


def _answerer(check: Check) -> int:
    """Return a hash that is equal for checks which one and the same server has answered."""
    server = (check.address, urlsplit(check.url).port, check.outcome, check.server_name, check.tool_hash)
    return crc32(ascii(server).encode()) | 1


class BatchRun:
    """Runs the jobs of one batch concurrently, and collects their checks, tool lists and report."""

    def __init__(self, batch: Batch, settings: Settings, pacer: FleetPacer, clock_error: float) -> None:
        self._batch = batch
        self._turns = Turns(pacer, batch.shares_holds)
        # Jobs that may reach only public addresses get a prober and a document cache of their own, so that
        # they never see what was fetched from a private network.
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
        self.checks: list[tuple[Job, Check]] = []
        self.tool_lists: dict[str, tuple[Job, ToolList]] = {}
        self._lags: list[float] = []
        self._without_tls: list[tuple[Job, Check, CheckSummary]] = []

    async def probe_all(self) -> None:
        """Start each job when its delay has passed, and return when all the jobs have ended."""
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
            await self._test_resolver()
        self.report.lag = median(self._lags or [0])
        # The document caches refer back to this object. Clearing them frees the rows at once, without waiting
        # for the garbage collector.
        self._documents.clear()

    async def _test_resolver(self) -> None:
        """Ask for a name that cannot exist, and note on the checks whether the resolver has misled them.

        Only checks without TLS need this, since a certificate proves that the right server has answered.
        """
        named = [
            (job, check, seen) for job, check, seen in self._without_tls if needs_resolver(host_of(job.url))
        ]
        if not named:
            return
        job = named[0][0]
        prober = self._probers[job.public_only]
        invented = await prober.invented_addresses()
        # A broken resolver denies every name, so a denial shows honesty only while a real name resolves.
        honest = invented == [] and bool((await prober.look_up(job.real_url)).targets)
        for _, check, seen in named:
            if honest:
                seen.resolver = "honest"
            elif check.outcome in PASSING and check.address in (invented or ()):
                seen.resolver = "lying"

    async def _admits(self, host: str, addresses: Sequence[str]) -> bool:
        """Return whether a document may be fetched from a host other than the endpoint's own."""
        return True

    async def _probe(self, index: int, job: Job, due: float) -> None:
        """Run one job: resolve its host, wait until the rate limits allow a start, and check the server.

        If the job cannot start in time, its result stays None and the dispatcher may schedule it again.
        """
        batch, prober, now = self._batch, self._probers[job.public_only], time.monotonic()
        deadline = now + job.deadline - prober.now().timestamp()
        if now > min(deadline, due + batch.patience) or self._turns.on_hold(job.host):
            return
        lookup = await prober.look_up(job.real_url)
        self.report.addresses[index] = lookup.targets
        # The time of the look-up already counts against the check's timeout, so it must not also shorten the
        # time that the job may wait for a turn.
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
        """Wait until the rate limits let the job start, reading robots.txt first if the job asks for that.

        Return False if the check must not be made, for example because no start time was free or robots.txt
        forbids the URL.
        """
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
        """Return whether a robots.txt that this batch has read forbids the job's URL."""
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
        if check.outcome in PASSING:
            self._lags.append(result.lag)
        if result.lag > max(_TOLERATED_LAG_SECONDS, _TOLERATED_LAG_SHARE * (check.total_ms or 0) / 1000):
            check.total_ms = None
        if check.address and job.url.startswith("http://") and not check.tls_version:
            self._without_tls.append((job, check, seen))
            seen.answerer = _answerer(check)
        self.report.results[index] = seen
        self.checks.append((job, check))
        if (tools := result.tool_list) and tools.url == job.url:  # Another job may have found it first.
            self.tool_lists[tools.tool_hash] = job, tools
        await self._hold_after_429(job, seen.retry_after)

    async def _hold_after_429(self, job: Job, retry_after: float | None) -> None:
        """Pause all checks of the job's host if the host answered HTTP 429, and note that in the report."""
        if retry_after is not None:
            self.report.throttled[job.host] = retry_after
            await self._turns.hold(job.host, retry_after, self._batch.host_gap)
