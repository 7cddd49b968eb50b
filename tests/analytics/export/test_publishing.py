import json
import signal
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from analytics.build.analyze import analyze
from analytics.export.daily import DailyExport
from analytics.importing.exports import import_export
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from tests.analytics.export.exported import day_folder, export, index, opt_out, other_store, query
from tests.analytics.history import at, check, listing, url, write

# Runs `muster` and dies just before it renames a file to the name in the first argument.
KILLED = """
import os, sys
from muster.cli import main
name = sys.argv.pop(1)
def die(event, arguments):
    if event == "os.rename" and str(arguments[1]).endswith(name):
        os.kill(os.getpid(), 9)
sys.addaudithook(die)
main()
"""
FULL_DISK = """
import resource
from muster.cli import main
resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))
main()
"""


def listed(folder):
    return [(day["path"], day["closed"]) for day in index(folder)["days"]]


def revisions(folder):
    return sorted(str(path.relative_to(folder / "days")) for path in folder.glob("days/*/*"))


def test_the_role_publishes_closed_days_and_revises_changed_ones(store, tmp_path):
    write(store, [check(url(0), at(day)) for day in range(3)])
    daily, folder, now = DailyExport(store, Settings(home=tmp_path)), tmp_path / "export", at(2, 30)
    assert not daily.catch_up(now)
    assert not (folder / "index.json").exists()
    analyze(store, now)
    assert daily.catch_up(now)
    assert listed(folder) == [("days/2026-03-01/r1", True), ("days/2026-03-02/r1", True)]

    write(store, [check(url(1), at(1), "down")])
    assert not daily.catch_up(now)
    analyze(store, now)
    assert daily.catch_up(now)
    assert revisions(folder) == ["2026-03-01/r1", "2026-03-02/r2"]
    assert json.loads((day_folder(folder) / "datapackage.json").read_text())["muster"]["changed"] == [
        "figures"
    ]
    assert query(f"SELECT count() FROM '{day_folder(folder)}/uptime.csv'") == [(2,)]

    assert export(store, folder, "", now) == [(3, 1, [])]
    assert listed(folder)[-1] == ("days/2026-03-03/r1", False)
    assert json.loads((folder / "latest.json").read_text())["path"] == "days/2026-03-02/r2"
    assert daily.catch_up(at(3))
    assert listed(folder)[-1] == ("days/2026-03-03/r2", True)
    assert export(store, folder, "") == []


def test_a_day_is_whole_or_absent_after_a_kill_or_a_full_disk(store, tmp_path):
    folder = tmp_path / "out"
    store.insert("listing_spans", [listing("a", url(0))])
    write(store, [check(url(0), at(0))])
    export(store, folder, "")

    def run(script, *first):
        arguments = [*first, "export", folder, "--clickhouse-url", store.url, "--home", tmp_path]
        return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)

    with other_store(store) as other:
        import_export(other, folder)
        opt_out(store, url(0))
        full = run(FULL_DISK)
        assert (full.returncode, "Cannot write the export" in full.stderr) == (1, True), full.stderr
        assert not (folder / ".staging").exists()
        assert run(KILLED, "r2").returncode == -signal.SIGKILL
        assert revisions(folder) == ["2026-03-01/r1"]
        assert run(KILLED, "latest.json").returncode == -signal.SIGKILL
        assert revisions(folder) == ["2026-03-01/r1", "2026-03-01/r2"]

        assert export(store, folder, "") == []
        assert revisions(folder) == ["2026-03-01/r2"]
        assert json.loads((folder / "latest.json").read_text())["revision"] == 2
        with pytest.raises(BadInput, match="count twice"):
            import_export(other, folder)


def test_the_commands_export_a_first_round_and_import_it(store, muster):
    assert "no figures to export" in muster("export", "out", clickhouse_url=store.url).stderr
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=61)
    write(store, [check(url(0), start)])
    done = muster("export", "out", clickhouse_url=store.url)
    marked = " (not closed)" * (start.date() == datetime.now(UTC).date())
    assert done.stdout.startswith(f"Published {start.date()}{marked}"), done.stderr
    missing = muster("export", "out", "--day", "2020-01-01", clickhouse_url=store.url)
    assert (missing.returncode, "2020-01-01 has no figures" in missing.stderr) == (2, True)
    with other_store(store) as other:
        assert "Imported 1 day" in muster("import", "out", clickhouse_url=other.url).stdout
        assert analyze(other).rounds == 1
