"""Runs the whole fleet as processes on this machine, for `muster up`, `watch` and `demo`."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from queue import SimpleQueue
from typing import Any, NamedTuple

from msgspec.structs import replace
from redis import RedisError

from analytics.build.analyze import analyze
from analytics.events.sending import Messenger
from dispatcher.gateway.certificates import announce
from dispatcher.planning.timing import Timing
from dispatcher.service import PLANNED_A_ROUND
from muster.local.interrupts import Interrupts
from muster.local.keeper import try_lock
from muster.local.log_notices import LogNotices
from muster.local.pausing import pause_wanted, working
from muster.local.roles import Role, stop_roles
from muster.local.services import store_urls
from muster.local.spares import Spare
from muster.terminal.adding import say
from muster.terminal.round_summary import RoundSummary
from muster_core.broker.client import Broker
from muster_core.durations import in_words
from muster_core.errors import MusterError, StoreAway, StoreRefused
from muster_core.runtime.repeating import repeat_in_background
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now
from muster_core.store.spool import Spool
from muster_core.text import counted

SHORT_LIST = 500
"""While the list has at most this many endpoints, a worker makes its checks in one process."""
_POLL_SECONDS = 0.5
_STOP_MARGIN_SECONDS = 15
_ROUNDS_WATCHED = 1000
"""The database is asked whether a round has finished only for this many of the latest rounds.

A round whose plan was lost never finishes, so without a limit the list could grow for ever.
"""
_PROGRESS_SECONDS = 3
"""The timeout for progress queries, kept short so that a hung database delays no restart or Ctrl-C."""


class Chore(NamedTuple):
    """Describes a task that is repeated every few `seconds` while the fleet runs."""

    name: str
    task: Callable[[Store], None]
    seconds: float


@contextmanager
def only_fleet(home: Path) -> Iterator[None]:
    """Lock Muster's data folder (`home`) while a fleet runs, or raise an error if another fleet has it."""
    home.mkdir(parents=True, exist_ok=True)
    with (home / "up.lock").open("a") as lock:
        if not try_lock(lock.fileno()):
            raise MusterError(
                f"A fleet is running in {home} already. Give it more endpoints with `muster targets add`, "
                "or set MUSTER_HOME to another folder."
            )
        yield


