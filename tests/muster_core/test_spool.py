import os

import psutil
import pytest

from muster.local.keeper import try_lock
from muster.local.shared_server import free_port
from muster_core.errors import StoreAway, StoreRefused
from muster_core.settings import Settings
from muster_core.spool import Spool
from muster_core.store import Store


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path, spool_megabytes=1)


@pytest.fixture
def away(settings):
    with Store(f"http://127.0.0.1:{free_port()}") as nowhere:
        yield Spool(nowhere, settings, "worker")


def tool_list(name, tools="[]"):
    return [{"tool_hash": name, "tools": tools}]


def stored(store):
    return [name for (name,) in store.stream("SELECT tool_hash FROM tool_lists ORDER BY 1")]


def test_rows_go_straight_to_a_store_that_answers(store, settings):
    spool = Spool(store, settings, "worker")
    assert spool.write("raw_tool_lists", tool_list("a"))
    assert (stored(store), spool.size()) == (["a"], 0)


def test_rows_wait_on_disk_for_a_later_process(away, store, settings):
    assert away.write("raw_tool_lists", tool_list("a")) and away.write("raw_tool_lists", tool_list("b"))
    with pytest.raises(StoreAway):
        away.drain()
    Spool(store, settings, "worker").drain()
    assert (stored(store), away.size()) == (["a", "b"], 0)


def test_a_full_spool_keeps_what_it_has_and_says_so(away, store, settings, caplog):
    kept = [away.write("raw_tool_lists", tool_list(name, os.urandom(400_000).hex())) for name in "abc"]
    assert kept == [True, True, False]
    assert "MUSTER_SPOOL_MEGABYTES" in caplog.text
    Spool(store, settings, "worker").drain()
    assert stored(store) == ["a", "b"]


def test_a_refused_or_damaged_file_is_kept_and_holds_up_no_other(away, store, settings):
    away.write("raw_tool_lists", [{"tool_hash": "newer", "column_of_a_later_release": 1}])
    away.write("raw_tool_lists", tool_list("a"))
    (away.folder / "raw_tool_lists.9.v1.jsonl.gz").write_bytes(b"\x1f\x8b cut short")
    with pytest.raises(StoreRefused, match="column_of_a_later_release"):
        Spool(store, settings, "worker").drain()
    assert stored(store) == ["a"]
    assert len(list(away.folder.glob("*.gz"))) == len(list(away.folder.glob("*.damaged"))) == 1


def test_a_descriptor_that_a_fork_copied_during_a_drain_keeps_no_lock(away, store, settings):
    class Forking(Store):
        def insert_lines(self, table, lines):
            (lock,) = [file for file in psutil.Process().open_files() if file.path.endswith("drain.lock")]
            self.copy = os.dup(lock.fd)

    away.write("raw_tool_lists", tool_list("a"))
    with Forking(store.url) as forking:
        Spool(forking, settings, "worker").drain()
    with os.fdopen(forking.copy), (away.folder / "drain.lock").open() as lock:
        assert try_lock(lock.fileno())
