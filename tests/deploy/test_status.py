"""Tests what `muster status` shows for each kind of trouble, which the tests write into both databases."""

import json
import re
import time
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from analytics.build.analyze import analyze
from muster.cli import main
from muster.local.redis import local_redis
from muster.terminal.health import RegionHealth, TimeLimits
from muster_core.broker.client import LEASE_KEY, Broker, Heartbeat, RegionLoad, RoundState
from muster_core.records.jobs import JOB_FORMAT, Batch
from tests.analytics.history import check, url, write
from tests.ports import reserved_port


@pytest.fixture
def broker(tmp_path):
    with local_redis(tmp_path) as url, Broker(url) as broker:
        broker.redis.set(LEASE_KEY, "leader")
        broker.set_round_state(
            RoundState(start=int(time.time()), seconds=1800, planned=1200, open_checks=300)
        )
        yield broker


@pytest.fixture
def status(broker, tmp_path, monkeypatch):
    # The test's heartbeats are not repeated, so on a loaded machine they would lapse.
    monkeypatch.setattr("muster.terminal.health._SILENCE_SECONDS", 600)

    def run(*flags):
        done = CliRunner().invoke(
            main, ["status", "--home", str(tmp_path), "--redis-url", broker.url, *flags]
        )
        said = json.loads(done.stdout) if "--json" in flags else done.stdout
        healthy = said["healthy"] if "--json" in flags else said.startswith("Healthy.")
        assert done.exit_code == (0 if healthy else 1), done.output
        return said

    return run


def beat(broker, region, **fields):
    broker.beat(region, Heartbeat(**{"region": region, "processes": 2, "busy": 1, "spool_bytes": 0} | fields))


def states(screen):
    rows = screen.partition("State\n")[2].splitlines()
    return {cells[0]: cells[-1] for cells in (re.split("  +", row) for row in rows)}


def test_each_region_has_its_own_trouble(store, broker, status):
    beat(broker, "calm")
    assert re.match(r"Healthy.\nRound of [-\d :]+ UTC: 1,200", status("--clickhouse-url", store.url))

    now = datetime.now(UTC).replace(microsecond=0)
    store.insert("region_events", [{"region": "gone", "event": "joined", "at": now}])
    for region in ("behind", "doubted", "thin"):
        beat(broker, region)
    beat(broker, "cut-off", spool_bytes=2_000_000)
    beat(broker, "old", refusal="Upgrade Muster on this machine.")
    for number in range(9):
        broker.queues.send(
            Batch(format=JOB_FORMAT, id=str(number), region="behind", timeout=1, patience=1, jobs=[])
        )
    build = {"day": now.date(), "build": 1}
    store.insert("day_builds", [build | {"rounds": 1}])
    store.insert(
        "day_rounds",
        [
            build
            | {"round": now, "region": region, "planned": 100, "measured": measured, "discounted": doubt}
            for region, measured, doubt in (("calm", 80, False), ("thin", 79, False), ("doubted", 100, True))
        ],
    )
    screen = status("--clickhouse-url", store.url)
    assert screen.startswith("Not healthy.\n  old: Upgrade Muster on this machine.\n")
    assert states(screen) == {
        "behind": "falling behind: add workers",
        "calm": "ok",
        "cut-off": "spooling: its rows do not reach ClickHouse",
        "doubted": "its last round was discounted: see `muster rounds list`",
        "gone": "no workers",
        "old": "1 of 1 workers refuse to work",
        "thin": "coverage low: if all were busy, add workers",
    }


def test_a_short_list_that_is_mostly_unmeasured_is_not_healthy(store, broker, status):
    low, nothing = "coverage low: if all were busy, add workers", "its last round measured nothing"
    cases = {(0, 1): nothing, (0, 19): nothing, (1, 3): low, (14, 19): low, (1, 2): "ok", (6, 10): "ok"}
    now = datetime.now(UTC).replace(microsecond=0)
    build = {"day": now.date(), "build": 1}
    store.insert("day_builds", [build | {"rounds": 1}])
    rows = [{"region": f"{part}-of-{whole}", "measured": part, "planned": whole} for part, whole in cases]
    store.insert("day_rounds", [build | {"round": now} | row for row in rows])
    for row in rows:
        beat(broker, row["region"])
    assert states(status("--clickhouse-url", store.url)) == {
        row["region"]: state for row, state in zip(rows, cases.values(), strict=True)
    }
    assert "Coverage: the share of the planned checks" in status("--clickhouse-url", store.url)


