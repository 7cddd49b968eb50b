"""Times importing a very large catalog, planning a round for it, and taking over from a killed dispatcher.

Planning is timed from the dispatcher's start to its first batch, so it includes loading a day's checks. The
takeover is timed from the kill to the first batch of a dispatcher that stood by. No check is made.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import psutil

from benchmarks.catalog import add_past_rounds, write_catalog
from benchmarks.stage import Stage, arguments, cpu_seconds, peak_megabytes, require
from muster.terminal.table import print_table
from muster_core.broker.client import Heartbeat
from muster_core.broker.queues import queues_of
from muster_core.runtime.settings import as_environment
from tests.rig import until

_REGION = "bench"
_FIGURES = ["seconds", "its CPU seconds", "its peak MB", "ClickHouse's CPU seconds", "ClickHouse's peak MB"]


def import_catalog(stage: Stage, path: Path) -> tuple[float, float]:
    """Run `muster targets add`, and return its CPU seconds and its peak memory."""
    command = [sys.executable, "-P", "-m", "muster", "targets", "add", str(path)]
    environment = os.environ | as_environment(stage.settings)
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, said)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def until_it_sends(stage: Stage, dispatcher: psutil.Process) -> tuple[float, float]:
    def has_sent() -> int:
        stage.broker.beat("idle", Heartbeat(region=_REGION, processes=8, busy=0, spool_bytes=0))
        require(dispatcher.status() != psutil.STATUS_ZOMBIE, "the dispatcher has stopped")
        return stage.broker.queued(_REGION)

    before = cpu_seconds([dispatcher])
    until(has_sent, 900, 0.2)
    return cpu_seconds([dispatcher]) - before, peak_megabytes(dispatcher)


def take_over(stage: Stage, leader: psutil.Process, successor: psutil.Process) -> tuple[float, float]:
    leader.kill()
    until(lambda: leader.status() == psutil.STATUS_ZOMBIE)
    stage.broker.redis.delete(*queues_of(_REGION))
    return until_it_sends(stage, successor)


def measured(stage: Stage, step, *given) -> list[float]:
    store = stage.server("store")
    for process in store:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
    started, before = time.monotonic(), cpu_seconds(store)
    usage = step(stage, *given)
    return [time.monotonic() - started, *usage, cpu_seconds(store) - before, max(map(peak_megabytes, store))]


def main() -> None:
    given = arguments(__doc__, endpoints=1_000_000, past_rounds=48)
    with Stage() as stage:
        runs = {"Importing": measured(stage, import_catalog, write_catalog(stage, given.endpoints))}
        add_past_rounds(stage, _REGION, [1800 * (number + 1) for number in range(given.past_rounds)])
        until(lambda: not stage.store.value("SELECT count() FROM system.merges"), 900, 2)
        leader = psutil.Process(stage.start("dispatcher"))
        runs["Starting and planning"] = measured(stage, until_it_sends, leader)
        state = stage.broker.round_state()
        listed = stage.store.value("SELECT count() FROM listings")
        stored = stage.store.value(
            "SELECT count() FROM planned_checks WHERE round = {start:UInt32}", start=state.start
        )
        require(listed == given.endpoints, f"{listed} endpoints are listed")
        require(stored == state.planned > 0.9 * listed, f"{state.planned} are planned, {stored} stored")
        successor = psutil.Process(stage.start("dispatcher"))
        until(lambda: "Standing by" in stage.log_of(successor.pid), 900, 0.5)
        runs["Taking over"] = measured(stage, take_over, leader, successor)
        require(stage.broker.round_state().start == state.start, "the successor began another round")
    print_table(["", *_FIGURES], [[step, *map(round, figures)] for step, figures in runs.items()])
    print(f"{listed:,} endpoints are listed and {stored:,} planned. Crowded hosts deferred the rest.")


if __name__ == "__main__":
    main()
