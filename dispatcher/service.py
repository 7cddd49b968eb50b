"""Runs the dispatcher, which plans each round, sends its checks to workers and reads their reports.

A round is one pass over the catalog. Several dispatchers may run, but only the holder of a lease in Redis
does the work. The others stand by, and one of them continues the round if the leader stops.
`Dispatcher._tick` is the main loop. Slower chores, such as syncing registries, run on threads of their own.
"""

import logging
import math
import os
import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime

from prometheus_client import REGISTRY
from redis import RedisError

from dispatcher import metrics
from dispatcher.catalog.endpoints import Endpoint, resync_registries
from dispatcher.catalog.refreshing import READ_SECONDS, Refresher
from dispatcher.catalog.snapshot import CachedCatalog
from dispatcher.planning.planner import Selection, select_due
from dispatcher.planning.regions import Regions, split_regions
from dispatcher.planning.timing import Timing
from dispatcher.rechecks.intake import Intake
from dispatcher.running.lease import Lease
from dispatcher.running.open_round import OpenRound
from dispatcher.running.plan_spool import PlanSpool
from dispatcher.running.queues import reconcile
from dispatcher.running.rounds import begin_round, resume_round
from dispatcher.running.schedule import Schedule
from dispatcher.running.takeover import Takeover
from dispatcher.running.timetable import Timetable, is_misdated
from muster_core.broker.client import Broker, RoundState
from muster_core.catalog.sign_ins import Grant, Refresh
from muster_core.errors import MusterError, SchemaMismatch, StoreAway
from muster_core.records.jobs import JOB_FORMAT, Report
from muster_core.runtime.metrics import serving_metrics
from muster_core.runtime.repeating import repeat, repeat_in_background
from muster_core.runtime.settings import Settings
from muster_core.store.changes import Polled
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.store.schema import require_current
from muster_core.store.spool import RecentLoss

PLANNED_A_ROUND = "Planned a round."
"""`muster up` looks for this line in the log to learn which rounds its own dispatcher planned."""
_TICK_SECONDS = 0.1
_POLL_SECONDS = 0.5
_SCHEMA_SECONDS = 5
_RECHECK_SECONDS = 0.5
_WATCHED_SECONDS = 10
_SIGN_IN_SECONDS = 5
"""How long a new leader's first checks may wait for their access tokens."""
_CROWDED_HOSTS_SHOWN = 20
_PLAN_IS_STORED = "SELECT count() FROM plans WHERE round = toDateTime({round:UInt32})"

log = logging.getLogger(__name__)


