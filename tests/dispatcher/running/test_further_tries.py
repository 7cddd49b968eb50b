"""Tests how the schedule asks for further tries, over whole rounds."""

from collections import Counter
from datetime import UTC, datetime
from itertools import count

import pytest

from dispatcher.planning.hints import load_hints
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.regions import Regions
from dispatcher.running.open_round import OpenRound
from dispatcher.running.rounds import resume_round
from muster_core.method.tries import DAY
from muster_core.records.check import Check
from muster_core.records.jobs import CheckSummary, Report
from muster_core.records.plan import PlannedCheck
from tests.dispatcher.running.test_schedule import DOWN, START, TIMING, UP, Fleet, providers

SILENT = CheckSummary(outcome="down", reason="read_timeout", silent=True, witnessed=True)
LOST = CheckSummary(outcome="unmeasured", reason="resolver_unreachable", silent=True)
UNWITNESSED = CheckSummary(outcome="down", reason="name_not_found", silent=True)
LOGIN = CheckSummary(outcome="gated", reason="login_required")


def tries_in(fleet, start, seen):
    fleet.open(start)
    return len(fleet.finish(lambda *_: seen))


def test_a_server_that_falls_silent_takes_three_tries_then_two_and_after_a_day_one():
    fleet = Fleet(providers(1))
    fleet.finish(lambda *_: UP)
    rounds = [(1800, SILENT), (3600, SILENT), (DAY, SILENT), (DAY + 1800, SILENT), (2 * DAY, UP)]
    assert [tries_in(fleet, START + later, seen) for later, seen in rounds] == [3, 2, 2, 1, 1]
    assert tries_in(fleet, START + 3 * DAY, DOWN) == 2


@pytest.mark.parametrize("fault", [SILENT, UNWITNESSED])
def test_a_blackout_starts_no_server_s_day_of_failing(fault):
    fleet = Fleet(providers(600), "a")
    fleet.finish(lambda *_: UP)
    tries_in(fleet, START + 1800, fault)
    assert {hint.failing_since for hint in fleet.schedule.hints.values()} == {0}


@pytest.mark.parametrize("fault", [SILENT, LOST, UNWITNESSED, DOWN])
def test_all_of_a_cut_region_s_share_is_checked_elsewhere(fault):
    sent = Fleet(providers(600), "abc").finish(lambda region, _: fault if region == "b" else UP)
    assert Counter(Counter(job.url for _, region, job in sent if region != "b").values()) == {1: 600}


def test_what_passed_before_its_region_was_cut_off_is_checked_elsewhere_too():
    fleet = Fleet(providers(600), "abc")
    sent = fleet.finish(lambda region, _: SILENT if region == "b" and fleet.now > START + 15 else UP)
    assert len({job.url for _, region, job in sent if region != "b"}) == 600


@pytest.mark.parametrize(("scheme", "made_again"), [("http", True), ("https", False)])
def test_like_replies_are_taken_for_a_portal_only_without_tls(scheme, made_again):
    fleet = Fleet(providers(60), "ab", scheme=scheme)
    sent = fleet.finish(lambda region, _: LOGIN if region == "b" else UP)
    assert len(sent) - 60 == made_again * sum(region == "b" for _, region, _ in sent)


@pytest.mark.parametrize("fault", [LOST, UNWITNESSED])
def test_a_lone_region_waits_for_its_fault_to_pass_before_it_tries_again(fault):
    first, second, third = (moment for moment, _, _ in Fleet(providers(1), "a").finish(lambda *_: fault))
    assert 30 <= second - first < 36 and 30 <= third - second < 36


