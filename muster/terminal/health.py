"""What `status` and `regions` know of the fleet, from Redis and the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from analytics.discounts.unreachable import alarm, recent_reach, unreachable_rounds
from analytics.freshness import is_stale, last_analysed
from analytics.metrics import last_round
from dispatcher.planning.regions import expected_regions, troubled_regions
from muster.local.services import open_broker
from muster.local.shared_server import FULL_DISK_BYTES, is_running
from muster_core.broker.client import LEASE_KEY, Broker, Heartbeat, RegionLoad, RoundState
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now

_SILENCE_SECONDS = 10
_LOW_COVERAGE = 0.8
_FEW_CHECKS = 4
_BATCHES_PER_PROCESS = 4
"""As many as it takes on before the next are released."""

_FAILED_SYNCS = "SELECT source, problem FROM sources WHERE state IN ('failed', 'refused') ORDER BY source"


class Patience(NamedTuple):
    """How many seconds each thing may take, for a round's length."""

    round_seconds: int

    @classmethod
    def of(cls, state: RoundState | None) -> "Patience":
        return cls(state.seconds if state else Settings().round_seconds)

    @property
    def for_a_batch(self) -> float:
        return max(3, min(self.round_seconds / 4, 30))

    @property
    def for_a_round(self) -> float:
        return max(10, self.round_seconds / 10)

    @property
    def for_analysis(self) -> float:
        return max(30, min(self.round_seconds / 2, 900))


class RegionHealth(NamedTuple):
    load: RegionLoad
    patience: Patience
    troubled: bool = False
    last_round: dict[str, Any] | None = None

    @property
    def state(self) -> str:
        load, last = self.load, self.last_round
        if load.refusals:
            return f"{len(load.refusals)} of {len(load.refusals) + load.workers} workers refuse to work"
        if not load.workers:
            return "no workers"
        if load.queued > _BATCHES_PER_PROCESS * load.processes or load.waited > self.patience.for_a_batch:
            return "falling behind: add workers"
        if load.spool_bytes:
            return "spooling: its rows do not reach ClickHouse"
        if load.problems:
            return "rows were lost or set aside"
        if last and last["unwitnessed"]:
            return "no witness for its silent checks: see `muster rounds list`"
        if self.troubled:
            return "its last two rounds were discounted or unmeasured"
        if last and last["discounted"]:
            return "its last round was discounted: see `muster rounds list`"
        if last and not last["measured"]:
            return "its last round measured nothing"
        if last and _is_thin(last["measured"], last["planned"]):
            return "coverage low: if all were busy, add workers"
        return "ok"

    def coverage(self, state: RoundState | None, now: float) -> float | None:
        """None once the round after the last analysed one should have been analysed too."""
        last, grace = self.last_round, self.patience.for_a_round
        if not last or not state or now > last["round"].timestamp() + 2 * state.seconds + grace:
            return None
        return float(last["coverage"])


def _is_thin(measured: int, planned: int) -> bool:
    """On a short list, a few servers that keep probes out are no fault of the fleet's. CoverageLow agrees."""
    missed = planned - measured
    return measured / planned < _LOW_COVERAGE and (missed > _FEW_CHECKS or missed > measured)


def dispatcher_problems(broker: Broker, state: RoundState | None, now: float) -> list[str]:
    problems = [f"dispatcher: {problem}" for problem in broker.dispatcher_problems(_SILENCE_SECONDS)]
    if not broker.redis.exists(LEASE_KEY):
        problems.append("No dispatcher is running. Start `muster dispatcher`.")
    elif not state:
        problems.append("No round has been planned yet.")
    elif (late := now - state.start - state.seconds) > Patience.of(state).for_a_round:
        problems.append(f"The next round is {late:,.0f} s overdue. Read the dispatcher's log.")
    return problems


@contextmanager
def running_broker(settings: Settings) -> Iterator[Broker | None]:
    """None where the fleet is this home's own and is not running."""
    if not settings.redis_url and not is_running(settings.home / "redis"):
        yield None
        return
    with open_broker(settings) as broker:
        yield broker


def survey_regions(store: Store | None, broker: Broker | None) -> list[RegionHealth]:
    expected = expected_regions(store) if store else set()
    troubled = troubled_regions(store) if store else set()
    last = {row["region"]: row for row in last_round(store)} if store else {}
    loads = broker.loads(expected, _SILENCE_SECONDS) if broker else map(RegionLoad, sorted(expected))
    patience = Patience.of(broker.round_state() if broker else None)
    return [RegionHealth(load, patience, load.region in troubled, last.get(load.region)) for load in loads]


def live_workers(broker: Broker) -> list[Heartbeat]:
    return sorted(broker.workers(_SILENCE_SECONDS), key=lambda worker: (worker.region, worker.name))


def store_problems(store: Store, patience: Patience) -> list[str]:
    problems = [alarm(row) for row in unreachable_rounds(recent_reach(store))[:1]]
    problems += [
        f"The server list {row['source']} could not be brought up to date: {row['problem']}"
        for row in store.rows(_FAILED_SYNCS)
    ]
    if store.value("SELECT filesystemAvailable()") < FULL_DISK_BYTES:
        problems.append("ClickHouse cannot write: its disk is full. Free some space.")
    if (seconds := store.value(sql(__package__, "unanalysed_seconds"))) > patience.for_analysis:
        problems.append(
            f"A round closed {seconds:,} s ago and is not analysed. Is `muster analytics` running?"
        )
    if (last := last_analysed(store)) and is_stale(*last, trusted_now(store)):
        problems.append(
            "The figures are stale, so the site and the watch API cannot tell any server's state. "
            "Check that the dispatcher, the workers and `muster analytics` are running."
        )
    return problems
