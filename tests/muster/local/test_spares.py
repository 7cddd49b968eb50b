import json

import httpx
import psutil
import pytest

from tests.muster.commands.test_up import started
from tests.rig import left_behind, until

ROLES = {"worker-local", "analytics", "site", "dispatcher"}


@pytest.mark.parametrize("command", ["up", "watch"])
def test_the_roles_are_forks_and_each_has_only_its_own_metrics(tmp_path, lab, on_loopback, command):
    (tmp_path / "servers.txt").write_text(f"http://127.0.0.1:{lab.port}/modern/mcp")

    def metrics(role):
        for file in (tmp_path / "home/metrics").glob(f"{role}-*.json"):
            [target] = json.loads(file.read_text())
            return httpx.get(f"http://{target['targets'][0]}/metrics", trust_env=False, timeout=60).text
        return ""

    with started(tmp_path, on_loopback, command, "servers.txt") as up:
        # A check is counted in a child of the worker, and served by the worker itself.
        until(lambda: 'muster_checks_total{outcome="up"' in metrics("worker"))
        parent = psutil.Process(up.pid)
        assert {child.name() for child in parent.children() if child.cmdline() == parent.cmdline()} == ROLES
        assert "muster_spool_bytes" in metrics("dispatcher")
        for role in ("site", "analytics"):
            assert "muster_spool_bytes" not in until(lambda role=role: metrics(role))


def test_a_fleet_that_cannot_start_ends_its_spare_processes(muster, tmp_path):
    done = muster("up", "missing.txt")

    assert done.returncode == 2 and "missing.txt" in done.stderr and "Traceback" not in done.stderr
    assert left_behind(tmp_path) == []
