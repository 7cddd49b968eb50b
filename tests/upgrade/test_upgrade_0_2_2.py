"""Opens a home as release 0.2.2 wrote it. write_home_0_2_2.py says what it holds."""

import json
import re
from datetime import datetime

import msgspec
import pytest

from analytics.build.analyze import analyze
from analytics.importing.exports import import_export
from muster.local.clickhouse import embedded_store
from muster_core.rechecks import results
from muster_core.store.client import Store
from tests.upgrade.homes import all_exported, as_released, as_stored, exported_checks, unpacked
from tests.upgrade.servers_0_2_2 import KEYS, SHOWN_KEY, SUBMITTED, TOOL_ERROR, URLS, Servers


@pytest.fixture
def home(tmp_path):
    return unpacked("17653ec", tmp_path / "home")


def comparable(rows, columns):
    """The upgrade gives the URL whose settings were taken for secrets its real spelling back."""
    lines = (json.dumps([row[name] for name in columns]) for row in rows)
    return sorted(
        re.sub(r"auth=masked-\w+&country_code=masked-\w+", "auth=required&country_code=us", line)
        for line in lines
    )


def test_everything_is_found_again(home, muster):
    before, leaked = exported_checks(home / "export"), ("leaver", TOOL_ERROR, SHOWN_KEY[:6])
    assert all(word in "".join(all_exported(home / "export").values()) for word in leaked)
    with embedded_store(home) as urls, Store(urls.read) as reader:
        exported = muster("export")
        assert exported.returncode == 0, exported.stderr
        for view in ("checks", "listings", "decisions", "opt_outs", "uptime_daily", "outages"):
            released = as_released(home, view)
            assert comparable(as_stored(muster, view), released[0]) == comparable(released, released[0])

        for row in as_released(home, "rechecks"):
            recheck = results.load(reader, row["id"], datetime.fromisoformat(row["asked_at"]))
            assert holds(json.loads(msgspec.json.encode(recheck)), json.loads(row["body"]))
        (submission,) = json.loads(muster("submissions", "list", "--all", "--json").stdout)
        assert (submission["url"], submission["name"], submission["state"]) == (
            SUBMITTED,
            "Submitted",
            "accepted",
        )

    assert exported_checks(home / "export") == before
    published = "".join(all_exported(home / "export").values())
    private = [f"{name}.test" for name in ("login", "keyed", "inside", "configured")]
    assert [word for word in (*KEYS, *private, *leaked) if word in published] == []
    assert URLS["plain"] in published and URLS["shown"] in published


def holds(now, then):
    """Whether a JSON value still has all that it had. Its objects may have gained members."""
    if isinstance(then, dict):
        return all(holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


def test_the_fleet_carries_on_with_the_logins_and_repeats_no_event(home, muster):
    servers = Servers()
    with servers.running() as settings, embedded_store(home) as urls, Store(urls.read) as reader:
        ran = muster("up", "--regions", "a,b", "--rounds", "1", round_seconds=60, concurrency=2, **settings)
        assert ran.returncode == 0, ran.stderr
        last = (
            "SELECT domain(url), toString(verdict) FROM verdicts WHERE round = (SELECT max(round) FROM plans)"
        )
        assert dict(map(tuple, reader.stream(last))) == {
            "plain.test": "pass",
            "flaky.test": "pass",
            "dead.test": "fail",
            "login.test": "pass",
            "shown.test": "fail",
            "keyed.test": "pass",
            "oauth.test": "pass",
            "inside.test": "pass",
            "configured.test": "pass",
            "127.0.0.1": "pass",
        }
        assert reader.value("SELECT uniqExact(url) FROM verdicts") == len(as_released(home, "uptime_daily"))
    assert [(event["event"], event["url"]) for event in servers.events] == [("recovery", URLS["oauth"])]


def test_the_export_imports_whole(home, store):
    import_export(store, home / "export")
    analyze(store)
    assert list(map(tuple, store.stream("SELECT count(), uniqExact(url) FROM checks"))) == exported_checks(
        home / "export"
    )
    assert store.value("SELECT groupUniqArray(cause) FROM decisions") == ["operator"]
    days = as_released(home, "uptime_daily")
    assert store.rows("SELECT sum(passed) AS passed, sum(failed) AS failed FROM uptime_daily") == [
        {name: sum(row[name] for row in days) for name in ("passed", "failed")}
    ]
