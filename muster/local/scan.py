"""Runs one round of checks in local processes, for `muster scan`.

It uses the same code as the fleet to plan, schedule and make the checks, but needs no Redis or Celery.
"""

import itertools
import math
import multiprocessing
import os
import signal
import time
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack
from datetime import timedelta
from multiprocessing.managers import BaseManager, RemoteError
from typing import Self

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.catalog.snapshot import recall
from dispatcher.planning.regions import Regions
from dispatcher.planning.timing import Timing
from dispatcher.running.open_round import OpenRound
from dispatcher.running.rounds import begin_round
from dispatcher.running.schedule import Schedule
from muster.local.interrupts import Interrupts
from muster.local.keeper import end_with_parent
from muster_core.broker.client import Broker
from muster_core.errors import MusterError
from muster_core.records.jobs import ADDRESS_RATE_FACTOR, MAX_HOLD_SECONDS, Batch, Report, address_gap
from muster_core.runtime.files import allow_many_sockets
from muster_core.runtime.settings import Settings
from muster_core.store.client import WORKER_TIMEOUT, Store
from muster_core.store.clocks import next_sequence
from muster_core.store.spool import Spool
from workers.batch import run_batch
from workers.pacing import FleetPacer, LocalPacer
from workers.probe import warm_up

_CHECKS_PER_CORE_SECOND = 75
"""The pace of a scan. It leaves the processor time to spare, so that the measured timings stay accurate."""
_BATCHES_PER_CORE = 8
"""How many batches may run at once on a core. Several are allowed, since most only wait for slow servers."""
_POLL_SECONDS = 0.1


class _Runner:
    """Runs batches of checks inside a child process."""

    def run(self, batch: Batch, settings: Settings, store_url: str, pacer: FleetPacer) -> Report:
        with Store(store_url, timeout=WORKER_TIMEOUT) as store, ExitStack() as stack:
            if settings.redis_url:  # Share each host's rate with the running fleet.
                pacer = FleetPacer(stack.enter_context(Broker(settings.redis_url)).redis)
            return run_batch(batch, settings, pacer, Spool(store, settings, "worker"))[0]


class _Process(BaseManager):
    """Runs a child process of a scan, which either makes checks or holds the shared per-host rate limiter.

    The child serves each calling thread on a thread of its own, so one process can work on several batches of
    checks at once.
    """

    pacer: Callable[[], FleetPacer]
    runner: Callable[[], _Runner]


_Process.register("pacer", LocalPacer)
_Process.register("runner", _Runner)