class Fleet:
    """Starts and supervises a worker for each region, the analytics role, the site and the dispatcher.

    `workers` maps each region's name to its worker's settings. With `rounds`, the fleet stops after that many
    rounds. Each of the `chores` runs on a thread of its own.
    If the list is `short`, the workers start with one process, and the rest are added once it has grown.
    Each part is started in one of the `spares`, for as long as that list has any.
    """

    def __init__(
        self,
        settings: Settings,
        store: Store,
        broker: Broker,
        workers: Mapping[str, Settings],
        rounds: int | None,
        chores: Sequence[Chore] = (),
        *,
        short: bool = False,
        spares: list[Spare] | None = None,
    ) -> None:
        self._settings = replace(settings, site_host="127.0.0.1")
        self._store = store
        self._broker = broker
        self._workers = workers
        self._rounds = rounds
        self._chores = chores
        self._short = short
        self._spares = spares
        self._has_watched = False
        self._roles: list[Role] = []
        self._log_lines: SimpleQueue[tuple[str, dict[str, Any]]] = SimpleQueue()
        self._notices = LogNotices()
        self._own_rounds: list[int] = []
        self._told: set[int] = set()
        self._asked_at = 0.0
        self._pausing = False

    def run(self) -> bool:
        """Run the fleet until it is done or interrupted, and then stop it and analyse its rounds.

        For `muster restore`, the fleet stops too, and starts again afterwards. Return False if the user
        interrupted it.
        """
        while True:
            with working(self._settings.home):
                self._roles, self._pausing = [], False
                try:
                    if not (uninterrupted := self._run_roles()) or not self._pausing:
                        return uninterrupted
                except (StoreAway, StoreRefused):
                    if not self._pausing:  # A restore may be the cure for a database that does not work.
                        raise
                say("The fleet has paused for a restore, and goes on when that is done.")

    def _run_roles(self) -> bool:
        messenger = Messenger(self._store, self._settings)
        messenger.require_servers()
        interrupts, stop = Interrupts(), threading.Event()
        chores = [self._repeat(chore, stop) for chore in self._chores]
        try:
            with Store(self._store.url, timeout=_PROGRESS_SECONDS) as impatient:
                self._supervise(interrupts, impatient)
        finally:
            stop.set()
            if interrupts.count:
                say("Stopping once the running checks are saved. Press Ctrl-C again to stop at once.")
            timing = Timing(self._settings.round_seconds, self._settings.check_timeout)
            stop_roles(self._roles, timing.batch_seconds + _STOP_MARGIN_SECONDS, lambda: interrupts.count > 1)
        interrupts.restore()
        for chore in chores:
            chore.join()
        self._wind_up()
        if not interrupts.count:
            # The analytics role was stopped before it could send the events of the last round.
            messenger.send_due(trusted_now(self._store))
        return not interrupts.count

    def _repeat(self, chore: Chore, stop: threading.Event) -> threading.Thread:
        def run() -> None:
            # The roles already report an outage of ClickHouse.
            with suppress(StoreAway):
                chore.task(self._store)

        return repeat_in_background(chore.name, run, chore.seconds, stop)

    def _start(self, name: str, arguments: list[str], settings: Settings, **services: str) -> Role:
        # Each role serves its metrics on the next port. With port 0, each picks a free one.
        port = self._settings.metrics_port and self._settings.metrics_port + len(self._roles)
        services = {"clickhouse_url": self._store.url, "redis_url": self._broker.url} | services
        settings = replace(settings, metrics_port=port, join="", **services)
        spare = self._spares.pop() if self._spares else None
        role = Role(name, arguments, settings, lambda line: self._log_lines.put((name, line)), spare)
        self._roles.append(role)
        return role

    def _start_site(self) -> Path:
        """Start the status site, and return the file that the site will write its address to."""
        address = self._settings.home / "site.url"
        address.unlink(missing_ok=True)
        with store_urls(self._settings) as urls:
            reader = replace(
                self._settings, clickhouse_read_url=urls.read, clickhouse_request_url=urls.request
            )
        self._start("site", ["serve", "--any-port"], reader, clickhouse_url="", redis_url="")
        return address

    def _supervise(self, interrupts: Interrupts, store: Store) -> None:
        """Start the fleet's processes, restart any that stops, and report each round until the end."""
        if self._settings.listen:
            host, port = self._settings.gateway_address
            announce(self._store, host, port)  # Tokens can then be issued while the gateway is starting.
            self._start("gateway", ["gateway"], self._settings)
            say(f"Regions can join at port {port} of {host}. Add one with `muster regions add NAME`.")
        for region, settings in self._workers.items():
            processes = 1 if self._short else settings.concurrency
            self._start(
                f"worker-{region}", ["worker", "--region", region], replace(settings, concurrency=processes)
            )
        self._start("analytics", ["analytics"], self._settings)
        site_address: Path | None = self._start_site()
        dispatcher = None
        while not interrupts.count and not (self._rounds and dispatcher and dispatcher.finished):
            if pause_wanted(self._settings.home):
                self._pausing = True
                break
            self._read_logs()
            for role in self._roles:
                if not (self._rounds and role is dispatcher and role.finished) and role.revive():
                    say(f"The {role.name} stopped, and was started again. See {role.log}")
            if site_address and site_address.exists() and (address := site_address.read_text()):
                say(f"The status pages are at {address}")
                site_address = None
            with suppress(RedisError, StoreAway, StoreRefused):
                # The dispatcher comes last, so that the first round is shared among all regions.
                if not dispatcher and self._workers.keys() <= {w.region for w in self._broker.workers(5)}:
                    dispatcher = self._start_dispatcher(store)
                if time.monotonic() - self._asked_at > 1:
                    self._grow_with_the_list()
                    self._tell_of_rounds(store)
            # Only the dispatcher knows when the last rounds of watched servers are done.
            if self._rounds and len(self._told) >= self._rounds and not self._has_watched:
                break
            time.sleep(_POLL_SECONDS)

    def _grow_with_the_list(self) -> None:
        """Start a second worker in each region, with the processes that a short list did not need."""
        state = self._short and self._broker.round_state()
        if state and state.planned + sum(state.watched.values()) > SHORT_LIST:
            self._short = False
            for region, settings in self._workers.items():
                if rest := settings.concurrency - 1:
                    arguments = ["worker", "--region", region]
                    self._start(f"second-worker-{region}", arguments, replace(settings, concurrency=rest))

    def _read_logs(self) -> None:
        """Read the new log lines of the fleet's processes, noting planned rounds and printing new errors."""
        while not self._log_lines.empty():
            role, line = self._log_lines.get()
            # Learn this fleet's rounds from its log, since in the store they look just like a scan's.
            if line["message"] == PLANNED_A_ROUND:
                self._own_rounds.append(int(datetime.fromisoformat(line["round"]).timestamp()))
            if notice := self._notices.notice_for(role, line):
                say(notice)

    def _start_dispatcher(self, store: Store) -> Role:
        ordinary = True
        with suppress(StoreAway, StoreRefused):
            self._has_watched, ordinary = next(store.stream(sql(__package__, "kinds_listed")))
        where = f" in {counted(len(self._workers), 'region')}" if self._workers else ""
        pace = f", with a round every {in_words(self._settings.round_seconds)}" if ordinary else ""
        say(f"The fleet is up{where}{pace}. Logs are in {self._roles[0].log.parent}")
        limit = ["--rounds", str(self._rounds)] if self._rounds else []
        return self._start("dispatcher", ["dispatcher", *limit], self._settings)

    def _tell_of_rounds(self, store: Store) -> None:
        """Print a summary of each of this fleet's rounds that has closed since the last call."""
        self._asked_at = time.monotonic()
        untold = [start for start in self._own_rounds[-_ROUNDS_WATCHED:] if start not in self._told]
        if not untold:
            return
        for plan in store.rows(sql(__package__, "closed_rounds"), rounds=untold, now=time.time()):
            if not plan["planned"] and plan["any_watched"]:
                self._told.add(int(plan["round"].timestamp()))
                continue
            summary = RoundSummary(store, plan["round"], plan["planned"])
            self._told.add(int(plan["round"].timestamp()))
            say(f"Round {len(self._told)}, {plan['round']:%H:%M:%S} UTC, {summary.counts()}")
            for trouble in summary.troubles():
                say(trouble)
            if len(self._told) == 1 and summary.refused:
                say(summary.refusal())
            next_round = plan["round"] + timedelta(seconds=self._settings.round_seconds)
            if next_round - datetime.now(UTC) > timedelta(minutes=1) and len(self._told) != self._rounds:
                say(f"  The next round starts at {next_round:%H:%M:%S} UTC. See `muster report` for figures.")

    def _wind_up(self) -> None:
        """Store any results that are still on disk, close this fleet's open rounds and analyse them."""
        self._read_logs()
        rounds = self._own_rounds[-_ROUNDS_WATCHED:]
        with suppress(RedisError):
            if (state := self._broker.round_state()) and state.start in rounds:
                self._broker.set_round_state(None)
        for role in ("worker", "dispatcher"):
            Spool(self._store, self._settings, role).drain()
        self._store.execute(sql(__package__, "close_rounds"), rounds=rounds, now=time.time() - 0.001)
        analyze(self._store)
        self._tell_of_rounds(self._store)
