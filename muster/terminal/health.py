"""What `status` and `regions` know of the fleet, from Redis and the store."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

from analytics.metrics import last_round
from dispatcher.planning.regions import expected_regions, troubled_regions
from muster.local.services import open_broker
from muster.local.shared_server import FULL_DISK_BYTES, is_running
from muster_core.broker.client import LEASE_KEY, Broker, RegionLoad, RoundState
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql

_SILENCE_SECONDS = 10
_LONG_WAIT_SECONDS = 30
_STALE_SECONDS = 900
_LEAST_GRACE_SECONDS = 10
_LOW_COVERAGE = 0.8
_ENOUGH_TO_JUDGE = 20

_FAILED_SYNCS = "SELECT source, problem FROM sources WHERE state IN ('failed', 'refused') ORDER BY source"


class RegionHealth(NamedTuple):
    load: RegionLoad
    troubled: bool = False
    last_round: dict[str, Any] | None = None

    @property
    def state(self) -> str:
        load, last = self.load, self.last_round
        if load.refusals:
            return f"{len(load.refusals)} of {len(load.refusals) + load.workers} workers refuse to work"
        if not load.workers:
            return "no workers"
        if load.queued > load.processes or load.waited > _LONG_WAIT_SECONDS:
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
        if last and last["planned"] >= _ENOUGH_TO_JUDGE and last["coverage"] < _LOW_COVERAGE:
            return "coverage low: if all were busy, add workers"
        return "ok"

    def coverage(self, state: RoundState | None, now: float) -> float | None:
        """None once the round after the last analysed one should have been analysed too."""
        last = self.last_round
        if not last or not state or now > last["round"].timestamp() + 2 * state.seconds + _grace(state):
            return None
        return float(last["coverage"])


def _grace(state: RoundState) -> float:
    return max(_LEAST_GRACE_SECONDS, state.seconds / 10)


def dispatcher_problems(broker: Broker, state: RoundState | None, now: float) -> list[str]:
    problems = [f"dispatcher: {problem}" for problem in broker.dispatcher_problems(_SILENCE_SECONDS)]
    if not broker.redis.exists(LEASE_KEY):
        problems.append("No dispatcher is running. Start `muster dispatcher`.")
    elif state and (late := now - state.start - state.seconds) > _grace(state):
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
    return [RegionHealth(load, load.region in troubled, last.get(load.region)) for load in loads]


def store_problems(store: Store) -> list[str]:
    problems = [
        f"The last sync of {row['source']} did not go through: {row['problem']}"
        for row in store.rows(_FAILED_SYNCS)
    ]
    if store.value("SELECT filesystemAvailable()") < FULL_DISK_BYTES:
        problems.append("ClickHouse cannot write: its disk is full. Free some space.")
    if (seconds := store.value(sql(__package__, "unanalysed_seconds"))) > _STALE_SECONDS:
        problems.append(
            f"A round closed {seconds // 60:,} minutes ago and is not analysed. Start `muster analytics`."
        )
    return problems
