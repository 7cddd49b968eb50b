"""Times the status site over HTTP, and one day's export, on a store with 30,000 endpoints and 30 days.

    python -m benchmarks.site HOME

An empty HOME is filled first, and kept for the next run. The exit code is 1 if a budget is missed.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode

import httpx
import numpy as np
import psutil

from analytics.build.analyze import analyze
from analytics.site.directory import STATES
from analytics.site.visit import path_to
from analytics.site.wording import rfc3339
from benchmarks.history import fill
from muster.local.services import open_store
from muster_core.runtime.settings import Settings

BUDGET_MS = 100

_STORE_MEMORY = "SELECT max(memory_usage) FROM system.processes"


def muster(home, *arguments):
    command = [sys.executable, "-m", "muster", *map(str, arguments), "--home", home]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)


@contextmanager
def served(home):
    with muster(home, "serve", "--site-port", 0) as site:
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


def page_of(section, row):
    return f"/{section}/{rfc3339(row['start'])}?" + urlencode({k: v for k, v in row.items() if k != "start"})


def time_site(home, store, requests):
    """Whether the budgets hold."""
    pick = random.Random(0)
    urls = [url for (url,) in store.stream("SELECT DISTINCT url FROM listings ORDER BY url")]
    names = [name for (name,) in store.stream("SELECT DISTINCT listing FROM listings ORDER BY listing")]
    values = store.rows("SELECT dimension, value FROM census WHERE day = (SELECT max(day) FROM census)")
    incidents = store.rows("SELECT started_at AS start, provider, platform, reason FROM incidents")
    discounts = store.rows("SELECT round AS start, region FROM rounds WHERE discounted")
    changing = [url for (url,) in store.stream("SELECT DISTINCT url FROM tool_changes ORDER BY url")] or urls
    days = [day for (day,) in store.stream("SELECT day FROM analysed_days ORDER BY day")]
    kinds = {
        "status page": lambda: path_to("status", pick.choice(urls)),
        "status, tool diffs": lambda: path_to("status", pick.choice(changing)),
        "a day's checks": lambda: f"{path_to('status', pick.choice(urls))}?day={pick.choice(days)}",
        "watch, 100 ids": lambda: "/api/v1/watch?ids=" + ",".join(pick.sample(urls, 100)),
        "overview": lambda: "/",
        "search": lambda: f"/search?q={pick.choice(urls)[12:17]}",
        "feed": lambda: path_to("feed", pick.choice(urls)),
        "search, filtered": lambda: f"/search?q=mcp&state={pick.choice([*STATES])}&page=9",
        "search, a band": lambda: f"/search?band={pick.choice(['99.9', '95-99.9', 'under-95', 'none'])}",
        "census": lambda: "/census",
        "census value": lambda: "/search?" + urlencode(pick.choice(values)),
        "incidents": lambda: "/incidents",
        "incident": lambda: page_of("incidents", pick.choice(incidents)),
        "discounts": lambda: "/discounts",
        "discounted round": lambda: page_of("discounts", pick.choice(discounts)),
        "data": lambda: "/data/",
        "methodology": lambda: "/methodology",
        "subregistry": lambda: "/v0.1/servers?" + urlencode({"limit": 100, "cursor": pick.choice(names)}),
        "working servers": lambda: "/working/v0.1/servers?limit=100&updated_since=2026-01-01T00:00:00Z",
    }
    held = True
    with served(home) as (client, site):
        print(f"The first request, which loads every endpoint: {milliseconds(client, '/'):,.0f} ms")
        for kind, path in kinds.items():
            median, p95 = np.percentile([milliseconds(client, path()) for _ in range(requests)], [50, 95])
            held &= p95 < BUDGET_MS
            print(f"{kind:16} median {median:6.1f} ms   p95 {p95:6.1f} ms   load {os.getloadavg()[0]:.1f}")
        print(f"The site's memory: {site.memory_info().rss / 1e6:.0f} MB")
    return held


def time_export(home, store):
    """Memory is sampled five times a second."""
    day = store.value("SELECT max(toDate(round)) FROM plans")
    checks = store.value("SELECT count() FROM raw_checks WHERE toDate(round) = {day:Date}", day=day)
    own = in_store = 0
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, muster(home, "export", folder, "--day", day) as export:
        while export.poll() is None:
            with suppress(psutil.NoSuchProcess):
                own = max(own, psutil.Process(export.pid).memory_info().rss)
            in_store = max(in_store, store.value(_STORE_MEMORY))
            time.sleep(0.2)
        if export.returncode:
            sys.exit("The export failed.")
        seconds = time.perf_counter() - started
        size = sum(path.stat().st_size for path in Path(folder).glob("days/*/*/*"))
    print(
        f"Export of a day with {checks:,} checks: {seconds:.1f} s, {size / 1e6:.0f} MB. "
        f"Peak memory: the command {own / 1e6:.0f} MB, its largest query {in_store / 1e6:.0f} MB   "
        f"load {os.getloadavg()[0]:.1f}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("home", type=Path)
    parser.add_argument("--endpoints", type=int, default=30_000, help="to fill an empty HOME with")
    parser.add_argument("--days", type=int, default=30, help="to fill an empty HOME with")
    parser.add_argument("--requests", type=int, default=200, help="of each kind, one at a time")
    arguments = parser.parse_args()
    home = arguments.home.absolute()

    with open_store(Settings(home=home)) as store:
        if not store.value("SELECT (SELECT count() FROM listings) + (SELECT count() FROM plans)"):
            for day in fill(store, arguments.endpoints, arguments.days):
                print(f"Wrote {day}.", file=sys.stderr)
        analyze(store)
        endpoints, days, checks = (
            store.value(f"SELECT count() FROM {name}") for name in ("listings", "analysed_days", "raw_checks")
        )
        print(f"{endpoints:,} endpoints, {days} days analysed, {checks:,} checks, {os.cpu_count()} cores")
        held = time_site(home, store, arguments.requests)
        time_export(home, store)
    return int(not held)


if __name__ == "__main__":
    sys.exit(main())
