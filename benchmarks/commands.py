"""Times the commands that use the store, the metrics of watched servers, an export and an opt-out.

    python -m benchmarks.commands HOME [--endpoints 30000] [--days 30]

An empty HOME is filled first, and kept for the next run. The store is running already, as under a fleet.
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from prometheus_client import generate_latest

from analytics.build.analyze import analyze
from analytics.watching.metrics import WatchedServers
from benchmarks.analytics import timed
from benchmarks.history import made_up_store, store_arguments
from muster.local.services import open_broker
from muster_core.runtime.settings import Settings

_WATCHED = 1000
_COMMANDS = [
    ["--help"],
    ["migrate"],
    ["analyze"],
    ["report"],
    ["report", "--all", "--json"],
    ["report", "--markdown"],
    ["rounds", "list"],
    ["targets", "list"],
    ["targets", "list", "--sources"],
    ["targets", "opt-out", "--list"],
    ["submissions", "list"],
    ["sql", "SELECT * FROM uptime_bands"],
    ["connection"],
]


def show(what, work):
    clock, store, _ = timed(work)
    print(f"{what:42}{clock:8.2f}{store:12.2f}", flush=True)


def muster(home, *arguments, unhealthy=False):
    command = [sys.executable, "-m", "muster", "--home", home, *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode and not (unhealthy and "No dispatcher is running" in run.stdout):
        sys.exit(f"muster {arguments[0]} failed: {run.stderr or run.stdout}")


def time_status(home):
    """Time `muster status` with Redis running but no fleet. It makes all its usual queries even so."""
    with open_broker(Settings(home=home)):
        show("status", partial(muster, home, "status", unhealthy=True))


def time_metrics(store):
    urls = [
        url for (url,) in store.stream(f"SELECT DISTINCT url FROM listings ORDER BY url LIMIT {_WATCHED}")
    ]
    watched = WatchedServers(store, Settings(watch=",".join(urls)))
    show(f"metrics of {len(urls):,} servers, after a round", watched.refresh)
    show("a scrape of them", lambda: generate_latest(watched))


def time_export(run, store):
    day, url = store.value("SELECT max(day) FROM analysed_days"), store.value("SELECT min(url) FROM listings")
    with tempfile.TemporaryDirectory() as folder:
        export = partial(run, "export", folder, "--day", day)
        show("export of a day", export)
        size = sum(path.stat().st_size for path in Path(folder).glob("days/*/*/*"))
        show("export, with nothing new", export)
        try:
            show("targets opt-out", partial(run, "targets", "opt-out", url))
            show("export, revising a day for it", export)
        finally:
            run("targets", "opt-out", "--lift", url)
    print(f"An exported day takes {size / 1e6:.0f} MB.")


def main():
    parser = store_arguments(__doc__)
    parser.add_argument("--no-export", action="store_true", help="leave out the export and the opt-out")
    arguments = parser.parse_args()
    run = partial(muster, arguments.home)
    with made_up_store(arguments) as store:
        analyze(store)
        print(f"{'seconds':42}{'clock':>8}{'store CPU':>12}")
        for command in _COMMANDS:
            show(" ".join(command), partial(run, *command))
        time_status(arguments.home)
        time_metrics(store)
        if not arguments.no_export:
            time_export(run, store)


if __name__ == "__main__":
    main()
