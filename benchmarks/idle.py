"""Measures the CPU and memory that `muster up` or `muster watch` takes when it is left running.

With --days, the store is first given that many days of history, and today gets a whole day's rounds.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from pathlib import Path

import httpx
import psutil

from analytics.build.analyze import analyze
from benchmarks.stage import arguments, family, require
from benchmarks.time_to_message import Answering
from muster.lab.listener import Lab
from muster.local.services import open_store
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql
from tests.rig import until

_SETTLING_SECONDS = 40
_DAY_TABLES = """
SELECT table, has(groupArray(name), 'round') FROM system.columns
WHERE database = currentDatabase() AND startsWith(table, 'day_') GROUP BY table
"""


def _add_history(store: Store, days: int, every: int) -> None:
    """Make up yesterday's and today's checks, and copy yesterday's figures to each earlier day."""
    store.execute(sql("benchmarks.history", "quiet_days"), days=days, every=every)
    analyze(store)
    for table, has_rounds in list(store.stream(_DAY_TABLES)):
        store.execute(
            f"INSERT INTO {table} SELECT * REPLACE (day - back AS day, build - back * 10000000000000 AS build"
            f"{', round - toIntervalDay(back) AS round' * has_rounds}) FROM {table} AS yesterday "
            f"ARRAY JOIN range(1, {days}) AS back WHERE yesterday.day = toDate(now('UTC')) - 1 "
            "SETTINGS max_partitions_per_insert_block = 0, prefer_column_name_to_alias = 1"
        )
    analyze(store)


def _has_exported(home: Path) -> bool:
    """Return whether the analytics role has found the export up to date."""
    [target] = json.loads(next((home / "metrics").glob("analytics-*.json")).read_text())
    metrics = httpx.get(f"http://{target['targets'][0]}/metrics", trust_env=False, timeout=60).text
    return "muster_export_timestamp_seconds 0.0" not in metrics


def _parts(pids: list[int]) -> dict[str, list[psutil.Process]]:
    """Group these processes and their descendants by the part of Muster that they are."""
    parts = defaultdict(list)
    for process in (member for pid in pids for member in family(pid)):
        found = re.search("keeper|clickhouse|redis", " ".join(process.cmdline()))
        parts[found[0] if found else process.name().replace("python", "supervisor")].append(process)
    return parts


def _measure(seconds: int) -> None:
    """Print the CPU and the mean memory of all the processes that this one has started."""
    parts = _parts([child.pid for child in psutil.Process().children()])

    def cpu() -> Counter[str]:
        return Counter({name: sum(sum(one.cpu_times()[:2]) for one in some) for name, some in parts.items()})

    before, began, memory, samples = cpu(), time.monotonic(), Counter[str](), 10
    for _ in range(samples):
        time.sleep(seconds / samples)
        memory.update({name: sum(one.memory_full_info().pss for one in some) for name, some in parts.items()})
    used, elapsed = cpu() - before, time.monotonic() - began
    rows = [(name, len(some), used[name], memory[name]) for name, some in sorted(parts.items())]
    rows.append(("all", sum(map(len, parts.values())), used.total(), memory.total()))
    print(f"{'Part':12} Processes  % of a core  PSS, MB")
    for name, count, cpu_seconds, pss in rows:
        print(f"{name:12} {count:9} {100 * cpu_seconds / elapsed:12.2f} {pss / samples / 1e6:8.0f}")


def main() -> None:
    given = arguments(__doc__, command="up", servers=10, days=0, seconds=240)
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="muster-bench-")))
        hosts = [f"127.0.0.{number + 1}" for number in range(given.servers)]
        lab = stack.enter_context(Lab(addresses=hosts).listening())
        stack.callback((receiver := Answering(0, 200)).close)
        urls = [f"http://{host}:{lab.port}/modern/mcp" for host in hosts]
        (home / "servers.txt").write_text("\n".join(urls))
        settings = {"MUSTER_HOME": str(home), "MUSTER_ALLOW_NETWORKS": "127.0.0.0/8"}
        if given.command == "watch":
            settings["MUSTER_NOTIFY"] = f"json://127.0.0.1:{receiver.server_port}"
        store = stack.enter_context(open_store(Settings(home=home)))
        if given.days:
            store.execute(sql("benchmarks.history", "old_listings"), urls=urls, days=given.days)
            _add_history(store, given.days, 30 if given.command == "watch" else 0)
        command = [sys.executable, "-P", "-m", "muster", given.command, "servers.txt"]
        muster = stack.enter_context(subprocess.Popen(command, cwd=home, env=os.environ | settings))
        stack.callback(muster.send_signal, signal.SIGINT)
        done = "SELECT count() FROM rounds WHERE round >= toDateTime({since:UInt32})"
        since = int(time.time())
        until(lambda: muster.poll() is not None or store.value(done, since=since), 900, every=2)
        # The first export of a long history is not part of the idle cost.
        until(lambda: not given.days or muster.poll() is not None or _has_exported(home), 7200, every=5)
        time.sleep(_SETTLING_SECONDS)
        require(muster.poll() is None, "Muster has stopped")
        _measure(given.seconds)


if __name__ == "__main__":
    main()
