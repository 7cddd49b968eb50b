import json
import subprocess
import sys

import httpx
import psutil
import pytest

from tests.muster.commands.test_up import started
from tests.rig import left_behind, until

ROLES = {"worker-local", "analytics", "site", "dispatcher"}
PRELUDE = """
import pathlib
from muster.local import spares
spares._SHARED = ()
"""


def printed_by(program, redirection=""):
    """Run a program in a new interpreter, since this one has threads and so cannot fork spares."""
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-c", PRELUDE + program]
    return subprocess.run(command, input="", capture_output=True, text=True, timeout=120, check=True).stdout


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

        next(child for child in parent.children() if child.name() == "site").kill()
        assert any("The site stopped, and was started again" in line for line in up.stderr)
        until(lambda: "site" in {child.name() for child in parent.children()})


def test_a_fleet_that_cannot_start_ends_its_spare_processes(muster, tmp_path):
    done = muster("up", "missing.txt")

    assert done.returncode == 2 and "missing.txt" in done.stderr and "Traceback" not in done.stderr
    assert left_behind(tmp_path) == []


def test_a_spare_that_was_taken_but_never_used_does_not_keep_the_command_from_ending():
    program = """
with spares.spare_processes(2) as ready:
    taken = ready.pop()
print(taken.poll())
"""
    assert printed_by(program) == "-15\n"


def test_no_fork_keeps_a_log_open_that_the_parent_no_longer_reads():
    program = """
import select

def wait_until_nobody_reads(*_):
    waiting = select.poll()
    waiting.register(2, select.POLLERR)
    waiting.poll()

spares.run_as = wait_until_nobody_reads
with spares.spare_processes(2) as (first, _):
    first.run("site", [], {})
    first.stderr.close()
    first.wait()
    print(first.poll())
"""
    assert printed_by(program) == "0\n"


def test_a_role_runs_although_its_name_cannot_be_set():
    program = """
def refuse(*_):
    raise OSError(30, "Read-only file system")

pathlib.Path.write_text = refuse
with spares.spare_processes(1) as [spare]:
    spare.run("site", ["--version"], {})
    spare.wait()
    print(spare.poll(), spare.stderr.read())
"""
    assert printed_by(program) == "0 b''\n"


@pytest.mark.parametrize(("redirection", "forked"), [("", 1), ("<&-", 0), ("2>&-", 0)])
def test_nothing_is_forked_without_the_standard_streams(redirection, forked):
    program = "with spares.spare_processes(1) as ready: print(len(ready))"
    assert printed_by(program, redirection) == f"{forked}\n"
