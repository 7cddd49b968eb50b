"""Runs a registry-sized fleet on loopback through every fault, and accounts for each planned check.

    python -m benchmarks.soak [--endpoints 30000] [--round-seconds 180]

Time runs ten times as fast as by default, and the host rate is ten times as high, so hosts are as crowded.
Exits 1 if any verdict is wrong, missing or doubled, or if an endpoint got too many tries.
"""

import argparse
import signal
import sys
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from analytics.build.analyze import analyze
from benchmarks.population import population
from dispatcher.running.retries import MOST_TRIES
from muster.lab.script import MIX
from muster.lab.servers import KINDS
from muster.terminal.table import print_table
from muster_core.broker.queues import queue_of
from muster_core.records.check import FAILING, PASSING
from tests.rig import Rig, until

FAULTS = (
    "none",
    "a worker's children killed, a worker killed and replaced, batches delivered twice",
    "ClickHouse stopped; a worker stopped with SIGTERM and replaced",
    "ClickHouse away for half the round; Redis restarted empty",
    "the leading dispatcher killed; one region cut off",
    "a region's only worker killed; another region's frozen for half the round",
    "none; the region without workers is still away",
)


def inject_faults(rig: Rig) -> None:
    seconds = rig.settings.round_seconds

    def at(number: int, share: float) -> None:
        until(lambda: rig.logged("Planned a round.")[number - 1 :], 2 * seconds, every=1)
        start = datetime.fromisoformat(rig.planned(number)["round"]).timestamp()
        time.sleep(max(0, start + share * seconds - time.time()))
        print(f"Round {number}, {share:.0%} through", file=sys.stderr)

    a, b, c = rig.workers("a", "b", "c")
    rig.start("analytics")
    leader = rig.start("dispatcher")
    until(lambda: rig.logged("Leading."))
    standby = rig.start("dispatcher")

    at(2, 0.2)
    rig.kill_children(a)
    at(2, 0.4)
    b.kill()
    (b,) = rig.workers("b")
    at(2, 0.6)
    c.process.send_signal(signal.SIGSTOP)
    until(lambda: rig.broker.queued("c") >= 2)
    rig.broker.redis.lpush(queue_of("c"), *rig.broker.redis.lrange(queue_of("c"), 0, -1))
    c.process.send_signal(signal.SIGCONT)

    at(3, 0.1)
    rig.stop_store()
    at(3, 0.5)
    a.process.terminate()
    (a,) = rig.workers("a")

    at(4, 0.2)
    rig.stop_redis()
    rig.start_redis()
    at(4, 0.5)
    rig.start_store()

    at(4, 0.99)
    rig.cut_off.add("b")
    at(5, 0.3)
    (leader if rig.planned(5)["time"] in leader.log.read_text() else standby).kill()
    at(5, 0.99)
    rig.cut_off.clear()

    at(6, 0.3)
    c.kill()
    a.process.send_signal(signal.SIGSTOP)
    at(6, 0.8)
    a.process.send_signal(signal.SIGCONT)

    at(7, 0.99)
    rig.verdicts(rig.planned(7))


def account(rig: Rig, truth: dict[str, str]) -> bool:
    analyze(rig.store)
    starts = [start for (start,) in rig.store.stream("SELECT round FROM plans ORDER BY round")][: len(FAULTS)]
    columns = ["right", "discounted", "unmeasured", "not made", "wrong"]
    rows, sound = [], True
    for start, fault in zip(starts, FAULTS, strict=True):
        where = "WHERE round = {round:DateTime('UTC')}"
        planned = dict(rig.store.stream(f"SELECT url, region FROM planned_checks {where}", round=start))
        verdicts = list(rig.store.stream(f"SELECT url, verdict FROM verdicts {where}", round=start))
        keys = list(rig.store.stream(f"SELECT url, attempt FROM checks {where}", round=start))
        discounted = {
            r for (r,) in rig.store.stream(f"SELECT region FROM rounds {where} AND discounted", round=start)
        }
        checked = {url for url, _ in keys}
        sound &= all(attempt <= MOST_TRIES for _, attempt in keys)
        tally = Counter(
            ("right" if verdict == truth[url] else "wrong")
            if verdict != "unmeasured"
            else "not made"
            if url not in checked
            else "discounted"
            if planned[url] in discounted
            else "unmeasured"
            for url, verdict in verdicts
        )
        sound &= sorted(url for url, _ in verdicts) == sorted(planned) and len(keys) == len(set(keys))
        sound &= not tally["wrong"]
        rows.append([len(rows) + 1, len(planned), *(tally[name] for name in columns), fault])
    print_table(["round", "planned", *columns, "faults"], rows)
    ever = rig.store.value("SELECT uniqExact(url) FROM checks")
    print(f"Endpoints checked at least once: {ever:,} of {len(truth):,}")
    by_host = defaultdict(list)
    for visit in rig.visits:
        if visit.target != "/robots.txt":
            by_host[visit.host].append(visit.at)
    busiest = max(_most_within(moments, 10) for moments in by_host.values())
    print(
        f"Most checks that one host saw in 10 s: {busiest}, at a rate of {rig.settings.host_rate:g} a second"
    )
    return sound


def _most_within(moments: Sequence[float], seconds: float) -> int:
    first = most = 0
    for last, moment in enumerate(moments):
        while moment - moments[first] >= seconds:
            first += 1
        most = max(most, last - first + 1)
    return most


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--endpoints", type=int, default=30_000)
    parser.add_argument("--round-seconds", type=int, default=180)
    given = parser.parse_args()
    servers = population(
        given.endpoints, {kind: count for kind, count in MIX.items() if kind != "throttling"}
    )
    settings = {
        "round_seconds": given.round_seconds,
        "host_rate": 1800 / given.round_seconds,
        "check_timeout": 8,
    }
    with tempfile.TemporaryDirectory() as home, Rig(Path(home), **settings) as rig:
        verdict_of = dict.fromkeys(PASSING, "pass") | dict.fromkeys(FAILING, "fail")
        truth = {server.url(rig.lab.port): verdict_of[KINDS[server.kind].outcome] for server in servers}
        rig.add(list(truth))
        inject_faults(rig)
        sys.exit(not account(rig, truth))


if __name__ == "__main__":
    main()
