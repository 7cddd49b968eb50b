"""Fills a store with the made-up history of a large fleet. ClickHouse generates the rows, which is fast."""

import argparse
import os
import random
import re
import string
import sys
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil

from analytics.simulated import SOURCE
from benchmarks.population import population
from muster.local.services import open_store
from muster_core.catalog.masking import mask_url
from muster_core.runtime.settings import Settings

ROUNDS_A_DAY = 48
ROUND_SECONDS = 1800

# How many of every hundred servers are of each kind. A flaky server fails 2% to 40% of its checks.
_MIX = {"modern": 10, "handshake": 41, "sse": 3, "flaky": 5, "gated": 25, "degraded": 1, "dead": 15}
_SYLLABLES = [a + b + c for a in "bcdfghklmnprstvwz" for b in "aeiou" for c in ("", "", "n", "r", "s", "t")]


def fill(store, endpoints, days, watched=0):
    """Write `days` days of history that end yesterday, and yield each day once it is written."""
    midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    first = midnight - timedelta(days)
    store.execute(_script("begin"))
    store.insert("made_up_servers", _servers(endpoints))
    store.execute(_script("catalog"), first=first, days=days, source=SOURCE)
    for day in range(days):
        # Write a past day in one insert and the last day in several, as ClickHouse's merges would leave them.
        steps = [ROUNDS_A_DAY] if day < days - 1 else [30, 10, 4, 2, 1, 1]
        start = first + timedelta(day)
        for rounds in steps:
            store.execute(_script("rounds"), start=start, rounds=rounds, round_seconds=ROUND_SECONDS)
            start += timedelta(seconds=rounds * ROUND_SECONDS)
        yield (first + timedelta(day)).date()
    if watched:
        store.execute(_script("watched"), first=first, days=days, source=SOURCE, watched=watched)
    store.execute("DROP VIEW made_up_rounds;\nDROP TABLE made_up_servers")


def _servers(endpoints):
    """Yield servers that share hosts as the registry's do, with names that compress like real names."""
    chance, names = random.Random(0), {"mcp": "mcp", "test": "test"}

    def word():
        return "".join(chance.choices(_SYLLABLES, k=chance.randint(2, 4)))

    def rename(label):
        if label[0] not in names:
            tag = "".join(chance.choices(string.ascii_lowercase + string.digits, k=6))
            names[label[0]] = chance.choice(
                [f"{word()}{word()}", f"{word()}-mcp-{tag}", f"{word()}-{word()}"]
            )
        return names[label[0]]

    hosts = set()
    for server in population(endpoints, _MIX):
        host, name = re.sub(r"[^.]+", rename, server.host), f"{word()}-{word()}"
        path = f"/@{word()}/{name}" if host in hosts else chance.choice(["", "", "/api", "/v1"])
        hosts.add(host)
        yield {
            # A few made-up names look like keys. Left bare, they would make an upgrade rewrite every day.
            "url": mask_url(f"https://{host}{path}/{'sse' if server.kind == 'sse' else 'mcp'}"),
            "host": host,
            "provider": ".".join(host.split(".")[-2:]),
            "name": name,
            "kind": server.kind,
        }


def _script(name):
    return Path(__file__).with_name(f"{name}.sql").read_text(encoding="utf-8")


def store_arguments(about, watched=0):
    parser = argparse.ArgumentParser(description=about.partition("\n")[0])
    parser.add_argument("home", type=lambda path: Path(path).absolute())
    parser.add_argument("--endpoints", type=int, default=30_000, help="to fill an empty HOME with")
    parser.add_argument("--days", type=int, default=30, help="to fill an empty HOME with")
    parser.add_argument("--watched", type=int, default=watched, help="more, with a check every 30 seconds")
    return parser


@contextmanager
def made_up_store(arguments):
    """Start the store in `arguments.home` as a child process, fill it if it is empty, and yield it."""
    with open_store(Settings(home=arguments.home)) as store:
        if not psutil.Process().children():
            sys.exit(
                "Another process runs this HOME's store, so its CPU time cannot be told. Stop that first."
            )
        if not store.value("SELECT (SELECT count() FROM listings) + (SELECT count() FROM plans)"):
            for day in fill(store, arguments.endpoints, arguments.days, arguments.watched):
                print(f"Wrote {day}.", file=sys.stderr)
        if store.value("SELECT groupUniqArray(source) FROM listings") != [SOURCE] or store.value(
            "EXISTS TABLE made_up_servers"
        ):
            sys.exit("This HOME holds something other than a whole made-up history. Give an empty folder.")
        endpoints, watched, checks = (
            store.value(f"SELECT count() FROM {name}")
            for name in ("listings WHERE retired_at IS NULL", "endpoint_intervals", "raw_checks")
        )
        days = store.value("SELECT uniqExact(toDate(round)) FROM plans")
        print(
            f"{endpoints:,} endpoints ({watched} watched), {days} days, {checks:,} checks, "
            f"{os.cpu_count()} cores",
            flush=True,
        )
        yield store
