import base64
import json
import signal
import time

from muster_core.broker.queues import queue_of
from muster_core.records.jobs import JOB_FORMAT, Batch, Job
from tests.rig import until


def test_a_killed_child_s_batch_is_redone_within_the_round(make_rig):
    rig = make_rig(round_seconds=60, check_timeout=2)
    rig.add_providers(10)
    (worker,) = rig.workers("a")
    rig.during_the_first_check(lambda: rig.kill_children(worker))
    rig.start("dispatcher")

    assert rig.verdicts(rig.planned(1)) == {"pass": 10}
    assert "was lost" in rig.roles[-1].log.read_text()


def test_a_killed_worker_s_batch_is_redone_by_its_successor(make_rig):
    rig = make_rig(round_seconds=60, check_timeout=2)
    rig.add_providers(10)
    (worker,) = rig.workers("a")
    killed = rig.during_the_first_check(worker.kill)
    rig.start("dispatcher")
    until(killed.is_set)
    rig.workers("a")

    assert rig.verdicts(rig.planned(1)) == {"pass": 10}


def test_without_a_successor_the_batch_is_unmeasured_and_never_down(make_rig):
    rig = make_rig(check_timeout=1.5)
    rig.add_providers(10)
    (worker,) = rig.workers("a")
    killed = rig.during_the_first_check(worker.kill)
    rig.start("dispatcher")
    until(killed.is_set)

    assert rig.verdicts(rig.planned(1)) == {"unmeasured": 10}


def test_a_worker_serves_urgent_batches_first_and_skips_those_that_are_doubled_or_expired(make_rig):
    rig = make_rig(concurrency=1)

    def send(id, kind, seconds=3600):
        job = Job(url=rig.url(f"{id}.test"), kind=kind, deadline=time.time() + seconds)
        assert rig.broker.queues.send(Batch(id=id, region="a", timeout=3, patience=1, jobs=[job]))

    send("doubled", "first")
    rig.broker.redis.lpush(queue_of("a"), rig.broker.redis.lindex(queue_of("a"), 0))
    send("last", "first")
    send("urgent-1", "confirmation")
    send("urgent-2", "confirmation")
    send("expired", "confirmation", -1)
    started = []
    with rig.broker.redis.monitor() as monitor:
        rig.workers("a")
        while "last" not in started:
            words = monitor.next_command()["command"].split()
            if words[0] == "ZREM" and words[1].endswith(":tickets"):
                started.append(words[-1])
    assert started == ["urgent-1", "urgent-2", "doubled", "last"]
    reports = []
    until(lambda: reports.extend(report.batch for report in rig.broker.take_reports()) or len(reports) > 3)
    assert sorted(reports) == sorted(started)


def test_a_process_goes_on_to_other_batches_while_a_server_hangs_and_finishes_all_at_sigterm(make_rig):
    rig = make_rig(concurrency=1)
    (worker,) = rig.workers("a")
    hanging = Job(url=rig.url("a.test", "hanging"), deadline=time.time() + 3600)
    rig.broker.queues.send(Batch(id="hanging", region="a", timeout=8, patience=9, jobs=[hanging]))
    quick = Job(url=rig.url("b.test"), deadline=time.time() + 3600)
    rig.broker.queues.send(Batch(id="quick", region="a", timeout=8, patience=9, jobs=[quick]))
    assert [report.batch for report in until(rig.broker.take_reports)] == ["quick"]

    worker.process.send_signal(signal.SIGTERM)
    assert worker.process.wait(60) == 0
    assert [report.results[0].reason for report in rig.broker.take_reports()] == ["read_timeout"]


def test_a_worker_that_left_its_queues_comes_back_to_both(make_rig):
    rig = make_rig()
    rig.workers("a")
    for version, refusing in ((JOB_FORMAT + 1, 1), (JOB_FORMAT, 0)):
        rig.broker.announce_job_format(version)
        until(lambda count=refusing: [load.refusing for load in rig.broker.loads([], 60)] == [count])
    for kind in ("first", "confirmation"):
        job = Job(url=rig.url("a.test"), kind=kind, deadline=time.time() + 3600)
        rig.broker.queues.send(Batch(id=kind, region="a", timeout=3, patience=1, jobs=[job]))
        assert [report.batch for report in until(rig.broker.take_reports)] == [kind]


def test_a_check_that_is_made_twice_counts_once(make_rig):
    rig = make_rig(round_seconds=60, host_rate=100)
    urls = rig.add_providers(10)
    rig.workers("a")
    rig.start("dispatcher")
    planned = rig.planned(1)
    assert rig.verdicts(planned) == {"pass": 10}

    def refuse(request):
        raise ConnectionResetError

    rig.intercept = refuse
    rig.store.execute("SYSTEM STOP MERGES raw_checks")
    start = rig.broker.round_state().start
    jobs = [Job(url=url, host=url, round=start, deadline=start + 200) for url in urls]
    # No dispatcher knows this batch, so a job that ran out of patience would never be sent again.
    rig.broker.queues.send(Batch(id="again", region="a", timeout=3, patience=200, jobs=jobs))
    until(lambda: rig.store.value("SELECT countIf(outcome = 'down') FROM raw_checks") == 10)

    assert rig.verdicts(planned) == {"pass": 10}
    assert rig.store.rows("SELECT outcome, count() AS n FROM checks GROUP BY ALL") == [
        {"outcome": "up", "n": 10}
    ]
    assert rig.store.rows("SELECT planned, measured FROM rounds") == [{"planned": 10, "measured": 10}]
    assert (
        rig.store.value(
            f"SELECT (sum(passed), sum(failed))::String FROM uptime_30d WHERE day = toDate({start})"
        )
        == "(10,0)"
    )


def test_sigterm_finishes_and_writes_the_work_in_flight(make_rig):
    rig = make_rig(round_seconds=60, check_timeout=20)
    rig.lab.reply_seconds = 0.5
    rig.add_providers(10)
    (worker,) = rig.workers("a")
    rig.start("dispatcher")
    until(lambda: rig.visits)
    worker.process.send_signal(signal.SIGTERM)

    assert worker.process.wait(60) == 0
    assert rig.verdicts(rig.planned(1)) == {"pass": 10}
    assert rig.broker.workers(60) == []


def queued_rounds(rig):
    """The rounds that have first checks in the region's queue, at one instant."""
    messages = map(json.loads, rig.broker.redis.lrange(queue_of("a"), 0, -1))
    batches = (json.loads(json.loads(base64.b64decode(message["body"]))[0][0]) for message in messages)
    return {job["round"] for batch in batches for job in batch["jobs"] if "kind" not in job}


def test_workers_that_cannot_keep_up_lose_coverage_fairly(make_rig):
    rig = make_rig(round_seconds=3, check_timeout=6)
    rig.lab.reply_seconds = 0.4
    urls = rig.add_providers(1800)  # half as many again as a process takes on in a round
    rig.workers("a", concurrency=1)
    rig.start("dispatcher")
    for number in range(1, 6):
        rig.verdicts(rig.planned(number))
        assert len(queued_rounds(rig)) <= 1

    rounds = rig.store.rows(
        "SELECT countIf(verdict = 'fail') AS failed, groupArrayIf(url, verdict = 'unmeasured') AS lost"
        " FROM verdicts GROUP BY round ORDER BY round LIMIT 5"
    )
    assert [round["failed"] for round in rounds] == [0] * 5
    assert all(round["lost"] for round in rounds)
    # With a fixed order, a round that measured fewer would have measured only some of the same.
    measured = sorted(({*urls} - {*round["lost"]} for round in rounds), key=len)
    assert measured[-2] - measured[-1]
