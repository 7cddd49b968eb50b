"""Runs `muster worker`: a Celery worker that takes batches of checks from its region's queues.

The worker also sends a heartbeat, and delivers rows that were saved on disk (the spool) while ClickHouse was
down.

A second Celery worker, with one process, serves the region's queue of rechecks. Strangers choose the servers
of rechecks, and a costly reply would spoil the timings of scheduled checks on the same event loop.
"""

import gc
import logging
import multiprocessing
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

import msgspec
from celery import platforms, signals
from celery.worker import state
from prometheus_client import generate_latest
from redis import RedisError

from muster_core import __version__
from muster_core.broker.client import Broker, Heartbeat
from muster_core.broker.queues import TASK, queues_of, recheck_queue_of
from muster_core.errors import MusterError, TokenRefused
from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.records.jobs import JOB_FORMAT, Batch
from muster_core.runtime.files import allow_many_sockets
from muster_core.runtime.metrics import serving_metrics
from muster_core.runtime.repeating import repeat, repeat_in_background
from muster_core.runtime.settings import Settings
from muster_core.store.changes import Polled
from muster_core.store.client import RowStore
from muster_core.store.spool import RecentLoss, Spool
from workers import metrics
from workers.batch import run_batch
from workers.loop import make_room_for, on_the_loop
from workers.pacing import FleetPacer
from workers.probe import warm_up
from workers.rechecks import RecheckRun
from workers.version_check import VersionCheck

_BATCHES_AT_ONCE = 500
"""The size of each process's thread pool for batches, which is far more than it normally needs.

The real limit is `make_room_for`, which delays taking the next batch.
"""
_BEAT_SECONDS = 1
_DRAIN_SECONDS = 2
_SCHEMA_SECONDS = 5
_SHARE_SECONDS = 5
_CLOCK_NOISE_SECONDS = 1
_CLOCK_WARNING_SECONDS = 30
_RECHECK_NICENESS = 10
"""When scheduled checks need every core, this priority leaves about a tenth of one core to rechecks."""
_NO_RECHECKS = "The worker's process for rechecks has ended, so it answers no rechecks. Restart the worker."

log = logging.getLogger(__name__)


class _Envelope(msgspec.Struct):
    """Reads only the format number of a batch, which works even if the rest is in an unknown format."""

    format: int


def _heed_only_the_first(number: signal.Signals) -> None:
    """Pass the first such signal to its current handler, and ignore any that follow.

    Celery's handler takes a lock, and deadlocks if a second signal arrives while it runs.
    """
    handle: Any = signal.getsignal(number)

    def once(*given: object) -> None:
        signal.signal(number, lambda *_: None)
        handle(*given)

    signal.signal(number, once)


@contextmanager
def _unreported_on_error() -> Iterator[None]:
    """Log and swallow any error in the block. The dispatcher notices by itself that a report is missing."""
    try:
        yield
    except* RedisError as errors:
        log.warning(
            "A batch could not be reported, because Redis cannot be reached. If this repeats, "
            "check Redis and the network. The error was: %s",
            errors.exceptions[0],
        )
    except* Exception:
        log.exception("A batch failed with an error in Muster. Please report it with this traceback.")


