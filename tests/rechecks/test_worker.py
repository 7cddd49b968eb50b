"""The part of a worker that serves rechecks follows the rest of the worker."""

import os
import signal
import time

import psutil
import pytest

from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.records.jobs import JOB_FORMAT, Batch, Job
from tests.rig import Rig, processes_of, until


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, concurrency=1) as rig:
        yield rig


def send(rig, kind):
    job = Job(url=rig.url("a.test", kind), kind="recheck", recheck=kind, deadline=time.time() + 3600)
    assert rig.broker.queues.send(Batch(id=kind, region="a", timeout=3, patience=20, jobs=[job]))


def test_a_worker_leaves_rechecks_of_another_format_and_answers_those_in_flight_at_ctrl_c(rig):
    (worker,) = rig.workers("a")
    rig.broker.announce_job_format(JOB_FORMAT + 1)
    until(lambda: worker.log.read_text().count("Taking no batches") == 2)
    rig.broker.announce_job_format(JOB_FORMAT)
    send(rig, "hanging")
    until(lambda: rig.visits)

    family = psutil.Process(worker.process.pid).children(recursive=True)
    for pid in (worker.process.pid, *(process.pid for process in family)):
        os.kill(pid, signal.SIGINT)
    worker.process.wait(60)
    assert [check.check.reason for _, check in Mailboxes(rig.broker.redis).take_answers()] == ["read_timeout"]
    assert {*family}.isdisjoint(processes_of(rig.settings.home))


def test_a_worker_says_so_when_it_can_no_longer_serve_rechecks(rig):
    (worker,) = rig.workers("a")
    children = psutil.Process(worker.process.pid).children()
    (rechecker,) = until(lambda: [child for child in children if child.children()])
    rechecker.kill()
    until(lambda: any("rechecks has ended" in problem for problem in rig.broker.loads([], 60)[0].problems))
