"""A role refuses what would let it start and then never work."""

from contextlib import contextmanager

import pytest
import redis
from click.testing import CliRunner

from muster.cli import main
from muster.local.redis import local_redis, redis_program
from muster.local.services import require_whole_fleet
from muster.local.shared_server import shared_server
from muster_core.broker.client import Broker
from muster_core.errors import MusterError
from muster_core.runtime.settings import Settings
from tests.ports import reserved_port
from tests.rig import until

WORKER = "worker --region a"
WRITERS = (WORKER, "dispatcher", "analytics")


@pytest.mark.parametrize(
    "role, given, missing",
    [
        *((role, "--clickhouse-url http", "REDIS") for role in (WORKER, "dispatcher")),
        *((role, "--clickhouse-read-url http", "CLICKHOUSE") for role in WRITERS),
        *((role, "--redis-url redis", "CLICKHOUSE") for role in (*WRITERS, "serve")),
    ],
)
def test_half_of_the_urls_are_refused_before_anything_starts(tmp_path, monkeypatch, role, given, missing):
    # These would outlast the test, in this process.
    monkeypatch.setattr("muster.commands.roles.serve.log_as", str)
    monkeypatch.setattr("muster.commands.roles.serve.stop_on_signal", str)
    arguments = f"{role} {given}://127.0.0.1:{reserved_port()}".split()
    done = CliRunner().invoke(main, [*arguments, "--home", str(tmp_path)])
    assert done.exit_code == 2 and f"Set MUSTER_{missing}_URL" in done.stderr
    assert not [*tmp_path.iterdir()]


def test_a_role_joins_the_redis_that_is_running_in_its_home(tmp_path):
    settings = Settings(home=tmp_path, clickhouse_url=f"http://127.0.0.1:{reserved_port()}")
    with local_redis(tmp_path):
        require_whole_fleet(settings, uses_redis=True)
    with pytest.raises(MusterError, match="Set MUSTER_REDIS_URL"):
        require_whole_fleet(settings, uses_redis=True)


@contextmanager
def redis_with(folder, options):
    def configure(access):
        return [redis_program(), *f"--bind 127.0.0.1 --port {access.port} {options}".split()]

    with shared_server(folder, configure) as access:
        yield f"redis://127.0.0.1:{access.port}"


def refusal(url):
    with Broker(url) as broker, pytest.raises(MusterError) as raised:
        broker.require()
    return str(raised.value)


@pytest.mark.service
def test_a_redis_in_cluster_mode_is_refused(tmp_path):
    options = f"--cluster-enabled yes --cluster-port {reserved_port()}"
    with redis_with(tmp_path, options) as url, redis.Redis.from_url(url) as node:
        assert "cluster mode disabled" in refusal(url)
        node.execute_command("CLUSTER", "ADDSLOTSRANGE", 0, 16383)
        until(lambda: "ok" in str(node.execute_command("CLUSTER", "INFO")).partition("slots")[0])
        assert node.set("works", 1)
        assert "cluster mode disabled" in refusal(url)
        assert "cluster mode disabled" in refusal(f"{url}/1")


@pytest.mark.service
def test_a_replica_is_refused(tmp_path):
    with redis_with(tmp_path, f"--replicaof 127.0.0.1 {reserved_port()}") as url:
        assert "to its primary" in refusal(url)