class Worker:
    """Runs the Celery processes that make one region's checks, along with their background tasks.

    Those tasks send a heartbeat, upload rows that were saved on disk, and verify that the dispatcher and the
    database match this release.
    """

    def __init__(
        self, settings: Settings, region: str, connect: Callable[[], RowStore], broker: Broker
    ) -> None:
        self._settings = settings
        self._region = region
        self._broker = broker
        self._name = f"{region}@{socket.gethostname()}.{os.getpid()}"
        self._stop = threading.Event()
        self._spool_bytes = 0
        self._problems: list[str] = []
        self._loss = RecentLoss(settings.round_seconds)
        self._metrics = metrics.registry()
        self._versions = VersionCheck()
        self._refused_for = ""
        self._warned_of_clock = False
        self._consumer: Any = None
        self._queues = queues_of(region)
        # Each process gets its own spool and threads, because a forked child cannot use its parent's.
        folder = f"worker-{region}" if broker.region else "worker"
        self._spool_of = cache(lambda _pid: Spool(connect(), settings, folder))
        store = connect()
        self._check_schema = Polled(store, lambda: self._versions.check_schema(store))
        self._revoked: TokenRefused | None = None
        self._batches_of = cache(lambda _pid: ThreadPoolExecutor(_BATCHES_AT_ONCE))
        self._rechecker = multiprocessing.get_context("fork").Process(
            target=self._serve_rechecks, daemon=True
        )

    def run(self) -> int:
        """Work until SIGTERM, finish what is in flight, and return the exit code."""
        allow_many_sockets()
        self._broker.celery.task(name=TASK)(self._run_task)
        signals.setup_logging.connect(lambda **_: None, weak=False)
        signals.worker_ready.connect(self._watch_versions, weak=False)
        signals.worker_shutting_down.connect(lambda **_: self._stop.set(), weak=False)
        signals.worker_process_shutdown.connect(self._finish_batches, weak=False)
        with serving_metrics(self._settings, "worker", self._ready, {"/metrics": self._metrics}):
            with suppress(MusterError, RedisError):
                self._versions.check_job_format(self._broker)
                self._check_schema()
            warm_up(self._settings)
            # Hide the imported modules from the garbage collector. A full collection in a forked child would
            # otherwise touch them all, and so copy memory that the processes share.
            gc.freeze()
            # Collect rarely: a check leaves few reference cycles, so frequent collections would free little.
            gc.set_threshold(50_000)
            self._rechecker.start()
            # Connect this after the fork, so that the worker for rechecks sends no heartbeat and drains no
            # spool.
            signals.worker_ready.connect(self._start_background_tasks, weak=False)
            self._watch_centre()
            exit_code = self._serve(self._name, self._settings.concurrency)
        if self._revoked:
            raise self._revoked
        if not self._versions.of_schema:
            self._spool_of(os.getpid()).drain_at_exit()
        return exit_code

    def _serve(self, name: str, processes: int) -> int:
        """Run a Celery worker on `self._queues` until it stops, and return its exit code."""
        worker = self._broker.celery.Worker(
            hostname=name,
            queues=self._queues,
            pool_cls="prefork",
            concurrency=processes,
            without_gossip=True,
            without_mingle=True,
            without_heartbeat=True,
            quiet=True,
        )
        worker.start()
        return int(worker.exitcode or 0)

    def _serve_rechecks(self) -> None:
        """Serve the queue of rechecks, in a forked child process with a lower priority.

        The child ignores Ctrl-C, because the parent stops it. The child also ignores a mismatched database
        schema, because rechecks write nothing to ClickHouse.
        """
        os.nice(_RECHECK_NICENESS)
        platforms.set_pdeathsig("SIGKILL")
        signals.worker_ready.connect(lambda **_: signal.signal(signal.SIGINT, lambda *_: None), weak=False)
        self._queues, self._versions.of_schema = [recheck_queue_of(self._region)], ""
        self._serve(f"rechecks.{self._name}", 1)

    def _ready(self) -> None:
        """Answer the readiness probe: raise an error that says why, if the worker cannot take batches."""
        if self._versions.reason:
            raise MusterError(self._versions.reason)
        if not self._consumer or self._stop.is_set():
            raise MusterError("The worker is starting or stopping. Ask again in a few seconds.")
        self._broker.require()

    def _watch_versions(self, sender: Any, **_: object) -> None:
        """Once Celery is ready, check every second that the dispatcher's job format is still ours."""
        self._consumer = sender
        _heed_only_the_first(signal.SIGTERM)
        self._pause_or_resume()
        repeat_in_background("Checking the job format", self._check_job_format, _BEAT_SECONDS, self._stop)

    def _watch_centre(self) -> None:
        """Start testing regularly that the database's schema matches and that our join token is valid.

        The tests begin after a few seconds, when Celery has forked its processes. This does not wait until
        Celery is ready, which it never becomes if the token is revoked meanwhile.
        """
        watching = ("Checking the schema", self._check_centre, _SCHEMA_SECONDS, self._stop)
        timer = threading.Timer(_SCHEMA_SECONDS, repeat, watching)
        timer.daemon = True
        timer.start()

    def _start_background_tasks(self, **_: object) -> None:
        count = self._settings.concurrency
        log.info("Working for region %s with %d process%s.", self._region, count, "es" * (count > 1))
        repeat_in_background("Draining the spool", self._drain, _DRAIN_SECONDS, self._stop)
        announcers = (
            repeat_in_background("The heartbeat", self._beat, _BEAT_SECONDS, self._stop),
            repeat_in_background("Sharing the metrics", self._share_metrics, _SHARE_SECONDS, self._stop),
        )
        threading.Thread(target=self._leave_when_stopped, args=announcers, daemon=True).start()

    def _leave_when_stopped(self, *announcers: threading.Thread) -> None:
        """Remove the worker from Redis once it stops, and once the `announcers` can no longer put it back."""
        self._stop.wait()
        self._rechecker.terminate()
        for announcer in announcers:
            announcer.join()
        with suppress(RedisError):
            self._broker.leave(self._name)

    def _finish_batches(self, pid: int, **_: object) -> None:
        """Wait for the running batches of a process that is about to end.

        SIGTERM is ignored meanwhile, because a signal to the whole process group would cut the batches short.
        """
        handler = signal.signal(signal.SIGTERM, signal.SIG_IGN)
        self._batches_of(pid).shutdown()
        signal.signal(signal.SIGTERM, handler)

    def _check_centre(self) -> None:
        """Compare the database's schema with ours, and stop the worker if its join token is revoked."""
        try:
            self._check_schema()
        except TokenRefused as error:
            self._revoked = error
            os.kill(os.getpid(), signal.SIGTERM)

    def _share_metrics(self) -> None:
        self._broker.share_metrics(self._name, generate_latest(self._metrics))

    def _pause_or_resume(self) -> None:
        """Stop taking batches while the job format or the schema differs from ours, and resume afterwards.

        The region's other workers take the batches meanwhile. Call this on Celery's own thread.
        """
        if (reason := self._versions.reason) == self._refused_for:
            return
        if reason:
            log.error("Taking no batches. %s", reason)
        else:
            log.info("Taking batches again.")
        for queue in self._queues:
            (self._consumer.cancel_task_queue if reason else self._consumer.add_task_queue)(queue)
        self._refused_for = reason

    def _check_job_format(self) -> None:
        self._versions.check_job_format(self._broker)
        if self._versions.reason != self._refused_for:
            self._consumer.call_soon(self._pause_or_resume)

    def _beat(self) -> None:
        heartbeat = Heartbeat(
            region=self._region,
            processes=self._settings.concurrency,
            busy=len(state.active_requests),
            spool_bytes=self._spool_bytes,
            refusal=self._refused_for,
            problems=self._problems if self._rechecker.is_alive() else [*self._problems, _NO_RECHECKS],
            version=__version__,
        )
        self._broker.beat(self._name, heartbeat)

    def _drain(self) -> None:
        """Send the rows that wait on disk to ClickHouse, and note any problems for the heartbeat."""
        spool = self._spool_of(os.getpid())
        try:
            if not self._versions.of_schema:
                spool.drain()
        finally:
            self._spool_bytes = spool.size()
            # Rows are lost in the child processes. When the disk is full, only the metrics have their count.
            lost = int(self._metrics.get_sample_value("muster_lost_rows_total") or 0)
            notices = (spool.set_aside_notice(), self._loss.notice(lost, time.monotonic()))
            self._problems = [*filter(None, notices)]

    def _clock_error(self, batch: Batch) -> float:
        """Return the seconds by which this machine's clock is ahead of the dispatcher's.

        A difference of up to a second counts as 0, because it may only be the network's delay to Redis.
        """
        error = self._broker.clock_error(batch)
        if abs(error) > _CLOCK_WARNING_SECONDS and not self._warned_of_clock:
            side = "ahead of" if error > 0 else "behind"
            log.warning(
                "This clock is %.0f s %s the dispatcher's, so checks use the dispatcher's time. "
                "Synchronise both clocks, for example with NTP.",
                abs(error),
                side,
            )
        self._warned_of_clock = abs(error) > _CLOCK_WARNING_SECONDS
        return error if abs(error) > _CLOCK_NOISE_SECONDS else 0

    def _run_task(self, body: str) -> None:
        """Start one batch in a background thread. This is the Celery task.

        Nothing is retried here, because the dispatcher sends a batch again if no report arrives.
        """
        if (version := msgspec.json.decode(body, type=_Envelope).format) != JOB_FORMAT:
            log.error(
                "Refused a batch of job format %d, because this worker reads only format %d. "
                "Run the same release on the dispatcher and the workers.",
                version,
                JOB_FORMAT,
            )
            metrics.REFUSED.inc()
            # Announcing the format makes every worker of this release stop taking batches, until a dispatcher
            # announces the format that they read. A joined region may not write that key.
            if not self._broker.region:
                self._broker.announce_job_format(version)
            return
        batch = msgspec.json.decode(body, type=Batch)
        for job in () if self._broker.region else batch.jobs:
            job.permit = ""  # This worker writes to ClickHouse itself, which takes rows without permits.
        with _unreported_on_error():
            if not self._broker.queues.take_ticket(batch):
                return
            pid = os.getpid()
            if batch.apart:
                self._batches_of(pid).submit(self._run_recheck, batch)
                return
            self._batches_of(pid).submit(self._run_batch, batch, self._spool_of(pid))
            on_the_loop(make_room_for(batch))

    def _run_recheck(self, batch: Batch) -> None:
        with _unreported_on_error():
            mailboxes = Mailboxes(self._broker.redis, self._broker.own_keys)
            RecheckRun(batch, self._settings, mailboxes, self._clock_error(batch)).run()

    def _run_batch(self, batch: Batch, spool: Spool) -> None:
        """Run a batch and report it to the dispatcher.

        This goes on after the Celery task has returned, for as long as the batch's slowest server takes.
        """
        with _unreported_on_error():
            pacer = FleetPacer(self._broker.redis)
            report, checks = run_batch(batch, self._settings, pacer, spool, self._clock_error(batch))
            metrics.count(batch.region, checks, report.lag)
            self._broker.report(report)
