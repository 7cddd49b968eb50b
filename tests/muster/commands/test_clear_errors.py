from contextlib import chdir

import pytest
from click.testing import CliRunner

from muster.cli import main
from tests.ports import reserved_port
from tests.rig import left_behind

pytestmark = pytest.mark.service


@pytest.fixture
def in_process(tmp_path):
    """Runs the command in this process, which spares each test the start of an interpreter."""

    def run(*arguments, **settings):
        settings = {"home": tmp_path / "home"} | settings
        variables = {f"MUSTER_{name.upper()}": str(value) for name, value in settings.items()}
        with chdir(tmp_path):
            return CliRunner().invoke(main, arguments, env=variables, catch_exceptions=False)

    return run


def one_message(done, *words):
    assert done.exit_code != 0
    assert done.stdout == ""
    assert done.stderr.count("Error: ") == 1 and "Traceback" not in done.stderr
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize("command", ["scan", "up"])
class TestFirstRun:
    def test_a_missing_file(self, command, in_process):
        one_message(in_process(command, "nothing.txt"), "nothing.txt")

    def test_an_empty_list(self, command, in_process, tmp_path):
        (tmp_path / "empty.txt").write_text("# none yet\n")
        one_message(in_process(command, "empty.txt"), "empty.txt", "one URL a line")

    def test_a_bad_setting(self, command, in_process, servers):
        one_message(in_process(command, servers, host_rate="fast"), "MUSTER_HOST_RATE", "above 0")

    def test_private_addresses(self, command, in_process, servers, lab):
        lab.intercept = (requests := []).append
        one_message(in_process(command, servers), "private", "MUSTER_ALLOW_NETWORKS")
        assert requests == []

    def test_a_store_that_cannot_be_reached(self, command, in_process, servers, on_loopback, tmp_path):
        url = f"http://muster:hunter2@127.0.0.1:{reserved_port()}/muster"
        done = in_process(command, servers, clickhouse_url=url, **on_loopback)
        one_message(done, "Cannot reach ClickHouse", "MUSTER_CLICKHOUSE_URL")
        assert "hunter2" not in done.stderr
        assert left_behind(tmp_path) == []


def test_a_missing_redis_server(in_process, servers, on_loopback, monkeypatch):
    monkeypatch.setenv("PATH", "")
    one_message(in_process("up", servers, **on_loopback), "redis-server", "apt install")


def test_a_redis_that_cannot_be_reached(muster):
    """A role takes over the logging of its process, so this test starts one."""
    nowhere = f":hunter2@127.0.0.1:{reserved_port()}"
    done = muster(
        "worker", "--region", "a", redis_url=f"redis://{nowhere}", clickhouse_url=f"http://{nowhere}"
    )
    assert (done.returncode, done.stdout, done.stderr.count("Error: ")) == (1, "", 1)
    assert "Cannot use Redis" in done.stderr and "MUSTER_REDIS_URL" in done.stderr
    assert "hunter2" not in done.stderr and "Traceback" not in done.stderr


def test_up_with_nothing_to_check(in_process):
    one_message(in_process("up"), "muster up servers.txt")


def test_a_bad_region(in_process):
    one_message(in_process("up", "--regions", "a,,b"), "cannot name a region")


def test_a_wrong_password(in_process, store):
    one_message(
        in_process("report", clickhouse_url=store.url.replace("muster:", "muster:x")), "Authentication"
    )


@pytest.mark.parametrize(
    "query, cause",
    [
        ("SELEC 1", "Syntax error"),
        ("TRUNCATE TABLE raw_checks", "readonly"),
        ("INSERT INTO region_events (region) VALUES ('a')", "readonly"),
        ("SELECT 1 SETTINGS readonly = 0", "readonly"),
        ("SELECT throwIf(number = 900000, 'late') FROM numbers(1000000)", "late"),
    ],
)
def test_sql_that_is_wrong_or_writes(query, cause, in_process, store):
    one_message(in_process("sql", query, clickhouse_url=store.url), cause)
