"""Times analytics on a large store, and weighs the store.

    python -m benchmarks.analytics HOME [--endpoints 30000] [--days 30]

An empty HOME is filled first, and kept for the next run. The exit code is 1 if a target is missed.
"""

import argparse
import os
import statistics
import sys
import time
from pathlib import Path

import psutil

from analytics.build.analyze import analyze
from benchmarks.history import ROUNDS_A_DAY, fill, is_made_up
from muster.local.services import open_store
from muster_core.runtime.settings import Settings

ROUND_SECONDS, RECOMPUTE_SECONDS_A_DAY, BYTES_A_CHECK = 3, 3, 30
TIMED_ROUNDS = 5

_DERIVED = "SELECT name FROM system.tables WHERE database = currentDatabase() AND match(name, '^(day|work)_')"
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
    """Seconds on the clock, of ClickHouse's CPU and of our own. The server descends from this process."""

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
    for (table,) in list(store.stream(_DERIVED)):
        store.execute("TRUNCATE TABLE {table:Identifier} SYNC", table=table)
    return timed(lambda: analyze(store))


def after_rounds(store, last):
    """Times the last day's rounds up to number `last`. A day is built whole, so later rounds cost more."""
    closes = [at for (at,) in store.stream("SELECT closes_at FROM plans ORDER BY round")][-ROUNDS_A_DAY:]
    first, *closes = closes[last - TIMED_ROUNDS - 1 : last]
    store.execute(_FORGET_DAY, day=first.date())
    analyze(store, first, polling=True)
    return [timed(lambda at=at: analyze(store, at, polling=True)) for at in closes]


def with_nothing_new(store):
    return [timed(lambda: analyze(store, polling=True)) for _ in range(TIMED_ROUNDS)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("home", type=Path)
    parser.add_argument("--endpoints", type=int, default=30_000, help="to fill an empty HOME with")
    parser.add_argument("--days", type=int, default=30, help="to fill an empty HOME with")
    parser.add_argument("--recomputes", type=int, default=2, help="how often to time the recompute")
    arguments = parser.parse_args()

    with open_store(Settings(home=arguments.home.absolute())) as store:
        if not psutil.Process().children():
            sys.exit(
                "Another process runs this HOME's store, so its CPU time cannot be told. Stop that first."
            )
        if not store.value("SELECT (SELECT count() FROM listings) + (SELECT count() FROM plans)"):
            for day in fill(store, arguments.endpoints, arguments.days):
                print(f"Wrote {day}.", file=sys.stderr)
        if not is_made_up(store):
            sys.exit("This HOME holds something other than a whole made-up history. Give an empty folder.")
        endpoints, checks = (
            store.value(f"SELECT count() FROM {name}") for name in ("listings", "raw_checks")
        )
        days = store.value("SELECT count() FROM plans") // ROUNDS_A_DAY
        print(f"{endpoints:,} endpoints, {days} days, {checks:,} checks, {os.cpu_count()} cores", flush=True)

        missed = False
        if arguments.recomputes:
            runs = [from_nothing(store) for _ in range(arguments.recomputes)]
            missed |= show("All days from nothing", runs) >= RECOMPUTE_SECONDS_A_DAY * days
        analyze(store)
        figures = store.rows(_FINGERPRINTS)
        for when, last in (("noon", (ROUNDS_A_DAY + TIMED_ROUNDS) // 2), ("midnight", ROUNDS_A_DAY)):
            missed |= show(f"After a round, at {when}", after_rounds(store, last)) >= ROUND_SECONDS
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
