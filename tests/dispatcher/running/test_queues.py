"""The real schedule and real queues. Tests play the worker, and pass the dispatcher's time in."""

import time

import pytest

from dispatcher.running.queues import reconcile
from muster.local.redis import local_redis
from muster_core.broker.client import Broker
from muster_core.broker.queues import queue_of
from muster_core.records.jobs import Batch, Job, Report
from tests.dispatcher.running.test_schedule import DOWN, START, TIMING, Fleet, providers

QUEUE = queue_of("a")


@pytest.fixture
def broker(tmp_path):
    with local_redis(tmp_path) as url, Broker(url) as broker:
        yield broker


@pytest.fixture
def schedule():
    return Fleet(providers(1), "a").schedule


@pytest.fixture
def own(schedule):
    """The dispatcher's batch. It does not expire by itself, by either clock."""
    (batch,) = schedule.release(START, ["a"])
    batch.jobs[0].deadline = time.time() + START
    return batch


def batch_of(id, seconds=3600, kinds=("first",)):
    jobs = [Job(url="", kind=kind, deadline=time.time() + seconds) for kind in kinds]
    return Batch(id=id, region="a", timeout=1, patience=1, jobs=jobs)


def expire(broker, batch):
    broker.redis.zadd(f"{QUEUE}:tickets", {f"{batch.sent_at} {batch.id}": 1}, xx=True)


def survey(schedule, broker, *seconds):
    """How many batches are in flight after each look."""
    return [
        reconcile([schedule], broker.queues, ["a"], ["a"], START + passed) or len(schedule.in_flight)
        for passed in seconds
    ]


def test_only_a_batch_of_urgent_jobs_goes_to_the_priority_queue_and_both_queues_count(broker):
    for id, kinds in {"1": ["first"], "2": ["confirmation"], "3": ["confirmation", "first"]}.items():
        broker.queues.send(batch_of(id, kinds=kinds))
    assert broker.queues.waiting(queue_of("a", urgent=True)).keys() == {"2"}
    assert (broker.redis.llen("muster:queue:a"), broker.loads(["a"], 1)[0].queued) == (2, 3)


def test_a_ticket_is_good_once_and_only_until_it_expires(broker):
    fresh, stale = batch_of("fresh"), batch_of("stale", -1)
    assert broker.queues.send(fresh) and broker.queues.send(stale)
    assert [broker.queues.take_ticket(batch) for batch in (fresh, fresh, stale)] == [True, False, False]


def test_a_batch_is_lost_only_once_it_was_started_whoever_else_has_batches_queued(broker, schedule, own):
    broker.queues.send(own)
    broker.queues.send(batch_of("other"))
    assert survey(schedule, broker, 0, 500) == [1, 1]
    broker.redis.rpop(QUEUE)
    assert broker.queues.take_ticket(own)
    assert survey(schedule, broker, 600, 600 + TIMING.batch_seconds, 601 + TIMING.batch_seconds) == [1, 1, 0]
    assert (broker.queued("a"), *broker.queues.waiting(QUEUE)) == (1, "other")


def test_a_batch_that_a_worker_fetched_and_never_started_is_sent_again_and_cannot_run(broker, schedule, own):
    broker.queues.send(own)
    broker.redis.rpop(QUEUE)
    assert survey(schedule, broker, 0, 49) == [1, 0]
    assert not broker.queues.take_ticket(own)
    assert len(schedule.release(START + 49, ["a"])) == 1


def test_a_dead_region_s_expired_batches_are_purged_and_given_up(broker, schedule, own):
    broker.queues.send(own)
    expire(broker, own)
    assert survey(schedule, broker, 0) == [0]
    assert broker.redis.keys(f"{QUEUE}*") == []


def test_a_stuck_queue_takes_no_more_and_is_not_purged_under_a_live_batch(broker, schedule, own):
    other = batch_of("other")
    broker.queues.send(other)
    broker.queues.send(batch_of("stale", -1))
    assert not broker.queues.send(own)
    assert survey(schedule, broker, 0) == [1]
    assert (broker.queued("a"), *sorted(broker.queues.waiting(QUEUE))) == (2, "other", "stale")

    expire(broker, other)
    assert survey(schedule, broker, 0) == [1]
    assert (broker.queued("a"), *broker.queues.waiting(QUEUE)) == (1, own.id)


def test_a_batch_that_expires_before_it_can_be_sent_is_given_up(broker, schedule, own):
    assert survey(schedule, broker, own.expires_at + 1 - START) == [0]
    assert broker.queued("a") == 0


def test_a_batch_that_waits_in_a_region_without_workers_goes_elsewhere_even_if_it_was_lost_before(
    broker, schedule, own
):
    schedule.give_up(own.id, START)
    (again,) = schedule.release(START + 5, ["a"])
    again.jobs[0].deadline = own.expires_at
    broker.queues.send(again)
    for _ in range(2):
        reconcile([schedule], broker.queues, ["a"], ["b"], START + 5)
    assert broker.queued("a") == 0
    assert [batch.region for batch in schedule.release(START + 10, ["b"])] == ["b"]


def test_a_started_batch_is_lost_with_its_region_s_last_worker(broker, schedule, own):
    broker.queues.send(own)
    broker.redis.rpop(QUEUE)
    assert survey(schedule, broker, 0, TIMING.silence + 1) == [1, 1]
    reconcile([schedule], broker.queues, ["a"], ["b"], START + TIMING.silence + 1)
    assert [batch.region for batch in schedule.release(START + 40, ["b"])] == ["b"]


@pytest.mark.parametrize("started", [True, False])
def test_confirmations_get_a_batch_of_their_own_only_where_batches_wait(broker, started):
    fleet = Fleet(providers(600), "a")
    (failed,) = fleet.schedule.release(START, ["a"])
    fleet.schedule.absorb(Report(batch=failed.id, results=[DOWN] * len(failed.jobs)), START + 5)
    (batch,) = fleet.schedule.release(START + 5, ["a"])
    batch.jobs[0].deadline = time.time() + START
    broker.queues.send(batch)
    if started:
        assert broker.queues.take_ticket(batch)
    survey(fleet.schedule, broker, 6)
    kinds = [{job.kind for job in batch.jobs} for batch in fleet.schedule.release(START + 10, ["a"])]
    assert sorted(map(sorted, kinds)) == (
        [["confirmation", "first"]] if started else [["confirmation"], ["first"]]
    )
