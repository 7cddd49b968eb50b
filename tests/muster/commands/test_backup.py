"""Backs up and restores stopped homes. tests/docs/test_operate.py does both while a fleet runs."""

import json
import shlex
import shutil
import zipfile
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from analytics.build.analyze import analyze
from analytics.events.due import find_due
from muster.cli import main
from muster.local.backups.archive import MANIFEST
from muster.local.clickhouse import embedded_store
from muster.local.services import open_store
from muster.terminal.adding import add_sources, read_sources
from muster_core.runtime.settings import Settings
from muster_core.store import schema
from muster_core.store.client import Store
from tests.analytics.history import at, check, write

URL = "https://a.example/mcp"
FILES = {"muster.toml": "host_rate = 2\n", "export/days/a.csv": "a", "spool/worker/set-aside/b": "b"}


def run(home, *arguments):
    return CliRunner().invoke(main, [*map(str, arguments), "--home", str(home)], catch_exceptions=False)


def add_outage(store):
    """Store an outage that has ended, of which the webhook has not been told."""
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=3)
    store.insert("webhook_watches", [{"choice": "*", "began_at": start, "after_round": start}])
    for number, outcome in enumerate(["up", "down", "down", "down", "up"], 1):
        at = start + timedelta(minutes=30 * number)
        plan = {"round": at, "round_seconds": 1800, "planned": 1, "closes_at": at + timedelta(minutes=1)}
        check = {"round": at, "url": URL, "region": "local"}
        store.insert("raw_plans", [plan])
        store.insert("raw_planned_checks", [check])
        result = {"outcome": outcome, "reason": "server_error" if outcome == "down" else "", "checked_at": at}
        store.insert("raw_checks", [check | result | {"attempt": attempt} for attempt in (1, 2)])
    analyze(store)


def due(store):
    return [event.event for event in find_due(store, {"": ["*"]}, datetime.now(UTC))[""].events]


@pytest.fixture(scope="module")
def backup(tmp_path_factory):
    home = tmp_path_factory.mktemp("original")
    for name, text in (FILES | {"servers.txt": URL, "logs/a.log": "", "mine/c": ""}).items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    with open_store(settings := Settings(home=home)) as store:
        add_sources(store, read_sources(settings, [str(home / "servers.txt")]))
        store.insert("region_tokens", [{"region": "eu", "secret_sha256": "ab", "at": "2026-01-01 00:00:00"}])
        store.insert("gateway_certificates", [{"host": "centre", "key": "KEY"}])
        add_outage(store)
        assert due(store) == ["outage", "recovery"]
        assert run(home, "backup", home / "earlier.zip").exit_code == 0
        assert "mine is not in the backup" in run(home, "backup", home / "backup.zip").output
    return home / "backup.zip"


def rewritten(backup, path, change):
    with zipfile.ZipFile(backup) as old, zipfile.ZipFile(path, "w") as new:
        members = {name: old.read(name) for name in old.namelist()}
        for name, content in (members | change(members)).items():
            new.writestr(name, content)
    return path


def test_a_backup_carries_on_elsewhere_and_a_second_restore_can_be_undone(backup, tmp_path):
    home = tmp_path / "it's <new>"
    assert backup.stat().st_mode & 0o777 == 0o600
    assert "with 10 checks" in run(home, "restore", backup).output
    assert {name: (home / name).read_text() for name in FILES} == FILES
    assert not any((home / name).exists() for name in ("logs", "earlier.zip"))
    with open_store(Settings(home=home)) as store:
        assert store.value("SELECT key FROM {secrets}.gateway_certificates") == "KEY"
        assert store.value("SELECT secret_sha256 FROM {secrets}.region_tokens") == "ab"
        assert store.value("SELECT url FROM outages") == URL and due(store) == []

        store.insert("raw_checks", [{"url": "later", "round": datetime.now(UTC).replace(microsecond=0)}])
        store.insert("webhook_deliveries", [{"id": "sent"}])
        store.insert("raw_opt_outs", [{"target": "b.example", "origin": "operator"}])
        store.insert("region_tokens", [{"region": "eu", "secret_sha256": "", "at": "2026-02-01 00:00:00"}])
        store.insert("sign_ins", [{"url": URL, "state": "active", "tokens": "rotated"}])
        (home / "muster.toml").write_text("host_rate = 3\n")
        refused = run(home, "restore", backup)
        assert refused.exit_code == 2 and "add --yes" in refused.output
        restored = run(home, "restore", backup, "--yes")
        assert store.value("SELECT count() FROM checks") == 10
        assert (home / "muster.toml").read_text() == FILES["muster.toml"]
        assert store.value("SELECT id FROM webhook_deliveries") == "sent"
        assert store.value("SELECT tokens FROM {secrets}.sign_ins FINAL") == "rotated"
        assert store.value("SELECT target FROM opt_outs") == "b.example"
        assert store.value("SELECT secret_sha256 FROM {secrets}.region_tokens FINAL") == ""

        for line in restored.output.partition("To go back, run:\n")[2].splitlines():
            assert (
                CliRunner().invoke(main, shlex.split(line)[1:] + ["--yes"] * (" restore " in line)).exit_code
                == 0
            )
        assert store.value("SELECT count() FROM checks") == 11
        assert (home / "muster.toml").read_text() == "host_rate = 3\n"


