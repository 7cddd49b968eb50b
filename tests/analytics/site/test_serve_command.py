import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx
import psutil
import pytest

from muster.lab.listener import Lab
from tests.rig import until


@contextmanager
def running(tmp_path, *arguments):
    """Yields the command's process, and the address that it prints."""
    with subprocess.Popen(
        [sys.executable, "-m", "muster", *map(str, arguments)],
        env=os.environ | {"MUSTER_HOME": str(tmp_path / "home")},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process, next(line for line in process.stdout if "status pages" in line).split()[-1]
        finally:
            process.terminate()
            process.stdout.read()


def get(url):
    return httpx.get(url, trust_env=False, timeout=60)


@pytest.fixture
def taken():
    """A port of the test's own, on which nothing answers."""
    with socket.socket() as holder:
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def test_it_starts_without_its_store_counts_requests_and_stops_on_sigterm(tmp_path, taken):
    away = f"http://127.0.0.1:{taken}/muster"
    with running(tmp_path, "serve", "--site-port", 0, "--clickhouse-read-url", away) as (process, address):
        assert get(address).status_code == 503
        (file,) = (tmp_path / "home" / "metrics").iterdir()
        (target,) = json.loads(file.read_text())
        assert target["labels"] == {"role": "site"}
        metrics = get(f"http://{target['targets'][0]}/metrics").text
        assert 'muster_site_requests_total{route="/",status="503"} 1.0' in metrics
        assert "Reading the store failed" in json.loads(process.stdout.readline())["message"]
    assert process.returncode == 0 and not file.exists()


def test_a_port_in_use_is_named(muster, taken):
    done = muster("serve", site_port=taken, clickhouse_read_url=f"http://127.0.0.1:{taken}/muster")
    assert done.returncode == 2 and f"port {taken}" in done.stderr and "MUSTER_SITE_PORT" in done.stderr


def test_up_serves_on_loopback_as_the_reader_although_its_port_is_taken(tmp_path, taken):
    with Lab().listening() as lab:
        url = f"http://127.0.0.1:{lab.port}/modern"
        (tmp_path / "servers.txt").write_text(url)
        flags = ["--site-port", taken, "--site-host", "0.0.0.0", "--allow-networks", "127.0.0.1/32"]
        with running(tmp_path, "up", tmp_path / "servers.txt", "--concurrency", 1, *flags) as (up, address):
            assert address.startswith("http://127.0.0.1:") and f":{taken}/" not in address
            until(
                lambda: get(f"{address}api/v1/watch?ids={url}").json()["results"][0]["available"], every=0.5
            )
            # The variables of a process can be read only once it has been started afresh.
            children = psutil.Process(up.pid).children
            next(child for child in children() if child.name() == "site").kill()
            assert any("The site stopped, and was started again" in line for line in up.stdout)
            (site,) = [child for child in children() if "serve" in child.cmdline()]
            assert site.environ()["MUSTER_CLICKHOUSE_READ_URL"].startswith("http://reader:")
            assert site.environ()["MUSTER_CLICKHOUSE_URL"] == site.environ()["MUSTER_REDIS_URL"] == ""