class Scan:
    """Checks each given endpoint for `muster scan`. Leaving the `with` block records the scan's end."""

    def __init__(self, settings: Settings, store: Store, endpoints: Sequence[Endpoint], region: str) -> None:
        self._settings = settings
        self._store = store
        self._region = region
        self._endpoints = endpoints
        self._spool = Spool(store, settings, "worker")
        hints, robots = recall(store, endpoints, settings.round_seconds, time.time())
        allowed, forbidden = robots.split(endpoints)
        self._cores = min(os.cpu_count() or 1, settings.concurrency)
        span = len(allowed) / (_CHECKS_PER_CORE_SECOND * self._cores)
        host_gap = 1 / settings.host_rate
        per_host = Counter(endpoint.host for endpoint in allowed)
        per_address = Counter(hints[endpoint.url].address for endpoint in allowed)
        del per_address[None]
        self.expected_seconds = max(
            span,
            (max(per_host.values(), default=1) - 1) * host_gap,
            max(per_address.values(), default=0) * address_gap(host_gap),
        )
        """The likely duration, judging by the addresses that recent checks found for the endpoints."""
        self.crowded_seconds = max(self.expected_seconds, len(allowed) * address_gap(host_gap))
        """The duration if all the endpoints turn out to share one address."""
        # Make the round long enough to retry every check, even on a host that asks us to slow down and wait.
        seconds = math.ceil(6 * (self.crowded_seconds + host_gap) + 2 * MAX_HOLD_SECONDS)
        self._schedule = Schedule(
            Timing(seconds, settings.check_timeout, attended=True), hints, host_gap, robots
        )
        self._throttling: set[str] = set()
        start, sequence = self._free_second(), next_sequence(store)
        self.round = OpenRound(start, self._schedule.timing, Regions([region]), len(allowed), sequence)
        begin_round(self._schedule, self._spool, self.round, allowed, forbidden, span)

    def forecast(self) -> str:
        """Return the scan's pace and expected duration, as the end of the line that announces the scan."""
        rate, timing = self._settings.host_rate, self._schedule.timing
        expected, crowded = (
            timedelta(seconds=math.ceil(seconds) + 2)
            for seconds in (self.expected_seconds, self.crowded_seconds)
        )
        shared = f" or {crowded} if they all share an address," if crowded > 1.2 * expected else ""
        return (
            f"at up to {rate:g} a second per host and {rate * ADDRESS_RATE_FACTOR:g} per address. "
            f"Expect about {expected},{shared} and {timing.waking + timing.timeout:.0f} s more "
            "if a server hangs."
        )

    def __enter__(self) -> Self:
        """Fork the child processes. This must happen before any thread has been started."""
        allow_many_sockets()
        warm_up(self._settings)
        self._processes = [_Process(ctx=multiprocessing.get_context("fork")) for _ in range(1 + self._cores)]
        for process in self._processes:
            process.start(_follow_parent)
        self._callers = ThreadPoolExecutor(2 * _BATCHES_PER_CORE * self._cores)
        return self

    def __exit__(self, *_: object) -> None:
        self._callers.shutdown(cancel_futures=True)
        for process in self._processes:
            process.shutdown()
        self._schedule.robots.save(self._spool)
        self.round.store_closing(self._spool, time.time())
        self._spool.drain()
        self._schedule.robots.record_opt_outs(self._store, self._endpoints)

    def run(
        self, interrupts: Interrupts, on_progress: Callable[[int], None], tell: Callable[[str], None]
    ) -> None:
        """Hand batches of checks to the child processes when due, until all are done or the user interrupts.

        After one interrupt, the running checks are finished and stored. After a second, they are dropped.
        """
        pacer = self._processes[0].pacer()
        runners = itertools.cycle([process.runner() for process in self._processes[1:]])
        running: set[Future[Report]] = set()
        while running or (self._schedule.rounds and not interrupts.count):
            if interrupts.count > 1:
                for child in multiprocessing.active_children():
                    child.kill()
                return
            if len(running) < _BATCHES_PER_CORE * self._cores and not interrupts.count:
                for batch in self._schedule.release(time.time(), [self._region]):
                    running.add(
                        self._callers.submit(next(runners).run, batch, self._settings, self._store.url, pacer)
                    )
            if not running:
                time.sleep(_POLL_SECONDS)
            done, running = wait(running, _POLL_SECONDS, FIRST_COMPLETED)
            try:
                for future in done:
                    self._absorb(future.result(), tell)
            except Exception as error:
                if not ExceptionGroup("", [error]).subgroup((EOFError, ConnectionError, RemoteError)):
                    raise
                raise MusterError(
                    "A scanning process was killed. The checks so far are stored. Run the scan again."
                ) from None
            self._schedule.take_closed(time.time())
            on_progress(max(0, self.round.planned - self.round.open_checks))

    def _free_second(self) -> int:
        """Wait for a second in which no other round of checks starts, and return it as this scan's start.

        A round is identified by its start time, so the scan must also avoid the second in which a running
        dispatcher will start its next round.
        """
        query = "SELECT count() FROM plans WHERE toDateTime({at:UInt32}) IN (round, round + round_seconds)"
        while self._store.value(query, at=(second := int(time.time()))):
            time.sleep(_POLL_SECONDS)
        return second

    def _absorb(self, report: Report, tell: Callable[[str], None]) -> None:
        """Pass a batch's check results to the scheduler, and tell the user when a host first answers 429."""
        for host in sorted(report.throttled.keys() - self._throttling):
            self._throttling.add(host)
            hold = min(report.throttled[host], MAX_HOLD_SECONDS)
            tell(
                f"{host} answered 429 (too many requests), so its other endpoints "
                f"will be checked after {hold:.0f} s, and more slowly."
            )
        self._schedule.absorb(report, time.time())


def _follow_parent() -> None:
    """Make a child process ignore Ctrl-C, which its parent handles, and end when its parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with_parent()