class Dispatcher:
    """Runs the loop that plans rounds of checks, sends them to workers and reads the reports.

    The planning and scheduling code does no I/O, and this class connects it to Redis, ClickHouse and the
    clock. `refresh` asks a token URL for new tokens. It is passed in because it uses the probe's guarded
    connections, which this package cannot import.
    """

    def __init__(
        self,
        settings: Settings,
        store: Store,
        broker: Broker,
        rounds: int | None,
        refresh: Callable[[Grant, float], Refresh],
    ) -> None:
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
        self._require_schema = Polled(store, lambda: require_current(store))
        self._schema_error: MusterError | None = None
        self._polled_at = 0.0
        self._gather_until = 0.0
        self._role = "starting"
        self._takeover: Takeover | None = None
        self._failure = ""
        self._loss = RecentLoss(settings.round_seconds)
        self._sign_ins = Refresher(store, settings.home, refresh, lambda: self._lease.held)
        self._tokens_awaited_until = 0.0
        self._intake = Intake(settings, store, broker, self._sign_ins)
        self._load_catalog()

    def run(self, stop: threading.Event) -> None:
        """Dispatch until `stop` is set or the requested number of rounds has closed.

        Raises `SchemaMismatch` if another release changes the store's schema meanwhile.
        """
        metrics.LEADING.set_function(lambda: self._lease.held)
        fleet = (self._broker, self._timing.silence, lambda: self._lease.held)
        REGISTRY.register(metrics.RegionLoads(*fleet, lambda: {*self._catalog.expected, *self._planned_for}))
        relay = {"/metrics/workers": metrics.WorkerRelay(*fleet)}
        with serving_metrics(self._settings, "dispatcher", self._broker.require, relay):
            self._work(stop)
        if self._schema_error:
            raise self._schema_error

    def _work(self, stop: threading.Event) -> None:
        renewing = repeat_in_background("Renewing the lease", self._lease.renew, self._timing.lease / 6, stop)
        repeat_in_background("Draining the spool", self._spool.drain, 2, stop)
        repeat_in_background("Syncing registries", self._resync, min(60, self._timing.round_seconds), stop)
        repeat_in_background("Checking the schema", lambda: self._check_schema(stop), _SCHEMA_SECONDS, stop)
        repeat_in_background("Sharing problems", self._share_problems, 1, stop)
        repeat_in_background("Rechecking", self._recheck, _RECHECK_SECONDS, stop)
        repeat_in_background("Reading the watched servers", self._refresh_watched, _WATCHED_SECONDS, stop)
        refreshing = repeat_in_background(
            "Refreshing the sign-ins", lambda: self._refresh_sign_ins(stop), _TICK_SECONDS, stop
        )
        repeat("Dispatching", lambda: self._dispatch(stop), _TICK_SECONDS, stop)
        renewing.join()
        refreshing.join()
        self._sign_ins.finish()
        self._schedule.robots.save(self._spool)
        with suppress(RedisError):
            self._lease.release()
        self._spool.drain_at_exit()

    def _share_problems(self) -> None:
        """Publish this dispatcher's current problems in Redis, where `muster status` reads them."""
        spool, takeover = self._spool, self._takeover
        problems = (
            self._failure,
            takeover.problem if takeover else "",
            "Spooling: its rows do not reach ClickHouse." if spool.size() else "",
            spool.set_aside_notice(),
            self._loss.notice(spool.lost_rows, time.monotonic()),
            *self._sign_ins.problems(time.time()),
        )
        name = f"{socket.gethostname()}.{os.getpid()}"
        self._broker.share_dispatcher_problems(name, [*filter(None, problems)])

    def _check_schema(self, stop: threading.Event) -> None:
        """Stop this dispatcher if the store's schema is no longer the one that this release expects."""
        try:
            self._require_schema()
        except SchemaMismatch as error:
            self._schema_error = error
            stop.set()

    def _load_catalog(self) -> None:
        """Load the catalog and what is known of each endpoint, and start with an empty schedule."""
        self._catalog = CachedCatalog(self._store, self._settings, time.time())
        self._schedule = Schedule(
            self._timing, self._catalog.hints, 1 / self._settings.host_rate, self._catalog.robots
        )
        self._timetable = Timetable(self._schedule)

    def _refresh_watched(self) -> None:
        if self._lease.held:
            # The other chores already log an outage of ClickHouse.
            with suppress(StoreAway):
                self._catalog.refresh_watched()

    def _refresh_sign_ins(self, stop: threading.Event) -> None:
        self._sign_ins.step(time.time())
        if self._sign_ins.has_none:
            stop.wait(READ_SECONDS)

    def _resync(self) -> None:
        if self._lease.held:
            with Store(self._store.url) as slow_store:
                resync_registries(slow_store, self._settings, trusted_now(slow_store))

    def _recheck(self) -> None:
        """Handle requests for immediate checks. This runs on its own thread, so it cannot delay a round."""
        if self._lease.held and self._role == "leading":
            # The other chores already log an outage of ClickHouse or Redis.
            with suppress(StoreAway, RedisError):
                self._intake.step(self._catalog, time.time())

    def _dispatch(self, stop: threading.Event) -> None:
        """Run one pass of the main loop, and remember any failure so that `muster status` can show it."""
        try:
            self._tick(stop)
        except Exception as error:
            self._failure = f"It cannot plan or release checks. {error}"
            raise
        self._failure = ""
        if self._state and self._lease.held and not (self._takeover or self._has_open_rounds()):
            # Nothing is due until a round starts, which is always at a whole second.
            stop.wait(-(time.time() + _TICK_SECONDS) % 1)

    def _has_open_rounds(self) -> bool:
        return any(schedule.rounds for schedule in self._timetable.schedules)

    def _tick(self, stop: threading.Event) -> None:
        """Read workers' reports, close finished rounds, plan a round if one is due, and send due batches."""
        if self._lease.taken_by_another:
            self._stand_by()
        if not self._lease.held:
            return
        if self._role != "leading":
            self._take_over()
        if not self._sign_ins.settled and time.monotonic() < self._tokens_awaited_until:
            return
        self._tokens_awaited_until = 0
        if self._takeover and self._takeover.attempt(self._resume, time.time()):
            self._takeover = None
        now = time.time()
        for report in self._broker.take_reports(self._schedule.joined):
            self._absorb(report, now)
        if abs(now - self._polled_at) >= _POLL_SECONDS:
            self._poll_fleet(now)
        self._close_rounds(now)
        if self._has_regions(now):
            self._plan_due_rounds(now)
        for schedule in self._timetable.schedules:
            for batch in schedule.release(time.time(), self._live):
                self._sign_ins.attach(batch.jobs, time.time())
                self._broker.queues.send(batch)
        if self._is_winding_down() and not self._has_open_rounds():
            stop.set()

    def _is_winding_down(self) -> bool:
        """Return whether the requested rounds are over, and the watched servers have had a round too."""
        return not (self._rounds_left or self._schedule.rounds) and self._timetable.has_begun(
            self._catalog.watched
        )

    def _absorb(self, report: Report, now: float) -> None:
        for schedule in self._timetable.schedules:
            if (flight := schedule.in_flight.get(report.batch)) and report.fits(flight.batch):
                self._sign_ins.note(flight.batch.jobs, report.results)
            self._broker.drop_holds(schedule.absorb(report, now))

    def _stand_by(self) -> None:
        if self._role != "standing by":
            log.info("Another dispatcher leads. Standing by.")
            self._role, self._takeover = "standing by", None
        # Remembered here, so that the round is not planned again if Redis restarts empty.
        self._state = self._broker.round_state() or self._state

    def _take_over(self) -> None:
        """Become the leader, and arrange to continue the previous leader's round if there is still time."""
        if self._role == "standing by":
            self._load_catalog()
        now = time.time()
        state = self._state = self._broker.round_state() or self._state
        if (
            state
            and not is_misdated(state.start, now)
            and state.seconds == self._timing.round_seconds
            and now < self._timing.deadline(state.start)
        ):
            self._takeover = Takeover(state, self._timing)
        self._poll_fleet(now)
        self._role, self._tokens_awaited_until = "leading", time.monotonic() + _SIGN_IN_SECONDS
        log.info("Leading." if self._last_live else "Leading, and waiting for the first worker.")

    def _resume(self, state: RoundState) -> None:
        """Schedule the checks that another dispatcher's round still lacks."""
        if not self._store.value(_PLAN_IS_STORED, round=state.start):
            raise MusterError("Its plan has not reached ClickHouse.")
        regions = split_regions(self._last_live, self._catalog.troubled)
        round = OpenRound(state.start, self._timing, regions, state.planned, state.sequence)
        left = resume_round(self._schedule, self._store, round, self._catalog.endpoints, time.time())
        log.info("Took up the round.", extra={"round": _iso(state.start), "checks_left": left})

    def _poll_fleet(self, now: float) -> None:
        """Find out which regions have workers, follow up the batches that were sent, and publish progress."""
        self._broker.announce_job_format(JOB_FORMAT)
        self._schedule.joined |= self._broker.joined()
        workers = self._broker.workers(self._timing.silence, self._schedule.joined)
        self._live = sorted({worker.region for worker in workers if not worker.refusal})
        if not self._last_live and not self._live:
            self._gather_until = now + self._timing.silence
        # Rounds are still planned after the last worker is gone, so that the figures show the missed checks.
        self._last_live = self._live or self._last_live
        reconcile(self._timetable.schedules, self._broker.queues, self._catalog.expected, self._live, now)
        if self._state:
            if not self._takeover:
                round = self._schedule.rounds.get(self._state.start)
                self._state.open_checks = round.open_checks if round else 0
            self._note_rests(self._state, now)
            self._state.watched = self._timetable.count(self._catalog.watched)
            self._broker.set_round_state(self._state)
        metrics.THROTTLED.set(self._broker.slowed_hosts())
        self._polled_at = now

    def _note_rests(self, state: RoundState, now: float) -> None:
        resting = self._schedule.rests.at(now, self._live)
        for region in resting.keys() - state.resting.keys():
            log.warning("Region %s is resting: %s.", region, resting[region])
        state.resting = resting

    def _close_rounds(self, now: float) -> None:
        """Store what the open rounds have shown about the regions, and close the rounds that have ended."""
        for schedule in self._timetable.schedules:
            for round in schedule.rounds.values():
                round.store_lying(self._spool)
            for round in schedule.take_closed(now):
                round.store_closing(self._spool, now)
                schedule.robots.save(self._spool)
                level = logging.DEBUG if schedule.timing.watched else logging.INFO
                log.log(
                    level,
                    "Closed a round.",
                    extra={"round": _iso(round.start), "unreported": round.open_checks},
                )

    def _has_regions(self, now: float) -> bool:
        """Return whether there are enough regions to plan a round.

        When the fleet starts, the dispatcher waits briefly for every expected region, so that the first
        region to appear does not get all the work.
        """
        return bool(self._last_live) and (
            now >= self._gather_until or self._catalog.expected <= {*self._live}
        )

    def _plan_due_rounds(self, now: float) -> None:
        """Plan the next ordinary round and the next round of watched servers, if they are due."""
        state = self._state
        previous = (state.start, min(state.seconds, self._timing.round_seconds)) if state else (0, 0)
        if self._rounds_left and (start := self._timetable.due_start(self._timing, *previous, now)):
            self._plan(start)
        if not self._is_winding_down() and (
            due := self._timetable.due_watched(self._catalog.watched, time.time())
        ):
            self._catalog.require_right_clock()
            schedule, start, endpoints = due
            self._begin(schedule, start, *self._select(schedule, start, endpoints))

    def _plan(self, start: int) -> None:
        """Plan the ordinary round that begins at `start`, store the plan, and schedule its checks."""
        catalog = self._catalog
        catalog.refresh(self._live)
        self._planned_for = self._live
        ordinary = (endpoint for endpoint in catalog.endpoints if not endpoint.every)
        selection, forbidden = self._select(self._schedule, start, ordinary)
        (due, deferred), regions = selection, self._regions()
        state = RoundState(
            start=start,
            seconds=self._timing.round_seconds,
            sequence=catalog.sequence,
            planned=len(due),
            open_checks=len(due),
            deferred=dict(Counter(deferred).most_common(_CROWDED_HOSTS_SHOWN)),
            on_trial=list(regions.on_trial),
            watched=self._timetable.count(catalog.watched),
        )
        # Redis learns of the round before the store: a crash in between loses it, but never plans it twice.
        self._broker.set_round_state(state)
        self._state = state
        self._rounds_left -= 1
        self._begin(self._schedule, start, selection, forbidden)
        metrics.ROUNDS.inc()
        metrics.PLANNED.set(len(due))
        metrics.DEFERRED.set(sum(deferred.values()))
        log.info(
            PLANNED_A_ROUND,
            extra={"round": _iso(start), "planned": len(due), "deferred": sum(deferred.values())}
            | regions._asdict(),
        )

    def _select(
        self, schedule: Schedule, start: int, endpoints: Iterable[Endpoint]
    ) -> tuple[Selection, list[Endpoint]]:
        """Return the endpoints that a round checks, and those that robots.txt forbids it to check."""
        allowed, forbidden = schedule.robots.split(endpoints)
        return select_due(allowed, schedule.hints, schedule.host_gap, schedule.timing, start), forbidden

    def _regions(self) -> Regions:
        partners = [name for name, region in self._schedule.joined.items() if region.partner]
        return split_regions(self._last_live, self._catalog.troubled)._replace(partners=partners)

    def _begin(self, schedule: Schedule, start: int, selection: Selection, forbidden: list[Endpoint]) -> None:
        """Store a round's plan, and schedule its checks."""
        due, regions, timing = selection.endpoints, self._regions(), schedule.timing
        round = OpenRound(start, timing, regions, len(due), self._state.sequence if self._state else 0)
        self._timetable.note(round)
        begin_round(schedule, self._spool, round, due, forbidden, timing.span(len(due), len(regions.healthy)))


def _iso(seconds: int) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat()
