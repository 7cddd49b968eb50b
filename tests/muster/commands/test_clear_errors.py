import pytest

from muster.local.shared_server import free_port
from tests.rig import processes_of


def one_message(done, *words):
    assert done.returncode != 0
    assert done.stdout == ""
    assert done.stderr.count("Error: ") == 1 and "Traceback" not in done.stderr
    assert all(word in done.stderr for word in words), done.stderr


@pytest.mark.parametrize("command", ["scan", "up"])
class TestFirstRun:
    def test_a_missing_file(self, command, muster):
        one_message(muster(command, "nothing.txt"), "nothing.txt")

    def test_an_empty_list(self, command, muster, tmp_path):
        (tmp_path / "empty.txt").write_text("# none yet\n")
        one_message(muster(command, "empty.txt"), "empty.txt", "one URL a line")

    def test_a_bad_setting(self, command, muster, servers):
        one_message(muster(command, servers, host_rate="fast"), "MUSTER_HOST_RATE", "above 0")

    def test_private_addresses(self, command, muster, servers, lab):
        lab.intercept = (requests := []).append
        one_message(muster(command, servers), "private", "MUSTER_ALLOW_NETWORKS")
        assert requests == []

    def test_a_store_that_cannot_be_reached(self, command, muster, servers, on_loopback, tmp_path):
        url = f"http://muster:hunter2@127.0.0.1:{free_port()}/muster"
        done = muster(command, servers, clickhouse_url=url, **on_loopback)
        one_message(done, "Cannot reach ClickHouse", "MUSTER_CLICKHOUSE_URL")
        assert "hunter2" not in done.stderr
        assert processes_of(tmp_path) == []


def test_a_missing_redis_server(muster, servers, on_loopback, monkeypatch):
    monkeypatch.setenv("PATH", "")
    one_message(muster("up", servers, **on_loopback), "redis-server", "apt install")


def test_a_redis_that_cannot_be_reached(muster):
    nowhere = f":hunter2@127.0.0.1:{free_port()}"
    done = muster(
        "worker", "--region", "a", redis_url=f"redis://{nowhere}", clickhouse_url=f"http://{nowhere}"
    )
    one_message(done, "Cannot use Redis", "MUSTER_REDIS_URL")
    assert "hunter2" not in done.stderr


def test_up_with_nothing_to_check(muster):
    one_message(muster("up"), "muster up servers.txt")


def test_a_bad_region(muster):
    one_message(muster("up", "--regions", "a,,b"), "cannot name a region")


def test_a_wrong_password(muster, store):
    one_message(muster("report", clickhouse_url=store.url.replace("muster:", "muster:x")), "Authentication")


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
def test_sql_that_is_wrong_or_writes(query, cause, muster, store):
    one_message(muster("sql", query, clickhouse_url=store.url), cause)
