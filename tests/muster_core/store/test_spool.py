import gzip
import os
import subprocess

import psutil
import pytest
from prometheus_client import REGISTRY

from muster.local.keeper import try_lock
from muster_core.errors import StoreAway, StoreRefused
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.spool import RecentLoss, Spool
from tests.ports import reserved_port


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path, spool_megabytes=1)


@pytest.fixture
def away(settings):
    with Store(f"http://127.0.0.1:{reserved_port()}") as nowhere:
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


def test_files_that_can_never_be_stored_are_set_aside_and_can_be_retried(away, store, settings, caplog):
    for number in range(25):
        away.write("raw_tool_lists", [{"tool_hash": f"newer-{number}", "later_column": 1}])
    away.write("raw_tool_lists", tool_list("a"))
    away.write("schema_migrations", [{"version": 999}])
    (away.folder / "raw_tool_lists.9.v1.jsonl.gz").write_bytes(b"\x1f\x8b cut short")
    spool = Spool(store, settings, "worker")
    spool.drain()
    assert (stored(store), spool.size()) == (["a"], 0)
    assert REGISTRY.get_sample_value("muster_spool_set_aside_files") == 27
    assert "later_column" in caplog.text and "27 spool files are set aside" in caplog.text

    store.execute("ALTER TABLE raw_tool_lists ADD COLUMN later_column UInt8")
    subprocess.run(spool.set_aside_notice().partition("To try again: ")[2], shell=True, check=True)
    spool.drain()
    assert len(stored(store)) == 26 and spool.set_aside_notice().startswith("2 spool files")


def test_good_rows_that_share_a_file_with_bad_ones_are_stored(store, settings):
    store.execute("ALTER TABLE raw_checks ADD CONSTRAINT not_skippable CHECK attempt < 9")
    bad = [
        b'{"url":"bad","steps":["x"],"outcome":"sideways"}',
        b'{"url":"bad","round":"never"}',
        b'{"url":"bad","attempt":-1}',
        b'{"url":"bad","attempt":9}',
        b'{"url":"bad","statuses":[1,"x"]}',
        b'{"url":"bad\\ud800"}',
        b'{"url":"cut sho',
        b"\xff",
        b"7",
    ]
    good = b'{"url":"%d","steps":["a"],"statuses":[200]}'
    packed = gzip.compress(b"".join(b"%s\n%s\n" % (row, good % n) for n, row in enumerate(bad)))
    spool, name = Spool(store, settings, "worker"), "raw_checks.1-1.v1.jsonl.gz"
    (spool.folder / name).write_bytes(packed)
    spool.drain()
    rows = store.stream("SELECT url, steps, statuses FROM checks ORDER BY url")
    assert [*rows] == [(str(n), ["a"], [200]) for n in range(len(bad))]
    assert (spool.folder / "set-aside" / name).read_bytes() == packed


@pytest.mark.parametrize(
    "fault, cure, cause",
    [
        ("DETACH TABLE raw_tool_lists", "ATTACH TABLE raw_tool_lists", "UNKNOWN_TABLE"),
        (
            "ALTER TABLE raw_tool_lists MODIFY SETTING parts_to_throw_insert = 1",
            "ALTER TABLE raw_tool_lists RESET SETTING parts_to_throw_insert",
            "TOO_MANY_PARTS",
        ),
    ],
)
def test_rows_wait_out_a_refusal_and_checks_wait_for_their_lists(away, store, settings, fault, cure, cause):
    store.insert("raw_tool_lists", tool_list("a"))
    away.write("raw_checks", [{"url": "u", "tool_hash": "b"}])
    away.write("raw_tool_lists", tool_list("b"))
    spool = Spool(store, settings, "worker")
    store.execute(fault)
    with pytest.raises(StoreRefused, match=cause):
        spool.drain()
    assert not spool.set_aside_notice() and not store.rows("SELECT url FROM checks")
    store.execute(cure)
    spool.drain()
    assert stored(store) == ["a", "b"] and store.rows("SELECT url FROM checks")


@pytest.mark.parametrize("setting, cause", [("readonly", "READONLY"), ("max_memory_usage", "MEMORY_LIMIT")])
def test_rows_wait_for_the_right_to_write_and_for_memory(away, store, settings, setting, cause):
    away.write("raw_tool_lists", tool_list("a", "x" * 5_000_000))
    with Store(store.url) as limited, limited.client() as client:
        client.set_client_setting(setting, 2)
        with pytest.raises(StoreRefused, match=cause):
            Spool(limited, settings, "worker").drain()
    assert away.size() and not away.set_aside_notice()


def test_a_loss_is_told_of_for_two_rounds():
    loss = RecentLoss(round_seconds=10)
    assert not loss.notice(0, now=0)
    assert "5 rows" in loss.notice(5, now=1) and "5 rows" in loss.notice(5, now=20)
    assert not loss.notice(5, now=21)
    assert "2 rows" in loss.notice(7, now=22)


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