def test_patience_with_analysis_and_with_a_queue_follows_the_round(store, broker, status):
    beat(broker, "calm")
    closed = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=61)
    store.insert("raw_plans", [{"round": closed, "closes_at": closed, "planned": 5}])
    assert status("--json", "--clickhouse-url", store.url)["healthy"]
    broker.set_round_state(RoundState(start=int(time.time()), seconds=120, planned=5))
    [problem] = status("--json", "--clickhouse-url", store.url)["problems"]
    assert "is not analysed" in problem

    waited = RegionLoad("a", workers=1, processes=8, queued=1, waited=10)
    assert [RegionHealth(waited, TimeLimits(seconds)).state for seconds in (20, 1800)] == [
        "falling behind: add workers",
        "ok",
    ]


def test_it_is_not_healthy_while_the_watch_api_is_stale(store, broker, status):
    beat(broker, "calm")
    write(store, [check(url(0), datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=5))])
    analyze(store)
    [problem] = status("--json", "--clickhouse-url", store.url)["problems"]
    assert problem.startswith("The figures are stale")


def test_json_and_the_screen_give_each_worker_s_version_and_clock(store, broker, status, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("muster_core.broker.client.time", SimpleNamespace(time=lambda: 1000))
        patch.setattr(broker, "_now", lambda: 1090.5)
        beat(broker, "slow", version="9.1\x1b[2J")
    slow = json.loads(broker.redis.hget("muster:workers", "slow")) | {"at": time.time()}
    earlier = {"name": "old", "region": "old", "processes": 2, "busy": 0, "spool_bytes": 0, "at": time.time()}
    broker.redis.hset("muster:workers", mapping={"slow": json.dumps(slow), "old": json.dumps(earlier)})

    said = status("--json", "--clickhouse-url", store.url)
    assert [(one["name"], one["version"], one["clock_offset_seconds"]) for one in said["workers"]] == [
        ("old", None, None),
        ("slow", "9.1\x1b[2J", -90.5),
    ]
    assert (said["healthy"], said["round"]["planned"], said["regions"][0]["coverage"]) == (True, 1200, None)
    screen = status("--clickhouse-url", store.url)
    assert re.search(r"^old +- +-\nslow +9\.1.* -90\.5 s$", screen, re.MULTILINE) and "\x1b" not in screen


def test_a_fleet_that_is_away_or_has_planned_nothing_is_an_answer(store, broker, status):
    beat(broker, "calm")
    broker.set_round_state(None)
    assert status("--json", "--clickhouse-url", store.url)["problems"] == ["No round has been planned yet."]
    away = status("--json", "--redis-url", f"redis://127.0.0.1:{reserved_port()}")
    assert "Cannot use Redis" in away["problems"][0] and away["regions"] == []


def test_trouble_at_the_centre(store, broker, status):
    broker.redis.delete(LEASE_KEY)
    broker.set_round_state(RoundState(start=0, seconds=1800))
    closed = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=1)
    store.insert("raw_plans", [{"round": closed, "closes_at": closed, "planned": 5}])
    source = {"source": "https://registry.test", "kind": "registry", "at": closed}
    store.insert("source_events", [source | {"event": "added"}])
    store.insert("source_events", [source | {"event": "failed", "detail": "HTTP 500\x1b[2J"}])
    screen = status("--clickhouse-url", store.url)
    for problem in ("No dispatcher", "HTTP 500", "is not analysed", "No region has", "has no endpoint"):
        assert problem in screen
    assert "\x1b" not in screen


def test_an_overdue_round_is_not_healthy_and_old_coverage_is_not_shown(store, broker, status):
    beat(broker, "calm")
    then = datetime.now(UTC).replace(microsecond=0) - timedelta(minutes=40)
    build = {"day": then.date(), "build": 1}
    store.insert("day_builds", [build | {"rounds": 1}])
    store.insert("day_rounds", [build | {"round": then, "region": "calm", "planned": 9, "measured": 9}])
    screen = status("--clickhouse-url", store.url)
    assert screen.startswith("Healthy.") and "100.0%" in screen

    broker.set_round_state(RoundState(start=int(then.timestamp()), seconds=600, planned=9, deferred={"h": 1}))
    screen = status("--clickhouse-url", store.url)
    assert screen.startswith("Not healthy.") and "overdue" in screen and "100.0%" not in screen
    assert "Crowded host or address" in screen


def test_the_regions_are_shown_without_the_store(broker, status):
    beat(broker, "calm")
    away = status("--clickhouse-url", f"http://127.0.0.1:{reserved_port()}")
    assert "Cannot reach ClickHouse" in away and states(away) == {"calm": "ok"}
    assert "Set MUSTER_CLICKHOUSE_URL" in status()


def test_a_worker_of_a_fleet_does_not_write_to_a_store_of_its_own(broker, muster, tmp_path):
    done = muster("worker", "--region", "a", redis_url=broker.url)
    assert done.returncode == 2 and "Set MUSTER_CLICKHOUSE_URL" in done.stderr
    assert not (tmp_path / "home/store").exists()
