"""Runs a whole fleet for some rounds, and counts the CPU time of every role, of Redis and of ClickHouse."""

import gc
import os
import time
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import psutil

from analytics.build.analyze import analyze
from analytics.export.daily import DailyExport
from benchmarks.catalog import add_past_rounds, write_catalog
from benchmarks.stage import REPLY_SECONDS, Stage, cpu_seconds, family, peak_megabytes, require
from muster.lab.servers import KINDS
from muster.terminal.adding import add_sources, read_sources
from muster_core.method.tries import DAY
from muster_core.records.check import PASSING
from muster_core.store.clocks import trusted_now
from tests.rig import until

_REGION = "bench"
_SAMPLE_SECONDS = 2
_MEASURED = "round >= {since:UInt32}"
_CHECKS = f"""
SELECT splitByChar('/', url)[4], outcome, reason, count(), countIf(deep)
FROM checks WHERE {_MEASURED} GROUP BY ALL
"""
_ADDED = {
    "total_ms": f"total_ms - {REPLY_SECONDS * 1000} * length(steps)",
    "first_byte_ms": f"first_byte_ms - {REPLY_SECONDS * 1000}",
} | {name: name for name in ("dns_ms", "connect_ms", "tls_ms")}
_LISTING = f"FROM checks WHERE {_MEASURED} AND outcome = 'up' AND era != 'sse' AND NOT deep"


class Sample(NamedTuple):
    largest_worker_megabytes: float
    busy_processes: int
    queue_wait_seconds: float


class Run(NamedTuple):
    """What a fleet used while it was measured."""

    since: int
    spent: dict[str, float]
    """CPU seconds by role."""
    peaks: dict[str, float]
    """The megabytes of each role's largest process."""
    lab_seconds: float
    foreign_seconds: float
    samples: list[Sample]


class Soundness(NamedTuple):
    """How well a fleet's results matched the known behaviour of the test servers."""

    planned: int
    made: int
    deep: int
    coverage: float
    false_fails: int
    """The number of rounds in which a working server was judged to have failed."""
    wrong: Counter[str]
    """Counts the checks whose outcome was not the server's true one."""
    added_ms: dict[str, list[float]]
    """The median and the 95th percentile of each timing, without the test servers' deliberate delays."""


def run_fleet(stage: Stage, endpoints: int, mix: Mapping[str, int], rounds: int) -> Run:
    """Run a fleet for one warm-up round, and measure the `rounds` rounds that follow.

    In the warm-up, OpenSSL verifies every endpoint's chain. New endpoints then join, so that each round has
    as many deep checks as a round of 30 minutes would.
    """
    seconds = stage.settings.round_seconds
    _list(stage, endpoints - round(endpoints * rounds * max(0, 1800 - seconds) / DAY), mix)
    add_past_rounds(stage, _REGION, [1800, DAY])
    analyze(stage.store)
    DailyExport(stage.store, stage.settings).catch_up(trusted_now(stage.store))
    gc.freeze()  # or the lab would stall whenever this process walks its objects
    roles = {
        "workers": family(stage.start_worker(_REGION)),
        "ClickHouse": stage.server("store"),
        "Redis": stage.server("redis"),
    }
    started = int(time.time())
    roles["analytics"] = family(stage.start("analytics"))
    dispatcher = stage.start("dispatcher", "--rounds", str(rounds + 1))
    planned = f"SELECT toUnixTimestamp(min(round)) FROM plans WHERE {_MEASURED}"
    since = until(lambda: stage.require_roles() or stage.store.value(planned, since=started), 600) + seconds
    _list(stage, endpoints, mix)
    time.sleep(max(0, since - 1 - time.time()))
    stage.lab.handshakes.clear()
    before = {role: cpu_seconds(processes) for role, processes in roles.items()}
    warming_up, own, machine = cpu_seconds(family(dispatcher)), os.times(), _machine_seconds()
    samples = _hold(stage, roles["workers"][1:], dispatcher, since, rounds)

    spent = {role: cpu_seconds(processes) - before[role] for role, processes in roles.items()}
    # The dispatcher is the one child that has ended meanwhile, and the lab runs in this process.
    spent["dispatcher"] = sum(os.times()[2:4]) - sum(own[2:4]) - warming_up
    lab = sum(os.times()[:2]) - sum(own[:2])
    foreign = _machine_seconds() - machine - sum(spent.values()) - lab
    peaks = {role: max(map(peak_megabytes, processes)) for role, processes in roles.items()}
    require(not stage.lab.handshakes["resumed"], "a TLS session was resumed")
    return Run(since, spent, peaks, lab, foreign, samples)


def soundness_of(stage: Stage, since: int) -> Soundness:
    store = stage.store
    checks = list(store.stream(_CHECKS, since=since))
    require(checks, "no check was stored. Is the machine busy with something else?")
    wrong = Counter[str]()
    for kind, outcome, reason, count, _ in checks:
        if outcome != KINDS[kind].outcome:
            wrong[f"{kind} as {outcome} ({reason})"] += count
    query = f"SELECT splitByChar('/', url)[4], verdict, count() FROM verdicts WHERE {_MEASURED} GROUP BY ALL"
    verdicts = list(store.stream(query, since=since))
    planned = store.value(f"SELECT sum(planned) FROM plans WHERE {_MEASURED}", since=since)
    return Soundness(
        planned,
        sum(row[3] for row in checks),
        sum(row[4] for row in checks),
        sum(count for _, verdict, count in verdicts if verdict != "unmeasured") / planned,
        sum(
            count for kind, verdict, count in verdicts if verdict == "fail" and KINDS[kind].outcome in PASSING
        ),
        wrong,
        {
            name: store.value(f"SELECT quantilesExact(0.5, 0.95)({ms}) {_LISTING}", since=since)
            for name, ms in _ADDED.items()
        },
    )


def _list(stage: Stage, endpoints: int, mix: Mapping[str, int]) -> None:
    add_sources(stage.store, read_sources(stage.settings, [str(write_catalog(stage, endpoints, mix))]))


def _machine_seconds() -> float:
    times = psutil.cpu_times()
    return sum(times) - times.idle - times.iowait


def _hold(
    stage: Stage, children: list[psutil.Process], dispatcher: int, since: int, rounds: int
) -> list[Sample]:
    """Sample the workers' load until the last round has been analysed, and return the samples."""
    samples, deadline = [], time.time() + rounds * stage.settings.round_seconds + 600
    analysed = f"SELECT uniqExact(round) FROM rounds WHERE {_MEASURED}"
    while psutil.pid_exists(dispatcher) or stage.store.value(analysed, since=since) < rounds:
        require(time.time() < deadline, "the rounds were not analysed in time")
        stage.require_roles()
        time.sleep(_SAMPLE_SECONDS)
        loads = stage.broker.loads((), 5)
        samples.append(
            Sample(
                max(child.memory_info().rss for child in children) / 1e6,
                max((load.busy for load in loads), default=0),
                max((load.waited for load in loads), default=0),
            )
        )
    return samples