def test_workers_that_cannot_keep_up_confirm_failures_before_they_make_new_first_checks():
    """One process takes 15 seconds for each batch, urgent ones first. A new one is released every 5."""
    fleet = Fleet(providers(600), "a", span=1440)
    schedule, queue, made = fleet.schedule, [], Counter()
    failing = {endpoint.url for endpoint in fleet.endpoints[::4]}
    for now in count(START):
        if schedule.take_closed(now):
            break
        schedule.backlogged = {batch.region for batch in queue}
        queue += schedule.release(now, ["a"])
        if queue and now % 15 == 0:
            queue.remove(batch := max(queue, key=lambda batch: batch.urgent))
            urls = [job.url if now + job.delay <= job.deadline else None for job in batch.jobs]
            made.update(filter(None, urls))
            results = [url and (DOWN if url in failing else UP) for url in urls]
            schedule.absorb(Report(batch=batch.id, results=results), now)

    assert 100 < len(made) < 500
    assert {made[url] for url in failing} == {0, 2}


def test_localhost_is_no_witness_for_the_resolver():
    fleet = Fleet(["localhost", "a.test"], "a")
    fleet.finish(lambda _, job: UP if job.host == "localhost" else UNWITNESSED)
    assert {hint.failing_since for hint in fleet.schedule.hints.values()} == {0}


def test_a_region_on_trial_makes_its_own_checks_from_the_round_s_first_batch():
    fleet = Fleet(providers(1))
    fleet.finish(lambda *_: UP)
    fleet.now = start = START + 1800
    check = PendingCheck(fleet.endpoints[0], start, "b", due=start)
    fleet.schedule.open(OpenRound(start, TIMING, Regions(["a"], ["b"]), 1), [check], start)
    assert [region for _, region, _ in fleet.finish(lambda *_: UP)] == ["b"]


def test_a_successor_makes_the_tries_that_a_round_still_lacks(store):
    up, reply = {"outcome": "up"}, {"outcome": "down", "reason": "server_error", "first_byte_ms": 9}
    silent = {"outcome": "down", "reason": "connection_reset", "witnessed": True}
    cases = [
        # The last round, this round's tries from a and then b, and the attempts that are left.
        (up, [], [1, 2, 3]),
        (up, [up], []),
        (up, [reply, up], []),
        (up, [reply], [2]),
        (up, [reply, reply], []),
        (up, [silent], [2, 3]),
        (up, [silent, silent], [3]),
        (up, [silent | {"first_byte_ms": 9}, silent], []),
        (reply, [silent], [2]),
        (reply, [silent, silent], []),
        (reply, [silent | {"witnessed": False}], [2, 3]),
        (reply, [{"outcome": "unmeasured", "reason": "probe_stalled"}], [2, 3]),
        (up, [{"outcome": "unmeasured", "reason": "throttled"}], []),
    ]
    fleet, start = Fleet(providers(len(cases))), START + 1800
    fleet.finish(lambda *_: UP)
    before, at = (datetime.fromtimestamp(moment, UTC) for moment in (START, start))
    checks = []
    for endpoint, (last, made, _) in zip(fleet.endpoints, cases, strict=True):
        checks.append(Check(url=endpoint.url, round=before, region="a", attempt=1, checked_at=before, **last))
        checks += [
            Check(url=endpoint.url, round=at, region=region, attempt=attempt, checked_at=at, **seen)
            for attempt, region, seen in zip((1, 2), "ab", made, strict=False)
        ]
    store.insert("raw_checks", checks)
    store.insert("raw_planned_checks", [PlannedCheck(one.url, at, "a", "", "") for one in fleet.endpoints])

    fleet.now = start + 100
    fleet.schedule.hints.update(load_hints(store, START, fleet.now))
    round = OpenRound(start, TIMING, Regions(fleet.regions), len(cases))
    resume_round(fleet.schedule, store, round, fleet.endpoints, fleet.now)
    sent = fleet.finish(lambda *_: SILENT)

    attempts = [[job.attempt for _, _, job in sent if job.url == one.url] for one in fleet.endpoints]
    assert attempts == [left for _, _, left in cases]
    assert {region for _, region, job in sent if job.url == fleet.endpoints[3].url} == {"b"}
