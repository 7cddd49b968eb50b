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


def _bytes(process: psutil.Process, field: str) -> int:
    """Return one of Linux's figures for a process's memory, such as `Pss`."""
    return 1024 * int(Path(f"/proc/{process.pid}/smaps_rollup").read_text().split(f"{field}:")[1].split()[0])


def _measure(seconds: int) -> None:
    """Print the CPU and the mean memory of all the processes that this one has started."""
    parts = _parts([child.pid for child in psutil.Process().children()])

    def cpu() -> Counter[str]:
        return Counter({name: sum(sum(one.cpu_times()[:2]) for one in some) for name, some in parts.items()})

    before, began, samples = cpu(), time.monotonic(), 10
    memory = {"Pss": Counter[str](), "Pss_File": Counter[str]()}
    for _ in range(samples):
        time.sleep(seconds / samples)
        for field, found in memory.items():
            found.update({name: sum(_bytes(one, field) for one in some) for name, some in parts.items()})
    used, elapsed = cpu() - before, time.monotonic() - began
    print(f"{'Part':12} Processes  % of a core  PSS, MB  of which files")
    for label, names in {**{name: [name] for name in sorted(parts)}, "all": [*parts]}.items():
        count, share = sum(len(parts[name]) for name in names), sum(used[name] for name in names) / elapsed
        pss, files = (sum(found[name] for name in names) / samples / 1e6 for found in memory.values())
        print(f"{label:12} {count:9} {100 * share:12.2f} {pss:8.0f} {files:15.0f}")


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
