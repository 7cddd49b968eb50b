"""Times the status site over HTTP, on a store with 30,000 endpoints and 30 days of rounds.

    python -m benchmarks.site HOME

An empty HOME is filled first, and kept for the next run. The exit code is 1 if a budget is missed.
"""

import argparse
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import psutil

from analytics.analyze import analyze
from analytics.site.visit import path_to
from benchmarks.simulation import faults
from benchmarks.simulation.loading import load
from benchmarks.simulation.world import Shape
from muster.services import open_store
from muster_core.settings import Settings

BUDGET_MS = 100
BUDGETED = ("status page", "watch, 100 ids")


@contextmanager
def served(home):
    command = [sys.executable, "-m", "muster", "serve", "--home", home, "--site-port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as site:
        try:
            address = site.stdout.readline().split()[-1]
            with httpx.Client(base_url=address, trust_env=False, timeout=120) as client:
                yield client, psutil.Process(site.pid)
        finally:
            site.terminate()


def milliseconds(client, path):
    started = time.perf_counter()
    client.get(path).raise_for_status()
    return 1000 * (time.perf_counter() - started)


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("home", type=Path)
    parser.add_argument("--endpoints", type=int, default=30_000)
    parser.add_argument("--requests", type=int, default=200, help="of each kind, one at a time")
    arguments = parser.parse_args()
    home, pick = arguments.home.absolute(), random.Random(0)

    with open_store(Settings(home=home)) as store:
        if not store.value("SELECT count() FROM plans"):
            load(store, Shape(arguments.endpoints, regions=3, seed=1), faults.sudden)
            analyze(store)
        urls = [url for (url,) in store.stream("SELECT DISTINCT url FROM listings ORDER BY url")]
        days = store.value("SELECT count() FROM analysed_days")
        checks = store.value("SELECT count() FROM raw_checks")
        print(f"{len(urls):,} endpoints, {days} days analysed, {checks:,} checks")
        kinds = {
            "status page": lambda: path_to("status", pick.choice(urls)),
            "watch, 100 ids": lambda: "/api/v1/watch?ids=" + ",".join(pick.sample(urls, 100)),
            "overview": lambda: "/",
            "search": lambda: f"/search?q=p{pick.randrange(1000)}",
            "feed": lambda: path_to("feed", pick.choice(urls)),
        }
        missed = False
        with served(home) as (client, site):
            print(f"The first request, which loads every endpoint: {milliseconds(client, '/'):,.0f} ms")
            for kind, path in kinds.items():
                times = [milliseconds(client, path()) for _ in range(arguments.requests)]
                median, p95 = np.percentile(times, [50, 95])
                missed |= kind in BUDGETED and p95 >= BUDGET_MS
                print(
                    f"{kind:16} median {median:6.1f} ms   p95 {p95:6.1f} ms   load {os.getloadavg()[0]:.1f}"
                )
            print(f"The site's memory: {site.memory_info().rss / 1e6:.0f} MB, on {os.cpu_count()} cores")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
