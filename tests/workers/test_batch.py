import asyncio
import time
from itertools import pairwise

import pytest

from muster.lab.listener import Lab
from muster_core.records.check import ToolList
from muster_core.records.jobs import Batch, Job
from muster_core.runtime.settings import Settings
from muster_core.store.spool import Spool
from workers.batch import run_batch
from workers.loop import on_the_loop
from workers.pacing import LocalPacer
from workers.probe import Prober
from workers.probe.facts import recording
from workers.turns import on_a_tick


def run(store, home, jobs, patience=11, host_gap=0):
    settings = Settings(home=home, allow_networks="127.0.0.1/32")
    batch = Batch(id="b", region="a", timeout=20, patience=patience, host_gap=host_gap, jobs=jobs)
    return run_batch(batch, settings, LocalPacer(), Spool(store, settings, "worker"))


def job(lab, name, **fields):
    fields = {"round": int(time.time()), "deadline": time.time() + 100, "era": "modern"} | fields
    return Job(url=f"http://127.0.0.1:{lab.port}/modern/{name}", host="127.0.0.1", **fields)


def test_a_slow_robots_txt_does_not_push_its_check_onto_the_next(store, tmp_path):
    with Lab(reply_seconds=2).listening() as lab:
        _, checks = run(store, tmp_path, [job(lab, 1, read_robots=True), job(lab, 2)], host_gap=2)
    ((first, second),) = pairwise(sorted(check.checked_at for check in checks))
    assert (second - first).total_seconds() > 1


def test_a_stale_job_is_dropped_and_its_neighbour_is_written(store, tmp_path):
    with Lab().listening() as lab:
        report, _ = run(store, tmp_path, [job(lab, "stale", deadline=time.time() - 1), job(lab, "fresh")])
    assert [seen and seen.outcome for seen in report.results] == [None, "up"]
    assert store.rows("SELECT path(url) AS path, tool_count FROM checks") == [
        {"path": "/modern/fresh", "tool_count": 9}
    ]
    assert store.value("SELECT count() FROM tool_lists") == 1


def test_a_process_that_falls_behind_hands_back_what_it_could_not_start_in_time(store, tmp_path, monkeypatch):
    check = Prober.check
    monkeypatch.setattr(Prober, "check", lambda *given: time.sleep(3) or check(*given))
    with Lab().listening() as lab:
        report, _ = run(store, tmp_path, [job(lab, "first"), job(lab, "late", delay=0.5)], patience=2)
    assert [seen and seen.outcome for seen in report.results] == ["up", None]


def test_after_a_stall_a_host_does_not_get_its_overdue_checks_at_once(store, tmp_path, monkeypatch):
    check, stalls = Prober.check, iter([4])
    monkeypatch.setattr(Prober, "check", lambda *given: time.sleep(next(stalls, 0)) or check(*given))
    with Lab().listening() as lab:
        report, _ = run(store, tmp_path, [job(lab, number) for number in range(5)], patience=60, host_gap=1)
    assert [seen and seen.outcome for seen in report.results] == ["up", "up", None, None, None]


@pytest.mark.parametrize(("gap", "latest"), [(1, 0.02), (0.05, 0.005)])
def test_checks_start_in_groups_never_early_and_too_little_late_to_crowd_a_host(gap, latest):
    starts = {number / 997: on_a_tick(number / 997, gap) for number in range(1, 501)}
    assert len(set(starts.values())) <= 0.5 / latest + 1
    assert all(0 <= start - turn <= latest for turn, start in starts.items())


def test_a_hold_that_has_ended_stops_no_later_job(web):
    web.pacer.hold("a.test", 1)
    report, _ = web.run([web.job("a.test", delay=2.5)])
    assert [seen.outcome for seen in report.results] == ["up"]


def test_a_finished_batch_leaves_no_task_on_the_loop_even_if_it_failed(web):
    async def others():
        return asyncio.all_tasks() - {asyncio.current_task()}

    web.run([web.job("a.test")])
    web.pacer.reserve = None
    with pytest.raises(ExceptionGroup):
        web.run([web.job("a.test")])
    assert on_the_loop(others()) == set()


def test_the_room_for_new_tool_lists_is_the_process_s_and_is_given_back(web, monkeypatch):
    monkeypatch.setattr(recording, "_TOOL_LIST_BYTES", 4000)  # one of the lab's lists fits, and two do not
    other_batch = recording.NewToolLists()
    assert other_batch._admit(ToolList("other", "x" * 6000))
    assert not web.run([web.job("a.test")])[0].results[0].tool_bytes
    other_batch.close()
    assert all(web.run([web.job(host)])[0].results[0].tool_bytes for host in ("b.test", "c.test"))
