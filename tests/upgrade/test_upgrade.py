"""Opens a home as release 0.1.0 wrote it. write_home.py says what it holds."""

import json
import re

import duckdb
import pytest

from analytics.build.analyze import analyze
from analytics.importing.exports import import_export
from muster.local.clickhouse import embedded_store
from muster.local.redis import local_redis
from muster.local.roles import Role, stop_roles
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.ports import reserved_port
from tests.upgrade.homes import all_exported, as_released, as_stored, exported_checks, unpacked
from tests.upgrade.servers import REGISTERED, REGISTRY, TOKENS, URLS, WEBHOOK, Servers

SPOOLED_CHECKS = 9
_ANY_TOKEN = re.compile("|".join(TOKENS))
_MASK = re.compile(r"masked(-[0-9a-f]{16})?")
_HOST = re.compile(r"(\w+)\.test")


@pytest.fixture
def home(tmp_path):
    return unpacked("8b9e539", tmp_path / "home")


def comparable(rows, columns):
    """Keys and their masks read the same. A tool list that repeated a key has another hash."""
    lines = (json.dumps([row[name] for name in columns if name != "tool_hash"]) for row in rows)
    return sorted(_MASK.sub("*", _ANY_TOKEN.sub("*", line)) for line in lines)


def all_readable(store):
    tables = store.stream("SELECT name FROM system.tables WHERE database = currentDatabase()")
    return {
        table: str(store.rows(f"SELECT * FROM {table}"))
        for (table,) in list(tables)
        if store.value(f"CHECK GRANT SELECT ON {table}")
    }


def leaking(texts):
    return [name for name, text in texts.items() if _ANY_TOKEN.search(text)]


def test_everything_is_found_again_with_its_keys_masked(home, muster):
    before = exported_checks(home / "export")
    assert leaking(all_exported(home / "export"))
    with embedded_store(home) as urls, Store(urls.read) as reader:
        migrated = muster("migrate")
        assert migrated.stdout.count("Revised the export") == 4, migrated.stderr

        for view in ("checks", "listings", "decisions", "opt_outs", "uptime_daily"):
            released = as_released(home, view)
            for row in released:
                # The operator discounted one of its two failures in a round, and method 2 needs both.
                if (row.get("day"), row.get("url")) == ("2026-12-29", URLS["dead"]):
                    row["failed"] -= 1
            assert comparable(as_stored(muster, view), released[0]) == comparable(released, released[0])
        assert leaking(all_readable(reader)) == []
        assert reader.value("SELECT count() FROM expired_days") == 1
        changes = reader.rows("SELECT domain(url) AS host, compared, reworded FROM tool_changes")
        assert changes == [{"host": "path.test", "compared": True, "reworded": ["list_notes"]}]
        assert (
            reader.value("SELECT countIf(tool_hash NOT IN (SELECT tool_hash FROM tool_lists)) FROM checks")
            == 0
        )

        # All of its servers are on loopback, so they are private until a row says otherwise.
        assert not any("plain.test" in text for text in all_exported(home / "export").values())
        assert muster("targets", "add", "-", stdin=f"url,public\n{URLS['plain']},yes").returncode == 0
        assert muster("migrate").returncode == 0

    exported = all_exported(home / "export")
    assert leaking(exported) == []
    assert exported_checks(home / "export") == before
    assert {each["format_version"] for each in published(home).values()} == {2}
    lists = duckdb.sql(f"SELECT tool_hash FROM '{home}/export/days/*/*/tool_lists.parquet'").fetchall()
    referred = f"SELECT DISTINCT tool_hash FROM '{home}/export/days/*/*/census_endpoints.parquet'"
    assert (
        sorted(lists) == sorted(duckdb.sql(f"{referred} WHERE tool_hash NOT LIKE 'opaque%'").fetchall()) != []
    )
    assert not any("leaver.test" in text or "gone.test" in text for text in exported.values())


def published(home):
    """By day of the month: its `muster` object, and its bands."""
    days = json.loads((home / "export" / "index.json").read_text())["days"]
    folders = {int(day["day"][-2:]): home / "export" / day["path"] for day in days}
    return {
        day: json.loads((folder / "datapackage.json").read_text())["muster"]
        | {
            "bands": duckdb.sql(
                f"SELECT band, endpoints, provisional, share FROM '{folder}/bands.parquet'"
            ).fetchall()
        }
        for day, folder in folders.items()
    }


