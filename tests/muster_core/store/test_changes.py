from datetime import UTC, date, datetime
from itertools import count
from pathlib import Path

import pytest

from analytics.export.session import load_parquet
from muster_core.errors import StoreRefused
from muster_core.store import bell
from muster_core.store.changes import OnChange, Polled
from muster_core.store.client import Store

PLAN = {"round": datetime(2026, 1, 1, tzinfo=UTC), "closes_at": datetime(2026, 1, 1, tzinfo=UTC)}


def runs(gate, *inputs):
    ran = []
    gate.run(lambda: ran.append(True), *inputs)
    return bool(ran)


@pytest.fixture
def store(store):
    """A merge would count as a change. Merges start again afterwards, because later tests reuse the store."""
    store.execute("SYSTEM STOP MERGES")
    yield store
    store.execute("SYSTEM START MERGES")


@pytest.mark.parametrize("checks", [False, True])
def test_a_task_runs_again_only_after_a_write_that_it_could_see(store, checks):
    gate = OnChange(store, 3600, checks=checks)
    assert [runs(gate), runs(gate)] == [True, False]
    store.insert("day_rounds", [{"day": date(2026, 1, 1), "build": 1}])
    assert not runs(gate)
    store.insert("day_builds", [{"day": date(2026, 1, 1), "build": 1}])
    assert [runs(gate), runs(gate)] == [True, False]
    store.insert("raw_plans", [PLAN])
    assert runs(gate) == checks
    store.insert("secret_urls", [{"url": "https://a.test/mcp"}])
    assert runs(gate)
    assert [runs(gate, "another input"), runs(gate, "another input")] == [True, False]


@pytest.mark.parametrize("previews", [False, True])
def test_a_preview_is_a_change_only_for_a_task_that_reads_previews(store, previews):
    gate = OnChange(store, 3600, previews=previews)
    assert runs(gate)
    store.insert("day_outages", [{"day": date(2026, 1, 1), "build": 1}])
    assert runs(gate) == previews


def test_a_task_runs_again_after_it_failed_and_when_its_time_is_up(store):
    gate = OnChange(store, 3600)
    with pytest.raises(ZeroDivisionError):
        gate.run(lambda: 1 / 0)
    assert runs(gate)
    impatient = OnChange(store, 0)
    assert runs(impatient) and runs(impatient)


def test_a_poll_is_repeated_only_after_a_write_on_any_connection(store):
    reads = Polled(store, count(1).__next__, 3600)
    assert [reads(), reads()] == [1, 1]
    with Store(store.url) as other:
        other.rows("SELECT * FROM raw_plans")
        assert reads() == 1
        other.insert("raw_plans", [PLAN])
        assert [reads(), reads()] == [2, 2]
        with pytest.raises(StoreRefused):
            other.execute("TRUNCATE TABLE raw_plans;\nTRUNCATE TABLE no_such_table")
        assert [reads(), reads()] == [3, 3]


def test_a_poll_sees_the_rows_of_an_imported_file(store, tmp_path):
    query = "SELECT toDate('2026-01-01') AS day, 1 AS build FORMAT Parquet"
    (file := tmp_path / "rounds.parquet").write_bytes(b"".join(store.read_only(query, {})))
    rounds = Polled(store, lambda: store.value("SELECT count() FROM day_rounds"), 3600)
    assert rounds() == 0
    load_parquet(store, "day_rounds", file)
    assert rounds() == 1


def test_a_poll_is_repeated_after_a_write_during_it_after_a_failure_and_when_its_time_is_up(store):
    def count_and_write():
        found = store.value("SELECT count() FROM day_rounds")
        store.insert("day_rounds", [{"day": date(2026, 1, 1), "build": found}])
        return found

    racing = Polled(store, count_and_write, 3600)
    assert [racing(), racing()] == [0, 1]
    divisors = iter([0, 2])
    failing = Polled(store, lambda: 1 / next(divisors), 3600)
    with pytest.raises(ZeroDivisionError):
        failing()
    assert [failing(), failing()] == [0.5, 0.5]
    impatient = Polled(store, count(1).__next__, 0)
    assert [impatient(), impatient()] == [1, 2]


@pytest.mark.parametrize("comment", ["", "{folder}/notes.txt", "{folder}/elsewhere/muster.bell"])
def test_a_server_whose_bell_is_not_on_this_machine_is_always_asked(store, tmp_path, comment):
    (notes := tmp_path / "notes.txt").touch()
    changed_at = notes.stat().st_mtime_ns
    with Store(store.url) as remote, remote.client() as client:
        real = client.server_settings[bell.SETTING]
        assert Path(real.value).is_file()
        client.server_settings[bell.SETTING] = real._replace(value=comment.format(folder=tmp_path))
        reads = Polled(remote, count(1).__next__, 3600)
        assert [reads(), reads()] == [1, 2]
        remote.insert("raw_plans", [PLAN])
    assert [*tmp_path.iterdir()] == [notes] and notes.stat().st_mtime_ns == changed_at