def test_a_restore_works_out_again_only_the_days_whose_checks_were_not_all_analysed(tmp_path):
    builds = "SELECT groupArray(build) FROM (SELECT build FROM current_builds ORDER BY build)"
    with open_store(Settings(home=tmp_path / "old")) as store:
        for day in (0, 1):
            for minute in (0, 30):
                write(store, [check(URL, at(day, minute))])
        analyze(store, as_of=at(1).date())
        kept, outdated = store.value(builds)
        store.insert("raw_checks", [check(URL, at(1), attempt=2)])
        assert run(tmp_path / "old", "backup", tmp_path / "old.zip").exit_code == 0
    assert run(tmp_path / "new", "restore", tmp_path / "old.zip").exit_code == 0
    with open_store(Settings(home=tmp_path / "new")) as store:
        first, second = store.value(builds)
        assert first == kept and second > outdated
        assert analyze(store).days == ()


def test_an_older_backup_is_migrated_and_replaces_a_database_that_does_not_start(tmp_path, monkeypatch):
    with embedded_store(tmp_path / "old") as urls, Store(urls.write) as store, monkeypatch.context() as patch:
        patch.setattr(schema, "MIGRATIONS", {n: file for n, file in schema.MIGRATIONS.items() if n <= 36})
        schema.migrate(store)
        assert run(tmp_path / "old", "backup", tmp_path / "old.zip").exit_code == 0
    (tmp_path / "old/store/data/metadata/muster.sql").write_text("damaged")
    assert run(tmp_path / "old", "restore", tmp_path / "old.zip", "--yes").exit_code == 0
    with embedded_store(tmp_path / "old") as urls, Store(urls.write) as store:
        assert store.applied_migrations() == schema.MIGRATIONS.keys()


def manifest_with(**fields):
    return lambda members: {MANIFEST: json.dumps(json.loads(members[MANIFEST]) | fields)}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (manifest_with(format=2), "newer release"),
        (manifest_with(migrations=[9999]), "schema version 9999"),
        (lambda _: {MANIFEST: "["}, "damaged"),
        *(
            (lambda _, name=name: {name: "x"}, "which no backup of Muster has")
            for name in ("../x", "home/../../x", "home/export/../../x", "home//x", "home/store/access.json")
        ),
    ],
)
def test_a_newer_or_altered_backup_is_refused(backup, tmp_path, change, cause):
    refused = run(tmp_path / "home", "restore", rewritten(backup, tmp_path / "bad.zip", change))
    assert refused.exit_code == 2 and cause in refused.output
    assert [path.name for path in tmp_path.iterdir()] == ["bad.zip"]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda whole: whole[:-100], "truncated"),
        (lambda whole: whole.replace(b"host_rate = 2", b"host_rate = 9"), "Bad CRC"),
        (lambda _: b"", "is empty"),
        (lambda _: b"url\n", "not a file that `muster backup` made"),
    ],
)
def test_a_damaged_or_foreign_file_changes_nothing(backup, tmp_path, change, cause):
    (tmp_path / "bad.zip").write_bytes(change(backup.read_bytes()))
    refused = run(tmp_path / "home", "restore", tmp_path / "bad.zip")
    assert refused.exit_code == 2 and cause in refused.output
    assert [path for path in tmp_path.glob("home/**/*") if path.is_file() and path.stat().st_size] == []


def test_a_backup_replaces_nothing_and_leaves_nothing_on_a_full_disk(backup, tmp_path, monkeypatch):
    before = backup.read_bytes()
    assert "exists already" in run(backup.parent, "backup", backup).output
    assert backup.read_bytes() == before
    assert "no data to back up" in run(tmp_path / "typo", "backup", tmp_path / "a.zip").output
    usage = shutil.disk_usage(tmp_path)._replace(free=8 << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    full = run(backup.parent, "backup", tmp_path / "a.zip")
    assert full.exit_code == 1 and "has 8 MiB free" in full.output
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("command", ["backup", "restore"])
def test_with_another_clickhouse_it_gives_the_statements_to_run(backup, tmp_path, command):
    refused = run(tmp_path, command, backup, "--clickhouse-url", "http://me:hunter2@127.0.0.1:1/ours")
    assert refused.exit_code == 2 and "BACKUP DATABASE ours, DATABASE ours_secrets" in refused.output
    assert "hunter2" not in refused.output
