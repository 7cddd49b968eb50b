"""Holds a whole fleet at a rate, and counts the CPU time of every role, of Redis and of ClickHouse.

The lab has the realistic mix behind TLS and DNS, with 200 ms replies and 2% of servers hanging. Rounds are
shorter than by default and the host rate is as much higher; other settings are the defaults, but for
the processes that this rate needs. The daily deep checks and robots.txt reads are as many a round as in
rounds of 30 minutes.
"""

import os
import time
from collections import Counter
from typing import NamedTuple

import psutil

from analytics.build.analyze import analyze
from benchmarks.catalog import add_past_round, write_catalog
from benchmarks.stage import REPLY_SECONDS, Stage, arguments, cpu_seconds, family, peak_megabytes, require
from muster.lab.servers import KINDS
from muster.terminal.adding import add_sources, read_sources
from muster.terminal.table import print_table

_SAMPLE_SECONDS = 2
_PARTS = 6
_KIND = "splitByChar('/', url)[4]"
_MEASURED = "round >= {since:UInt32}"


class Sample(NamedTuple):
    largest_worker_megabytes: float
    busy_processes: int
    queue_wait_seconds: float


def machine_seconds() -> float:
    times = psutil.cpu_times()
    return sum(times) - times.idle - times.iowait


def hold(stage: Stage, workers: list[int], dispatcher: int, since: int, rounds: int) -> list[Sample]:
    """Until the last round has been analysed."""
    children = [child for worker in workers for child in family(worker)[1:]]
    samples, deadline = [], time.time() + rounds * stage.settings.round_seconds + 300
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


def print_soundness(stage: Stage, since: int, seconds: int) -> int:
    """Returns the number of checks that were planned."""
    store = stage.store
    verdicts = dict(
        store.stream(f"SELECT verdict, count() FROM verdicts WHERE {_MEASURED} GROUP BY 1", since=since)
    )
    planned = store.value(f"SELECT sum(planned) FROM plans WHERE {_MEASURED}", since=since)
    made, deep, added = next(
        store.stream(
            "SELECT count(), countIf(deep), quantileExactIf(0.95)"
            "(total_ms - {reply:Float32} * length(steps), outcome = 'up' AND era != 'sse' AND NOT deep)"
            f" FROM checks WHERE {_MEASURED}",
            since=since,
            reply=REPLY_SECONDS * 1000,
        )
    )
    require(made, "no check was stored. Is the machine busy with something else?")
    wrong = Counter()
    query = f"SELECT {_KIND}, outcome, reason, count() FROM checks WHERE {_MEASURED} GROUP BY ALL"
    for kind, outcome, reason, count in store.stream(query, since=since):
        if outcome != KINDS[kind].outcome:
            wrong[outcome, f"{kind}: {reason}"] += count
    measured = verdicts.get("pass", 0) + verdicts.get("fail", 0)
    print(f"Planned: {planned:,}, or {planned / seconds:.0f} a second for {seconds} s")
    print(f"Made, with further tries: {made:,}, or {made / seconds:.0f} a second; deep: {deep / made:.1%}")
    print(f"Coverage: {measured / planned:.3%}")
    print(f"False down: {sum(count for (outcome, _), count in wrong.items() if outcome == 'down')}")
    print(f"Checks with any other outcome than the true one: {dict(wrong) or 0}")
    print(f"Added to a whole check by the fleet and the lab, 95th percentile: {added:.0f} ms")
    print(f"TLS handshakes: {stage.lab.handshakes['full']:,} full, {stage.lab.handshakes['resumed']} resumed")
    return planned


def main() -> None:
    given = arguments(__doc__, rate=305, seconds=600, rounds=2, regions=1, concurrency=16)
    round_seconds = given.seconds // given.rounds
    regions = [f"region-{number}" for number in range(given.regions)]
    with Stage(
        round_seconds=round_seconds, host_rate=1800 / round_seconds, concurrency=given.concurrency
    ) as stage:
        catalog = write_catalog(stage, given.rate * round_seconds)
        add_sources(stage.store, read_sources(stage.settings, [str(catalog)]))
        add_past_round(stage, regions[0], 1800 * given.rounds)
        analyze(stage.store)
        workers = [stage.start_worker(region) for region in regions]
        roles = {
            "workers": [process for worker in workers for process in family(worker)],
            "ClickHouse": stage.server("store"),
            "Redis": stage.server("redis"),
        }
        before = {role: cpu_seconds(processes) for role, processes in roles.items()}
        since, own, machine = int(time.time()), os.times(), machine_seconds()
        roles["analytics"] = family(stage.start("analytics"))
        dispatcher = stage.start("dispatcher", "--rounds", str(given.rounds))
        samples = hold(stage, workers, dispatcher, since, given.rounds)

        spent = {role: cpu_seconds(processes) - before.get(role, 0) for role, processes in roles.items()}
        # The dispatcher is the one child that has ended meanwhile, and the lab runs in this process.
        spent["dispatcher"] = sum(os.times()[2:4]) - sum(own[2:4])
        spent["all roles"] = sum(spent.values())
        spent["the lab, not counted"] = sum(os.times()[:2]) - sum(own[:2])
        foreign = machine_seconds() - machine - spent["all roles"] - spent["the lab, not counted"]
        peaks = {role: round(max(map(peak_megabytes, processes))) for role, processes in roles.items()}
        planned = print_soundness(stage, since, given.seconds)
        print_table(
            ["", "CPU ms a planned check", "peak MB of a process"],
            [
                [role, f"{seconds / planned * 1000:.3f}", peaks.get(role, "")]
                for role, seconds in spent.items()
            ],
        )
        parts = [
            samples[len(samples) * n // _PARTS : len(samples) * (n + 1) // _PARTS] for n in range(_PARTS)
        ]
        sizes = [round(max(sample.largest_worker_megabytes for sample in part)) for part in parts]
        print(f"MB of the largest worker process, in each sixth of the run: {sizes}")
        print(
            f"Most processes busy in a region: {max(sample.busy_processes for sample in samples)} of "
            f"{stage.settings.concurrency}; longest wait in a queue: "
            f"{max(sample.queue_wait_seconds for sample in samples):.1f} s"
        )
        print(f"CPU that other programs and the hypervisor took meanwhile: {foreign:.0f} s")
        require(not stage.lab.handshakes["resumed"], "a TLS session was resumed")


if __name__ == "__main__":
    main()
