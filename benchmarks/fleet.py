"""Runs a whole fleet at a given rate, and reports its CPU cost and whether its results were right.

The test servers are a realistic mix, behind TLS and DNS. Replies take 200 ms, and 2% of the servers hang. If
rounds are shorter than the default, the rate limit for hosts is raised in proportion. Other settings keep
their defaults.
"""

from benchmarks.catalog import REALISTIC_MIX
from benchmarks.rounds import run_fleet, soundness_of
from benchmarks.stage import Stage, arguments
from muster.terminal.table import print_table
from muster_core.runtime.settings import Settings

_PARTS = 6


def main() -> None:
    given = arguments(
        __doc__, endpoints=36_000, round_seconds=120, rounds=1, concurrency=Settings().concurrency
    )
    settings = {"round_seconds": given.round_seconds, "host_rate": 1800 / given.round_seconds}
    with Stage(concurrency=given.concurrency, **settings) as stage:
        run = run_fleet(stage, given.endpoints, REALISTIC_MIX, given.rounds)
        found = soundness_of(stage, run.since)
        handshakes = stage.lab.handshakes["full"]

    planned, samples = found.planned, run.samples
    print(
        f"Planned: {planned:,}, or {planned / given.rounds / given.round_seconds:.0f} a second of the round"
    )
    print(f"Made: {found.made:,}, with {handshakes:,} TLS handshakes; deep: {found.deep / found.made:.1%}")
    print(f"Coverage: {found.coverage:.3%}. False verdicts of fail: {found.false_fails}")
    print(f"Checks with any other outcome than the true one: {dict(found.wrong) or 0}")
    print_table(
        ["Added by the fleet and the lab", "median", "95th percentile"],
        [[name, *map(round, both)] for name, both in found.added_ms.items()],
    )
    spent = run.spent | {"all roles": sum(run.spent.values()), "the lab, not counted": run.lab_seconds}
    print_table(
        ["", "CPU ms a planned check", "peak MB of a process"],
        [
            [role, f"{seconds / planned * 1000:.3f}", round(run.peaks.get(role, 0)) or ""]
            for role, seconds in spent.items()
        ],
    )
    parts = [samples[len(samples) * n // _PARTS : len(samples) * (n + 1) // _PARTS] for n in range(_PARTS)]
    sizes = [round(max(sample.largest_worker_megabytes for sample in part)) for part in parts]
    print(f"MB of the largest worker process, in each sixth of the run: {sizes}")
    print(
        f"Most processes busy: {max(sample.busy_processes for sample in samples)} of {given.concurrency}; "
        f"longest wait in a queue: {max(sample.queue_wait_seconds for sample in samples):.1f} s"
    )
    print(f"CPU that other programs and the hypervisor took meanwhile: {run.foreign_seconds:.0f} s")


if __name__ == "__main__":
    main()
