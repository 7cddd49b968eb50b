import shutil
import socket
import subprocess
import sys
from datetime import UTC, datetime
from urllib.parse import urlsplit

import httpx
import psutil
import pytest

from muster.local.clickhouse import embedded_store
from muster.local.redis import local_redis
from muster.local.shared_server import free_port
from muster_core.errors import StoreAway, StoreRefused
from muster_core.rechecks.records import new_id
from muster_core.store.changes import Polled
from muster_core.store.client import Store
from muster_core.store.schema import migrate
from muster_core.store.tables import INTERNAL_TABLES, PUBLIC_TABLES, SECRET_TABLES
from tests.rig import left_behind, processes_of, until


def answers(url):
    try:
        with Store(url) as store:
            return store.value("SELECT count() FROM schema_migrations") > 0
    except StoreAway:
        return False


def test_it_is_locked_and_its_reader_sees_no_secret(tmp_path):
    with embedded_store(tmp_path) as urls, Store(urls.write) as writer, Store(urls.read) as reader:
        migrate(writer)
        stranger = httpx.get(f"http://127.0.0.1:{urlsplit(urls.read).port}/?query=SELECT+1", trust_env=False)
        assert stranger.is_error
        listening = {
            c.laddr.ip for p in processes_of(tmp_path) for c in p.net_connections() if c.status == "LISTEN"
        }
        assert listening == {"127.0.0.1"}
        assert (tmp_path / "store").stat().st_mode & 0o077 == 0
        for table in PUBLIC_TABLES:
            reader.rows(f"SELECT * FROM {table}")
        for query in [
            *(f"SELECT * FROM muster_secrets.{table}" for table in SECRET_TABLES),
            *(f"SELECT * FROM {table}" for table in INTERNAL_TABLES),
            "SELECT * FROM file('access.json', LineAsString)",
            "TRUNCATE TABLE raw_checks",
        ]:
            with pytest.raises(StoreRefused, match=r"privileges|readonly"):
                reader.execute(query)


def test_it_runs_until_its_last_user_leaves_and_keeps_its_address_and_data(tmp_path):
    first = embedded_store(tmp_path)
    urls = first.__enter__()
    with Store(urls.write) as store:
        migrate(store)
    with embedded_store(tmp_path) as joined:
        first.__exit__(None, None, None)
        assert joined == urls and answers(urls.read)
    assert left_behind(tmp_path) == []
    with embedded_store(tmp_path) as again:
        assert again == urls and answers(urls.read)


def test_it_is_started_again_when_it_is_killed(tmp_path):
    with embedded_store(tmp_path) as urls, Store(urls.write) as store:
        migrate(store)
        (server,) = [process for process in processes_of(tmp_path) if not process.children()]
        server.kill()
        until(lambda: not psutil.pid_exists(server.pid))
        assert until(lambda: answers(urls.read))


def test_its_reader_is_told_of_a_visitors_request_and_of_the_servers_end(tmp_path):
    with embedded_store(tmp_path / "a & b") as urls, Store(urls.write) as writer, Store(urls.read) as reader:
        migrate(writer)
        asked_at = Polled(reader, lambda: reader.value("SELECT toString(now64(9))"), 3600)
        first = asked_at()
        assert asked_at() == first
        with Store(urls.request) as site:
            site.insert("recheck_requests", [{"id": new_id(datetime.now(UTC))}])
        assert asked_at() != first
    with pytest.raises(StoreAway, match=r"embedded ClickHouse .* read store/server\.log"):
        asked_at()


def test_a_server_stops_when_its_user_is_killed(tmp_path):
    program = (
        "import pathlib, sys; from muster.local.redis import local_redis\n"
        "with local_redis(pathlib.Path(sys.argv[1])): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", program, tmp_path], stdin=-1, stdout=-1) as user:
        user.stdout.readline()
        assert processes_of(tmp_path)
        user.kill()
    until(lambda: not processes_of(tmp_path))
    with local_redis(tmp_path):
        assert processes_of(tmp_path)


def test_a_copy_of_a_home_cannot_log_in_to_the_originals_servers(tmp_path):
    original, copy = tmp_path / "original", tmp_path / "copy"
    with embedded_store(original) as urls, local_redis(original) as redis_url:
        pass
    shutil.copytree(original, copy, symlinks=True)
    with embedded_store(copy) as copied_urls, local_redis(copy) as copied_redis_url:
        passwords = [urlsplit(url).password for url in (*urls, redis_url, *copied_urls, copied_redis_url)]
        assert len(set(passwords)) == 8


def test_a_free_port_is_handed_out_once_and_a_taken_one_is_replaced():
    ports = [free_port() for _ in range(400)]
    assert len({*ports}) == len(ports)
    assert free_port(ports[0]) == ports[0]
    with socket.create_server(("127.0.0.1", ports[0])):
        assert free_port(ports[0]) != ports[0]
