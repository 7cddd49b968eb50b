"""The dispatcher role: plans each round once, releases its batches and takes their reports."""

import logging
import math
import os
import socket
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime

from prometheus_client import REGISTRY
from redis import RedisError

from dispatcher import metrics
from dispatcher.catalog.endpoints import resync_registries
from dispatcher.catalog.snapshot import CachedCatalog
from dispatcher.planning.planner import select_due
from dispatcher.planning.regions import split_regions
from dispatcher.planning.timing import Timing
from dispatcher.rechecks.intake import Intake
from dispatcher.running.hosts import Hosts
from dispatcher.running.lease import Lease
from dispatcher.running.open_round import OpenRound
from dispatcher.running.plan_spool import PlanSpool
from dispatcher.running.queues import reconcile
from dispatcher.running.rounds import begin_round, resume_round
from dispatcher.running.schedule import Schedule
from dispatcher.running.takeover import Takeover
from muster_core.broker.client import Broker, RoundState
from muster_core.errors import MusterError, SchemaMismatch, StoreAway
from muster_core.records.jobs import JOB_FORMAT
from muster_core.runtime.metrics import serving_metrics
from muster_core.runtime.repeating import repeat, repeat_in_background
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import TOLERANCE, trusted_now
from muster_core.store.schema import require_current
from muster_core.store.spool import RecentLoss

