"""Judges the fleet's health from Redis and the store, for `muster status` and `muster regions`."""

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
"""How many queued batches a worker process is expected to take on before the next ones are released."""

_FAILED_SYNCS = "SELECT source, problem FROM sources WHERE state IN ('failed', 'refused') ORDER BY source"


class TimeLimits(NamedTuple):
    """Says how many seconds each part of the fleet may take before it counts as late.

    The limits grow with the length of a round.
    """

    round_seconds: int

    @classmethod
    def of(cls, state: RoundState | None) -> "TimeLimits":
        return cls(state.seconds if state else Settings().round_seconds)

    @property
    def for_a_batch(self) -> float:
        """Return how long a batch of checks may wait in its queue."""
        return max(3, min(self.round_seconds / 4, 30))

    @property
    def for_a_round(self) -> float:
        """Return how long the next round may be overdue."""
        return max(10, self.round_seconds / 10)

    @property
    def for_analysis(self) -> float:
        """Return how long a closed round may wait to be analysed."""
        return max(30, min(self.round_seconds / 2, 900))


class RegionHealth(NamedTuple):
    """Holds a region's current load and the result of its last analysed round."""

    load: RegionLoad
    limits: TimeLimits
    troubled: bool = False
    last_round: dict[str, Any] | None = None
    resting: str = ""
    """Why other regions make this region's checks just now, if they do."""

    @property
    def state(self) -> str:
        """Return the region's most serious problem in a few words, or "ok"."""
        load, last = self.load, self.last_round
        if load.refusals:
            return f"{len(load.refusals)} of {len(load.refusals) + load.workers} workers refuse to work"
        if not load.workers:
            return "no workers"
        if last and last["cause"] == "false_passes":
            return "it passes servers that are down, so it is discounted: check its resolver and any proxy"
        if self.resting:
            return self.resting
        if load.queued > _BATCHES_PER_PROCESS * load.processes or load.waited > self.limits.for_a_batch:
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
        if last and _is_coverage_low(last["measured"], last["planned"]):
            return "coverage low: if all were busy, add workers"
        return "ok"

    def coverage(self, state: RoundState | None, now: float) -> float | None:
        """Return the share of planned checks that gave a result in the region's last analysed round.

        Return None if that figure is out of date, because a later round should already have been analysed.
        """
        last, grace = self.last_round, self.limits.for_a_round
        if not last or not state or now > last["round"].timestamp() + 2 * state.seconds + grace:
            return None
        return float(last["coverage"])


def _is_coverage_low(measured: int, planned: int) -> bool:
    """Return whether too few of the planned checks gave a result.

    On a short list, a few servers that block probes are not the fleet's fault, so a few misses are allowed.
    The CoverageLow alert uses the same rule.
    """
    missed = planned - measured
    return measured / planned < _LOW_COVERAGE and (missed > _FEW_CHECKS or missed > measured)


def dispatcher_problems(broker: Broker, state: RoundState | None, now: float) -> list[str]:
    """Return a sentence for each sign that the dispatcher is missing, failing or late."""
    problems = [f"dispatcher: {problem}" for problem in broker.dispatcher_problems(_SILENCE_SECONDS)]
    if not broker.redis.exists(LEASE_KEY):
        problems.append("No dispatcher is running. Start `muster dispatcher`.")
    elif not state:
        problems.append("No round has been planned yet.")
    elif (late := now - state.start - state.seconds) > TimeLimits.of(state).for_a_round:
        problems.append(f"The next round is {late:,.0f} s overdue. Read the dispatcher's log.")
    return problems


@contextmanager
def running_broker(settings: Settings) -> Iterator[Broker | None]:
    """Connect to the fleet's Redis, or yield None if none is configured and Muster's own is not running."""
    if not settings.redis_url and not is_running(settings.home / "redis"):
        yield None
        return
    with open_broker(settings) as broker:
        yield broker


def survey_regions(store: Store | None, broker: Broker | None) -> list[RegionHealth]:
    """Return the health of each region, from whichever of the store and Redis is available."""
    expected = expected_regions(store) if store else set()
    troubled = troubled_regions(store) if store else set()
    last = {row["region"]: row for row in last_round(store)} if store else {}
    loads = broker.loads(expected, _SILENCE_SECONDS) if broker else map(RegionLoad, sorted(expected))
    state = broker.round_state() if broker else None
    limits, resting = TimeLimits.of(state), state.resting if state else {}
    return [
        RegionHealth(
            load, limits, load.region in troubled, last.get(load.region), resting.get(load.region, "")
        )
        for load in loads
    ]


def live_workers(broker: Broker) -> list[Heartbeat]:
    return sorted(broker.workers(_SILENCE_SECONDS), key=lambda worker: (worker.region, worker.name))


def store_problems(store: Store, limits: TimeLimits) -> list[str]:
    """Return a sentence for each problem that the store shows, such as a full disk or stale figures."""
    problems = [alarm(row) for row in unreachable_rounds(recent_reach(store))[:1]]
    problems += [
        f"The server list {row['source']} could not be brought up to date: {row['problem']}"
        for row in store.rows(_FAILED_SYNCS)
    ]
    if store.value("SELECT filesystemAvailable()") < FULL_DISK_BYTES:
        problems.append("ClickHouse cannot write: its disk is full. Free some space.")
    if (seconds := store.value(sql(__package__, "unanalysed_seconds"))) > limits.for_analysis:
        problems.append(
            f"A round closed {seconds:,} s ago and is not analysed. Is `muster analytics` running?"
        )
    if (last := last_analysed(store)) and is_stale(last["round"], last["round_seconds"], trusted_now(store)):
        problems.append(
            "The figures are stale, so the site and the watch API cannot tell any server's state. "
            "Check that the dispatcher, the workers and `muster analytics` are running."
        )
    return problems
