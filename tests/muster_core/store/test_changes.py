from datetime import UTC, date, datetime

import pytest

from muster_core.store.changes import OnChange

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
