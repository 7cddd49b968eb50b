"""Times the analysis of a large store, and measures the disk space that each check takes.

    python -m benchmarks.analytics HOME [--endpoints 30000] [--days 30]

An empty HOME is filled with made-up history first, and kept for the next run. The exit code is 1 if a target
is missed.
"""

import os
import statistics
import sys
import time

import psutil

from analytics.build.analyze import analyze
from benchmarks.history import ROUNDS_A_DAY, made_up_store, store_arguments
from muster_core.runtime.settings import Settings

# Analysis after a round may take a twentieth of the default round, at up to 300,000 endpoints.
TARGET_SECONDS = Settings().round_seconds / 20
BYTES_A_CHECK = 30

_DERIVED = "SELECT name FROM system.tables WHERE database = currentDatabase() AND match(name, '^(day|work)_')"
_CLOSES = "SELECT closes_at FROM plans WHERE every = 0 ORDER BY round"
_FINGERPRINTS = "SELECT day, fingerprint FROM analysed_days ORDER BY day"
_FORGET_DAY = "ALTER TABLE day_builds DELETE WHERE day = {day:Date} SETTINGS mutations_sync = 1"
_BYTES = """
SELECT
    sumIf(bytes_on_disk, table = 'raw_checks'),
    sumIf(bytes_on_disk, table = 'raw_planned_checks'),
    sumIf(bytes_on_disk, toUInt64OrZero(splitByChar('-', partition_id)[-1]) IN current_builds)
FROM system.parts WHERE database = currentDatabase() AND active
"""


def timed(work):
    """Run `work`, and return the elapsed seconds, ClickHouse's CPU seconds and this process's CPU seconds.

    ClickHouse must be a descendant of this process.
    """

    def now():
        server = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
        return time.perf_counter(), server, time.process_time()

    began = now()
    work()
    return [end - start for start, end in zip(began, now(), strict=True)]


def show(what, runs):
    clock, server, own = map(statistics.median, zip(*runs, strict=True))
    print(
        f"{what:28}{clock:8.2f} s   ClickHouse CPU {server:7.2f} s   Python CPU {own:6.2f} s   "
        f"median of {len(runs)}   load {os.getloadavg()[0]:.1f}",
        flush=True,
    )
    return clock


def from_nothing(store):
    """Delete every derived figure, and time the analysis of all days."""
    for (table,) in list(store.stream(_DERIVED)):
        store.execute("TRUNCATE TABLE {table:Identifier} SYNC", table=table)
    return timed(lambda: analyze(store))


def after_rounds(store, last, rounds):
    """Time the analysis after each of the last day's `rounds` rounds that end with round number `last`.

    Each analysis rebuilds the whole day so far, so later rounds cost more.
    """
    closes = [at for (at,) in store.stream(_CLOSES)][-ROUNDS_A_DAY:]
    first, *closes = closes[last - rounds - 1 : last]
    store.execute(_FORGET_DAY, day=first.date())
    analyze(store, first, polling=True)
    return [timed(lambda at=at: analyze(store, at, polling=True)) for at in closes]


def with_nothing_new(store):
    return [timed(lambda: analyze(store, polling=True)) for _ in range(5)]


def main():
    parser = store_arguments(__doc__)
    parser.add_argument("--recomputes", type=int, default=1, help="how often to time the recompute")
    parser.add_argument("--rounds", type=int, default=5, help="how many to time, at noon and at midnight")
    arguments = parser.parse_args()

    with made_up_store(arguments) as store:
        checks = store.value("SELECT count() FROM raw_checks")
        missed = False
        if arguments.recomputes:
            show("All days from nothing", [from_nothing(store) for _ in range(arguments.recomputes)])
        analyze(store)
        figures = store.rows(_FINGERPRINTS)
        for when, last in (("noon", (ROUNDS_A_DAY + arguments.rounds) // 2), ("midnight", ROUNDS_A_DAY)):
            runs = after_rounds(store, last, arguments.rounds)
            missed |= show(f"After a round, at {when}", runs) >= TARGET_SECONDS
        show("With nothing new", with_nothing_new(store))
        if store.rows(_FINGERPRINTS) != figures:
            sys.exit("Analysing round by round gave other figures than analysing at once.")

        [(raw, plans, derived)] = store.stream(_BYTES)
        missed |= raw / checks >= BYTES_A_CHECK
        print(
            f"Bytes of disk a check: {raw / checks:.1f}. "
            f"Plans add {plans / checks:.1f}, and the daily figures {derived / checks:.1f}."
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