PLANNED_A_ROUND = "Planned a round."
"""`muster up` learns from this line of the log which rounds are its own."""
_TICK_SECONDS = 0.1
_SURVEY_SECONDS = 0.5
_SCHEMA_SECONDS = 5
_RECHECK_SECONDS = 0.2
_CROWDED_HOSTS_SHOWN = 20
_PLAN_IS_STORED = "SELECT count() FROM plans WHERE round = toDateTime({round:UInt32})"

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, settings: Settings, store: Store, broker: Broker, rounds: int | None) -> None:
        self._settings = settings
        self._store = store
        self._broker = broker
        self._rounds_left = math.inf if rounds is None else rounds
        self._timing = Timing(settings.round_seconds, settings.check_timeout)
        self._spool = PlanSpool(store, settings)
        self._lease = Lease(broker.redis, self._timing.lease)
        self._state: RoundState | None = None
        self._live: list[str] = []
        self._last_live: list[str] = []
        self._planned_for: list[str] = []
        self._refusal: MusterError | None = None
        self._surveyed_at = 0.0
        self._gather_until = 0.0
        self._role = "starting"
        self._takeover: Takeover | None = None
        self._failure = ""
        self._loss = RecentLoss(settings.round_seconds)
        self._intake = Intake(settings, store, broker)
        self._recall()

    def run(self, stop: threading.Event) -> None:
        """Until stopped, until the rounds that were asked for have closed, or until the schema is unknown."""
        metrics.LEADING.set_function(lambda: self._lease.held)
        metrics.THROTTLED.set_function(lambda: len(self._schedule.hosts.slowdown))
        fleet = (self._broker, self._timing.silence, lambda: self._lease.held)
        REGISTRY.register(metrics.RegionLoads(*fleet, lambda: {*self._catalog.expected, *self._planned_for}))
        relay = {"/metrics/workers": metrics.WorkerRelay(*fleet)}
        with serving_metrics(self._settings, "dispatcher", self._broker.require, relay):
            self._work(stop)
        if self._refusal:
            raise self._refusal

    def _work(self, stop: threading.Event) -> None:
        renewing = repeat_in_background("Renewing the lease", self._lease.renew, self._timing.lease / 6, stop)
        repeat_in_background("Draining the spool", self._spool.drain, 2, stop)
        repeat_in_background("Syncing registries", self._resync, min(60, self._timing.round_seconds), stop)
        repeat_in_background("Checking the schema", lambda: self._check_schema(stop), _SCHEMA_SECONDS, stop)
        repeat_in_background("Sharing problems", self._share_problems, 1, stop)
        repeat_in_background("Rechecking", self._recheck, _RECHECK_SECONDS, stop)
        repeat("Dispatching", lambda: self._dispatch(stop), _TICK_SECONDS, stop)
        renewing.join()
        self._schedule.robots.save(self._spool)
        with suppress(RedisError):
            self._lease.release()
        self._spool.drain_at_exit()

    def _share_problems(self) -> None:
        spool, takeover = self._spool, self._takeover
        problems = (
            self._failure,
            takeover.problem if takeover else "",
            "Spooling: its rows do not reach ClickHouse." if spool.size() else "",
            spool.set_aside_notice(),
            self._loss.notice(spool.lost_rows, time.monotonic()),
        )
        name = f"{socket.gethostname()}.{os.getpid()}"
        self._broker.share_dispatcher_problems(name, [*filter(None, problems)])

    def _check_schema(self, stop: threading.Event) -> None:
        """After a newer release has migrated the store, this one gives up the lease and ends."""
        try:
            require_current(self._store)
        except SchemaMismatch as error:
            self._refusal = error
            stop.set()

    def _recall(self) -> None:
        self._catalog = CachedCatalog(self._store, self._settings, time.time())
        self._schedule = Schedule(
            self._timing, self._catalog.hints, Hosts(self._settings.host_rate), self._catalog.robots
        )

    def _resync(self) -> None:
        if self._lease.held:
            with Store(self._store.url) as patient:
                resync_registries(patient, self._settings, trusted_now(patient))

    def _recheck(self) -> None:
        """On a thread of its own, so that no request can hold up a round."""
        if self._lease.held and self._role == "leading":
            # The other tasks say when either is away.
            with suppress(StoreAway, RedisError):
                self._intake.step(self._catalog, time.time())

    def _dispatch(self, stop: threading.Event) -> None:
        try:
            self._tick(stop)
        except Exception as error:
            self._failure = f"It cannot plan or release checks. {error}"
            raise
        self._failure = ""

    def _tick(self, stop: threading.Event) -> None:
        if self._lease.taken_by_another:
            self._stand_by()
        if not self._lease.held:
            return
        if self._role != "leading":
            self._take_over()
        if self._takeover and self._takeover.attempt(self._resume, time.time()):
            self._takeover = None
        now = time.time()
        for report in self._broker.take_reports():
            self._schedule.absorb(report, now)
        if abs(now - self._surveyed_at) >= _SURVEY_SECONDS:
            self._survey(now)
        self._close_rounds(now)
        if self._rounds_left and self._has_regions(now) and (start := self._due_start(now)):
            self._plan(start)
        for batch in self._schedule.release(time.time(), self._live):
            self._broker.queues.send(batch)
        if not self._rounds_left and not self._schedule.rounds:
            stop.set()

    def _stand_by(self) -> None:
        if self._role != "standing by":
            log.info("Another dispatcher leads. Standing by.")
            self._role, self._takeover = "standing by", None
        # Remembered here, so that the round is not planned again if Redis restarts empty.
        self._state = self._broker.round_state() or self._state

    def _take_over(self) -> None:
        if self._role == "standing by":
            self._recall()
        now = time.time()
        state = self._state = self._broker.round_state() or self._state
        if (
            state
            and not _is_misdated(state, now)
            and state.seconds == self._timing.round_seconds
            and now < self._timing.deadline(state.start)
        ):
            self._takeover = Takeover(state, self._timing)
        self._survey(now)
        self._role = "leading"
        log.info("Leading." if self._last_live else "Leading, and waiting for the first worker.")

    def _resume(self, state: RoundState) -> None:
        if not self._store.value(_PLAN_IS_STORED, round=state.start):
            raise MusterError("Its plan has not reached ClickHouse.")
        regions = split_regions(self._last_live, self._catalog.troubled)
        round = OpenRound(state.start, self._timing, regions, state.planned, state.sequence)
        left = resume_round(self._schedule, self._store, round, self._catalog.endpoints, time.time())
        log.info("Took up the round.", extra={"round": _iso(state.start), "checks_left": left})

    def _survey(self, now: float) -> None:
        self._broker.announce_job_format(JOB_FORMAT)
        workers = self._broker.workers(self._timing.silence)
        self._live = sorted({worker.region for worker in workers if not worker.refusal})
        if not self._last_live and not self._live:
            self._gather_until = now + self._timing.silence
        # When the last worker is gone, rounds are still planned, so that the loss shows as coverage.
        self._last_live = self._live or self._last_live
        reconcile(self._schedule, self._broker.queues, self._catalog.expected, self._live, now)
        if self._state:
            if not self._takeover:
                round = self._schedule.rounds.get(self._state.start)
                self._state.open_checks = round.open_checks if round else 0
            self._broker.set_round_state(self._state)
        self._surveyed_at = now

    def _close_rounds(self, now: float) -> None:
        for round in self._schedule.take_closed(now):
            round.store_closing(self._spool, now)
            self._schedule.robots.save(self._spool)
            log.info("Closed a round.", extra={"round": _iso(round.start), "unreported": round.open_checks})

    def _has_regions(self, now: float) -> bool:
        """On a cold start, the first region to appear waits a little for the others that are expected."""
        return bool(self._last_live) and (
            now >= self._gather_until or self._catalog.expected <= {*self._live}
        )

    def _due_start(self, now: float) -> int | None:
        """Rounds follow on without a gap. After a pause the next starts now, and none is made up for."""
        if not self._state or _is_misdated(self._state, now):
            return int(now)
        due = self._state.start + min(self._state.seconds, self._timing.round_seconds)
        if now < due:
            return None
        return due if now - due <= max(1, self._timing.pause) else int(now)

    def _plan(self, start: int) -> None:
        schedule, catalog = self._schedule, self._catalog
        catalog.refresh(self._live)
        self._planned_for = self._live
        allowed, forbidden = schedule.robots.split(catalog.endpoints)
        due, deferred = select_due(allowed, schedule.hints, schedule.hosts, self._timing, start)
        regions = split_regions(self._last_live, catalog.troubled)
        state = RoundState(
            start=start,
            seconds=self._timing.round_seconds,
            sequence=catalog.sequence,
            planned=len(due),
            open_checks=len(due),
            deferred=dict(Counter(deferred).most_common(_CROWDED_HOSTS_SHOWN)),
            on_trial=list(regions.on_trial),
        )
        # Redis learns of the round before the store: a crash in between loses it, but never plans it twice.
        self._broker.set_round_state(state)
        self._state = state
        self._rounds_left -= 1
        round = OpenRound(start, self._timing, regions, len(due), state.sequence)
        span = self._timing.span(len(due), len(regions.healthy))
        begin_round(schedule, self._spool, round, due, forbidden, span)
        metrics.ROUNDS.inc()
        metrics.PLANNED.set(len(due))
        metrics.DEFERRED.set(sum(deferred.values()))
        log.info(
            PLANNED_A_ROUND,
            extra={"round": _iso(start), "planned": len(due), "deferred": sum(deferred.values())}
            | regions._asdict(),
        )


def _is_misdated(state: RoundState, now: float) -> bool:
    return state.start > now + TOLERANCE.total_seconds()


def _iso(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
