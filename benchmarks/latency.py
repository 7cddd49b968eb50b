"""How much a busy worker process adds to the times that it reports.

One process makes routine checks of the realistic mix, at paces up to the most that it is ever given.
The lab waits 200 ms before each reply. Whatever a check reports beyond those waits counts as added, though
the handshake's own work and the lab's delays are in it too.
"""

from benchmarks.catalog import servers, tool_hash
from benchmarks.stage import REPLY_SECONDS, Stage, arguments, require, spread_of
from dispatcher.planning.timing import PROCESS_PACE
from muster.lab.servers import KINDS
from muster.terminal.table import print_table
from muster_core.records.jobs import Job

_REGION = "bench"
_PACES = (10, PROCESS_PACE // 2, 3 * PROCESS_PACE // 4, PROCESS_PACE)
_ADDED = {
    "total_ms": "total_ms - {reply:Float32} * length(steps)",
    "dns_ms": "dns_ms",
    "connect_ms": "connect_ms",
    "tls_ms": "tls_ms",
    "first_byte_ms": "first_byte_ms - {reply:Float32}",
}


def added(stage: Stage, pace: float, seconds: float) -> list[float]:
    """The 95th percentile for each column, over the checks that listed tools in plain requests."""
    chosen, known = list(servers(round(pace * seconds))), tool_hash()
    jobs = [Job(url=stage.url(server), era=KINDS[server.kind].era, tool_hash=known) for server in chosen]
    stage.store.execute("TRUNCATE TABLE raw_checks")
    outcomes = [seen and seen.outcome for seen in stage.run_batch(_REGION, jobs, pace)]
    require(outcomes == [KINDS[server.kind].outcome for server in chosen], "some checks came out wrong")
    require(not stage.lab.handshakes["resumed"], "a TLS session was resumed")
    columns = ", ".join(f"quantileExact(0.95)({value})" for value in _ADDED.values())
    query = f"SELECT {columns} FROM checks WHERE outcome = 'up' AND era != 'sse'"
    (row,) = stage.store.stream(query, reply=REPLY_SECONDS * 1000)
    return list(row)


def main() -> None:
    given = arguments(__doc__, seconds=6, runs=3)
    # A short timeout only spares each run the wait for its last hanging server.
    with Stage(check_timeout=4) as stage:
        stage.start_worker(_REGION, concurrency=1)
        added(stage, 10, 1)
        runs = {pace: [added(stage, pace, given.seconds) for _ in range(given.runs)] for pace in _PACES}
    print_table(
        ["ms added, 95th percentile", *_ADDED],
        [
            [f"{pace} checks a second", *(spread_of(column, 0) for column in zip(*rows, strict=True))]
            for pace, rows in runs.items()
        ],
    )


if __name__ == "__main__":
    main()
