"""Builds the light install with uv, and uses it as a CI job, a Prometheus user and a region would."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from muster.cli import COMMANDS
from muster.installs import LIGHT_COMMANDS
from muster.local.keeper import end_with_parent
from muster.local.redis import local_redis
from muster_core.broker.client import Broker
from muster_core.records.jobs import Batch, Job
from tests.muster.exporter.running import exporter, scrape
from tests.muster.test_install import CHECKOUT, uv
from tests.rig import until

STDIO_SERVER = Path(__file__).parent / "check/stdio_server.py"


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    """Compiled as pip compiles it, so that it is as large as the one that pipx makes."""
    venv = tmp_path_factory.mktemp("light")
    uv("venv", "--python", sys.executable, venv)
    pins = CHECKOUT / "requirements.txt"
    uv("pip", "install", "--python", venv, "--compile-bytecode", "-c", pins, CHECKOUT / "light")
    return venv


@pytest.fixture
def apart(tmp_path):
    """The options that keep the checkout out of a process's sight."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return {"cwd": tmp_path, "env": inherited | {"MUSTER_HOME": str(tmp_path / "light-home")}}


@pytest.fixture
def light(venv, apart):
    def run(*arguments, exit_code=0):
        done = subprocess.run([venv / "bin/muster", *arguments], capture_output=True, text=True, **apart)
        assert done.returncode == exit_code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def test_it_takes_under_120_mb(venv):
    assert sum(path.lstat().st_size for path in venv.rglob("*")) < 120e6


def test_it_checks_a_url_a_command_and_files(light, lab, tmp_path):
    url = f"http://127.0.0.1:{lab.port}/modern"
    (tmp_path / "baseline.json").write_text(light("check", url, "--json"))
    light("check", url, "--baseline", "baseline.json", "--junit", "junit.xml")
    assert "<testsuite" in (tmp_path / "junit.xml").read_text()
    assert json.loads(light("check", "--json", "--", sys.executable, STDIO_SERVER))["outcome"] == "up"
    (tmp_path / "a.csv").write_text(f"name,url\ncafé,{url}\n", encoding="cp1252")
    (tmp_path / "a.json").write_text(f'// Ours\n{{"mcpServers": {{"café": {{"url": "{url}"}},}}}}')
    assert "café" in light("check", "a.csv") and "café" in light("check", "a.json")


def test_it_exports(venv, apart, lab, servers):
    with exporter(
        servers, "--allow-networks", "127.0.0.0/8", muster=[venv / "bin/muster"], **apart
    ) as client:
        assert scrape(client, f"127.0.0.1:{lab.port}/session")["probe_success"] == 1


def test_it_is_a_worker(venv, apart, store, lab, tmp_path):
    """tests/deploy also runs whole rounds on a light worker that has joined with a token."""
    with local_redis(tmp_path) as redis, Broker(redis) as broker:
        flags = ["--redis-url", redis, "--clickhouse-url", store.url, "--allow-networks", "127.0.0.0/8"]
        command = [venv / "bin/muster", "worker", "--region", "a", "--concurrency", "1", *flags]
        now, url = int(time.time()), f"http://127.0.0.1:{lab.port}/modern"
        job = Job(url=url, host="127.0.0.1", round=now, deadline=now + 600, deep=True)
        broker.queues.send(Batch(id="1", region="a", timeout=60, patience=60, jobs=[job]))
        with subprocess.Popen(command, preexec_fn=end_with_parent, **apart) as worker:
            try:
                until(lambda: worker.poll() or store.value("SELECT count() FROM raw_checks"))
            finally:
                worker.terminate()
    assert store.value("SELECT outcome FROM raw_checks") == "up"


def test_everything_else_says_how_to_get_the_full_install(light, lab, tmp_path):
    advice = (
        "needs the full install of Muster, so run `pipx install --force .` "
        "in a copy of Muster's repository.\n"
    )
    others = COMMANDS.keys() - LIGHT_COMMANDS
    assert others <= set(light("--help").partition("need the full install")[2].replace(",", "").split())
    for name in ("up", "status"):
        assert light(name, "--help", exit_code=2) == f"Error: `muster {name}` {advice}"
    said = light("worker", "--region", "a", exit_code=2)
    assert said == f"Error: Unless you set MUSTER_CLICKHOUSE_URL, this command {advice}"
    (tmp_path / "a.xlsx").write_bytes(b"PK\x03\x04")
    for name in ("check", "exporter"):
        assert light(name, "a.xlsx", exit_code=2) == f"Error: Reading an .xlsx workbook {advice}"
    url = f"http://127.0.0.1:{lab.port}/login"
    assert light("check", url, "--login", exit_code=2) == f"Error: The option --login {advice}"
