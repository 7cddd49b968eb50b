"""Imports a large catalog with `muster targets add`, and has a real dispatcher plan a round of it.

Planning is timed from the dispatcher's start to its first batch, so it includes recalling what is known of
each endpoint. No check is made.
"""

import os
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path

import psutil

from benchmarks.catalog import add_past_round, write_catalog
from benchmarks.stage import Stage, arguments, cpu_seconds, peak_megabytes, require, spread_of
from muster.terminal.table import print_table
from muster_core.broker.client import Heartbeat
from muster_core.runtime.settings import as_environment
from tests.rig import until

_REGION = "bench"
_FIGURES = ["seconds", "its CPU seconds", "its peak MB", "ClickHouse's CPU seconds", "ClickHouse's peak MB"]


def import_catalog(stage: Stage, path: Path) -> tuple[float, float]:
    """Returns the command's CPU seconds and its peak memory."""
    command = [sys.executable, "-P", "-m", "muster", "targets", "add", str(path)]
    environment = os.environ | as_environment(stage.settings)
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    require(status == 0, said)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def plan(stage: Stage) -> tuple[float, float]:
    def has_sent() -> int:
        stage.require_roles()
        stage.broker.beat("idle", Heartbeat(region=_REGION, processes=8, busy=0, spool_bytes=0))
        return stage.broker.queued(_REGION)

    dispatcher = psutil.Process(stage.start("dispatcher"))
    until(has_sent, 900)
    return cpu_seconds([dispatcher]), peak_megabytes(dispatcher)


def measured(stage: Stage, step, *given) -> list[float]:
    store = stage.server("store")
    for process in store:
        Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # resets the peak
    started, before = time.monotonic(), cpu_seconds(store)
    usage = step(stage, *given)
    return [time.monotonic() - started, *usage, cpu_seconds(store) - before, max(map(peak_megabytes, store))]


def main() -> None:
    given = arguments(__doc__, endpoints=1_000_000, past_rounds=1, runs=3)
    runs = defaultdict(list)
    for _ in range(given.runs):
        with Stage() as stage:
            runs["Importing"].append(measured(stage, import_catalog, write_catalog(stage, given.endpoints)))
            for number in range(given.past_rounds):
                add_past_round(stage, _REGION, 1800 * (number + 1))
            runs["Planning"].append(measured(stage, plan))
            state = stage.broker.round_state()
            listed = stage.store.value("SELECT count() FROM listings")
            stored = stage.store.value(
                "SELECT count() FROM planned_checks WHERE round = {start:UInt32}", start=state.start
            )
            require(listed == given.endpoints, f"{listed} endpoints are listed")
            require(stored == state.planned > 0.9 * listed, f"{state.planned} are planned, {stored} stored")
    print_table(
        ["median (range)", *_FIGURES],
        [
            [step, *(spread_of(figure, 0) for figure in zip(*rows, strict=True))]
            for step, rows in runs.items()
        ],
    )
    print(f"{listed:,} endpoints are listed and {stored:,} planned. Crowded hosts deferred the rest.")


if __name__ == "__main__":
    main()