def test_days_are_rebuilt_by_the_current_method_and_revised_unless_their_checks_have_expired(home, muster):
    before = published(home)
    with embedded_store(home) as urls, Store(urls.read) as reader:
        assert muster("export").returncode == 0
        days = reader.stream("SELECT toDayOfMonth(day), method FROM analysed_days")
        assert dict(map(tuple, days)) == {27: 1, 28: 4, 29: 4, 30: 4}
        unknown = "SELECT DISTINCT toDayOfMonth(day) FROM {} IS NULL"
        for where in ("rounds WHERE threshold", "uptime_bands WHERE never_passed"):
            assert reader.rows(unknown.format(where)) == [{"toDayOfMonth(day)": 27}]
        assert reader.value("SELECT groupUniqArray(tries) FROM plans") == [2]
        assert reader.value("SELECT countIf((uptime IS NULL) != (uptime_low IS NULL)) FROM uptime_30d") == 0
        assert "by method 1" in muster("report", "--day", "2026-12-27").stdout
        assert "by method 4" in muster("report").stdout

    after = published(home)
    assert {day: each["method_version"] for day, each in after.items()} == {27: 1, 28: 4, 29: 4, 30: 4}
    assert after[27]["bands"] == before[27]["bands"]
    for day in (28, 29, 30):
        assert (before[day]["method_version"], "figures" in after[day]["changed"]) == (1, True)
        assert after[day]["revision"] == before[day]["revision"] + 1


def test_the_fleet_carries_on_from_the_store_the_spool_and_the_snapshot(home, muster):
    servers = Servers()
    servers.wording = "Finds"
    checked = {URLS[name] for name in ("plain", "dead", "query", "path", "matrix", "host")}
    checked |= {REGISTERED["test.kept/mcp"]}
    with servers.running() as settings:
        settings |= {"round_seconds": 60, "check_timeout": 10, "concurrency": 2, "site_port": 0}
        settings |= {"webhook_url": WEBHOOK, "webhook_listings": f"dead,{URLS['matrix']}"}
        snapshot = json.loads((home / "catalog-snapshot.v1.json").read_text())
        assert run_without_the_store(home, muster, settings) == len(snapshot) - 1
        assert servers.visited == checked

        servers.visited.clear()
        with embedded_store(home) as urls, Store(urls.read) as reader:
            ran = muster("up", "--regions", "a,b", "--rounds", "1", **settings)
            assert ran.returncode == 0, ran.stderr
            assert servers.visited == checked
            assert [event["event"] for event in servers.events] == []

            assert not any(home.glob("spool/**/*.gz"))
            assert reader.value("SELECT count() FROM checks WHERE round < '2026-12-31'") == (
                len(as_released(home, "checks")) + SPOOLED_CHECKS
            )
            assert leaking(all_readable(reader)) == []
            histories = reader.stream("SELECT url, count() FROM verdicts GROUP BY url")
            rounds = {_HOST.search(url)[1]: count for url, count in histories}
            assert {name for name, count in rounds.items() if count == 8} == {
                _HOST.search(u)[1] for u in checked
            }
            assert reader.value("SELECT uniqExact(url) FROM verdicts") == len(URLS) + len(REGISTERED)
            assert reader.value("SELECT count() FROM tool_changes") == 1

            again = muster("targets", "add", "-", REGISTRY, stdin=URLS["matrix"] + "\n" + URLS["host"])
            assert re.findall(r"(\d+) listings? added", again.stderr) == [
                "0",
                "1",
            ]  # the one that was removed
            assert reader.value("SELECT count() FROM sources") == 2


def run_without_the_store(home, muster, settings):
    """Returns how many endpoints were planned."""
    with local_redis(home) as redis:
        away = settings | {"redis_url": redis, "clickhouse_url": f"http://127.0.0.1:{reserved_port()}"}
        worker = Role("worker", ["worker", "--region", "a"], Settings(home=home, **away))
        try:
            log = muster("dispatcher", "--rounds", "1", **away).stderr
        finally:
            stop_roles([worker], 60, bool)
    return int(re.search(r'"planned": (\d+)', log)[1])


def test_the_export_imports_whole_and_masked(home, store):
    assert "The export has method 1" in import_export(store, home / "export").caveats[0]
    analyze(store)
    assert store.value("SELECT groupUniqArray(tries) FROM plans") == [2]
    assert store.value("SELECT groupUniqArray(cause) FROM decisions") == ["operator"]
    ((checks, endpoints),) = exported_checks(home / "export")
    assert store.rows("SELECT count() AS n, uniqExact(url) AS urls FROM checks") == [
        {"n": checks, "urls": endpoints}
    ]
    assert store.value("SELECT sum(passed) FROM uptime_daily") == sum(
        row["passed"] for row in as_released(home, "uptime_daily")
    )
    assert leaking(all_readable(store)) == []
    assert _ANY_TOKEN.search(str(store.rows("SELECT * FROM {secrets}.secret_urls")))
