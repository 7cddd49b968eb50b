"""Times the commands that finish by themselves, and the metrics of watched servers.

    python -m benchmarks.commands HOME [--endpoints 30000] [--days 30] [--watched 10] [--quick]

An empty HOME is filled first, and kept for the next run. The store is running already, as under a fleet.
The commands that change the history run on a restored copy of it. `benchmarks.start_up` times `muster check`.
Signing in with `muster login` needs a person, so only its list is timed.
"""

import resource
import subprocess
import sys
import tempfile
import threading
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from wsgiref.simple_server import WSGIRequestHandler, make_server

from prometheus_client import generate_latest

from analytics.build.analyze import analyze
from analytics.watching.metrics import WatchedServers
from benchmarks.analytics import timed
from benchmarks.history import made_up_store, store_arguments
from dispatcher.gateway.certificates import announce
from dispatcher.planning.regions import record_regions
from dispatcher.rechecks.submissions import Submission
from muster.lab.listener import Lab
from muster.local.services import open_broker, open_store
from muster_core.runtime.settings import Settings

_IN_METRICS = 1000
_NEW_URL = "https://unlisted.test/mcp"


def show(what, work):
    """Print how long `work` takes, and the CPU time that it and the running store spend."""
    before = _finished_cpu_seconds()
    clock, store, own = timed(work)
    print(f"{what:42}{clock:8.2f}{_finished_cpu_seconds() - before + own:8.2f}{store:12.2f}", flush=True)


def _finished_cpu_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def muster(home, *arguments, may_say=None):
    """Run a command, and stop the benchmark if it fails with anything other than `may_say`."""
    command = [sys.executable, "-m", "muster", "--home", home, *map(str, arguments)]
    run = subprocess.run(command, capture_output=True, text=True)
    if run.returncode and not (may_say and may_say in run.stdout + run.stderr):
        sys.exit(f"muster {arguments[0]} failed: {run.stderr or run.stdout}")


def time_command(home, words, *more, **options):
    """Time a command. Its line of the table shows only `words`."""
    show(words, partial(muster, home, *words.split(), *more, **options))


def time_reading(home, store, folder):
    run = partial(time_command, home)
    for words in ("--help", "migrate", "analyze", "report", "report --all --json", "report --markdown"):
        run(words)
    run("report --html", folder / "report.html")
    run("report --month", store.value("SELECT formatDateTime(median(day), '%Y-%m') FROM analysed_days"))
    for words in ("rounds list", "targets list", "targets list --sources", "targets opt-out --list"):
        run(words)
    for words in ("submissions list", "login --list", "connection"):
        run(words)
    run("sql", "SELECT * FROM uptime_bands")
    # With Redis but no fleet, these make all their usual queries. `recheck` stops before it would wait.
    with open_broker(Settings(home=home)):
        run("status", may_say="No dispatcher is running")
        run("regions list")
        run("recheck", _NEW_URL, may_say="No fleet is running")


def time_maintenance(home, store):
    """Time the commands, and what reads the windows, while a server has a window in its history."""
    run = partial(time_command, home)
    url = store.value("SELECT max(url) FROM listings")
    noon = store.value("SELECT toDateTime(max(day), 'UTC') + INTERVAL 12 HOUR FROM analysed_days")
    run("maintenance add", url, "--for", "1h", "--at", noon.isoformat())
    try:
        run("maintenance list --all")
        time_metrics(store)
    finally:
        run("maintenance end", url, "--at", noon.isoformat())
    show(
        "the same, of a mistyped URL",
        partial(muster, home, "maintenance", "end", f"{url}x", may_say="No server"),
    )


def time_metrics(store):
    query = f"SELECT DISTINCT url FROM listings ORDER BY url DESC LIMIT {_IN_METRICS}"
    urls = [url for (url,) in store.stream(query)]
    watched = WatchedServers(store, Settings(watch=",".join(urls)))
    show(f"metrics of {len(urls):,} servers, after a round", watched.refresh)
    show("a scrape of them", lambda: generate_latest(watched))


class _Quiet(WSGIRequestHandler):
    def log_message(self, *_):
        pass


def time_notify(home):
    def accept(request, respond):
        request["wsgi.input"].read(int(request["CONTENT_LENGTH"]))
        respond("204 No Content", [])
        return []

    with make_server("127.0.0.1", 0, accept, handler_class=_Quiet) as receiver:
        threading.Thread(target=receiver.handle_request, daemon=True).start()
        time_command(home, "notify test", "--webhook-url", f"http://127.0.0.1:{receiver.server_port}/")


def time_changes(home, store, folder):
    """Time the commands that change the list of servers, the regions or the figures."""
    run = partial(time_command, home)
    (listed := folder / "list.txt").write_text(_NEW_URL)
    run("targets add --dry-run", listed)
    run("targets add", listed)
    run("targets remove", listed)

    now = datetime.now(UTC)
    fields = {"host": "unlisted.test", "name": "", "outcome": "up", "public_only": True, "submitted_at": now}
    store.insert("submissions", [Submission(url=_NEW_URL, **fields)])
    run("submissions reject", _NEW_URL)
    run("submissions accept", _NEW_URL)

    announce(store, "localhost", 8760)
    run("regions add", "new")
    run("regions revoke", "new")
    record_regions(store, ["old"], "joined")
    run("regions retire", "old")

    last = store.value("SELECT max(round) FROM plans WHERE every = 0").isoformat()
    run("rounds discount", last, "--reason", "A benchmark")
    run("rounds restore", last, "--reason", "A benchmark")
    with Lab().listening() as lab:
        listed.write_text(f"http://127.0.0.1:{lab.port}/dual/mcp")
        run("scan", listed, "--allow-networks", "127.0.0.0/8")


def time_export(home, store, folder):
    day = store.value("SELECT max(day) FROM analysed_days")
    export = partial(muster, home, "export", folder / "export", "--day", day)
    show("export of a day", export)
    size = sum(path.stat().st_size for path in folder.glob("export/days/*/*/*"))
    show("export, with nothing new", export)
    time_command(folder / "imported", "import", folder / "export")
    time_command(home, "targets opt-out", store.value("SELECT min(url) FROM listings"))
    show("export, revising a day for it", export)
    print(f"An exported day takes {size / 1e6:.0f} MB.")


def time_on_a_copy(home, folder):
    backup, copy = folder / "backup.zip", folder / "copy"
    time_command(home, "backup", backup)
    print(f"The backup takes {backup.stat().st_size / 1e6:,.0f} MB.")
    time_command(copy, "restore", backup)
    backup.unlink()
    show("report, starting the store first", partial(muster, copy, "report"))
    with open_store(Settings(home=copy)) as store:
        time_export(copy, store, folder)
        time_changes(copy, store, folder)


def main():
    parser = store_arguments(__doc__, watched=10)
    parser.add_argument("--quick", action="store_true", help="leave out the backup and what needs the copy")
    arguments = parser.parse_args()
    with made_up_store(arguments) as store, tempfile.TemporaryDirectory() as folder:
        analyze(store)
        print(f"{'seconds':42}{'clock':>8}{'CPU':>8}{'store CPU':>12}")
        time_reading(arguments.home, store, Path(folder))
        time_maintenance(arguments.home, store)
        time_notify(arguments.home)
        if not arguments.quick:
            time_on_a_copy(arguments.home, Path(folder))


if __name__ == "__main__":
    main()
