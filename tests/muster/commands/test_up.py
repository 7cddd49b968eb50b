import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import httpx
import psutil

from muster.local.clickhouse import embedded_store
from muster_core.store.client import Store
from tests.rig import left_behind, processes_of, until

PASSED = "SELECT countIf(verdict = 'pass'), countIf(verdict = 'fail') FROM verdicts"


@contextmanager
def started(tmp_path, settings, *arguments):
    settings = settings | {"home": tmp_path / "home", "concurrency": 2}
    with subprocess.Popen(
        [sys.executable, "-m", "muster", *arguments],
        env=os.environ | {f"MUSTER_{name.upper()}": str(value) for name, value in settings.items()},
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def fleet(tmp_path, settings, *arguments):
    with started(tmp_path, settings, "up", *arguments) as up:
        assert any(line.startswith("Round 1") for line in up.stderr)
        yield up


def test_two_rounds_in_two_regions_keep_a_secret_and_leave_no_process(
    muster, tmp_path, lab, servers, on_loopback
):
    secret, targets = "s3cr3t-t0k3n", []
    lab.intercept = lambda request: targets.append(request.target)
    with (tmp_path / servers).open("a") as file:
        file.write(f"http://127.0.0.1:{lab.port}/failing?api_key={secret}\n")

    done = muster("up", servers, "--regions", "a,b", "--rounds", 2, **on_loopback)

    assert done.returncode == 0, done.stderr
    assert done.stderr.count("5 endpoints: 2 up, 1 needing a login, 2 down") == 2
    assert left_behind(tmp_path) == []
    assert muster("sql", PASSED, "--format", "CSV").stdout == "6,4\n"
    assert f"/failing?api_key={secret}" in targets
    readable = muster(
        "sql", "SELECT toValidUTF8(formatRow('TSV', *)) FROM merge('muster', '')", "--format", "TSVRaw"
    ).stdout
    logs = "".join(log.read_text() for log in (tmp_path / "home" / "logs").iterdir())
    assert "api_key=masked-" in readable and "Planned a round" in logs
    assert secret not in readable + logs + done.stdout + done.stderr
    assert all(json.loads(line)["level"] != "error" for line in logs.splitlines())


def test_a_running_fleet_answers_and_then_stops_whole(muster, tmp_path, servers, on_loopback):
    with fleet(tmp_path, on_loopback | {"round_seconds": 600}, servers) as up:
        until(lambda: muster("sql", PASSED, "--format", "CSV").stdout == "3,1\n")
        assert json.loads(muster("report", "--json").stdout)
        assert "running in" in muster("up").stderr
        served = {
            target["labels"]["role"]: httpx.get(
                f"http://{target['targets'][0]}/metrics", trust_env=False
            ).text
            for path in (tmp_path / "home" / "metrics").iterdir()
            for target in json.loads(path.read_text())
        }
        assert 'muster_checks_total{outcome="up",reason="",region="local"} 2.0' in served["worker"]
        assert "muster_planned_checks 4.0" in served["dispatcher"]
        assert "muster_rounds_analysed_total" in served["analytics"]

        os.killpg(up.pid, signal.SIGINT)
        assert "Traceback" not in up.stderr.read()
        assert up.wait() == 0
    assert left_behind(tmp_path) == []


def test_a_fleet_that_stops_closes_its_own_round_and_not_a_scan_s(tmp_path, servers, on_loopback):
    with (
        fleet(tmp_path, on_loopback | {"round_seconds": 600}, servers) as up,
        embedded_store(tmp_path / "home") as urls,
        Store(urls.write) as store,
    ):
        store.execute(
            "INSERT INTO raw_plans (round, round_seconds, planned, closes_at)"
            " SELECT round + 1, 600, 77, round + 600 FROM plans"
        )
        os.killpg(up.pid, signal.SIGTERM)
        assert "Traceback" not in up.stderr.read()
        assert up.wait() == 0
        assert store.rows("SELECT planned FROM plans WHERE closes_at > now64()") == [{"planned": 77}]
    assert left_behind(tmp_path) == []


def test_files_that_are_set_aside_are_told_of_by_up_status_and_scan(muster, tmp_path, servers, on_loopback):
    roles = {"worker": "local", "dispatcher": "dispatcher"}
    with fleet(tmp_path, on_loopback | {"round_seconds": 600}, servers) as up:
        for role, name in roles.items():
            (tmp_path / "home/spool" / role / "nowhere.1-1.v1.jsonl.gz").touch()
            assert any(f"{name}: 1 spool file is set aside" in line for line in up.stderr)
        until(lambda: muster("status").stdout.count("1 spool file is set aside") == len(roles))
    done = muster("scan", servers, **on_loopback)
    assert done.returncode == 0 and "To try again: mv " in done.stderr
    until(lambda: not processes_of(tmp_path))


def test_a_dead_role_is_restarted_and_a_killed_fleet_leaves_nothing(tmp_path, servers, on_loopback):
    with fleet(tmp_path, on_loopback, servers) as up:
        (worker,) = [child for child in psutil.Process(up.pid).children() if child.name() == "worker-local"]
        worker.kill()
        assert any("worker-local stopped" in line for line in up.stderr)
        assert any("2 up, 1 needing a login, 1 down" in line for line in up.stderr)
    until(lambda: not processes_of(tmp_path))


def test_a_fleet_outlasts_a_store_that_hangs(tmp_path, lab, servers, on_loopback):
    requests = []
    with fleet(tmp_path, on_loopback | {"round_seconds": 6}, servers) as up:
        (store,) = [
            p
            for p in processes_of(tmp_path)
            if p.cmdline()[-2:] == ["-m", "muster.local.clickhouse_server"] and not p.children()
        ]
        store.suspend()
        try:
            lab.intercept = lambda request: requests.append(request.target)
            until(lambda: requests.count("/modern") >= 3)
        finally:
            store.resume()
        assert any(line.startswith("Round 4") for line in up.stderr)
    until(lambda: not processes_of(tmp_path))
