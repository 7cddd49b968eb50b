"""The other regions take over from a region that stops, is overloaded, or gets 429 to everything."""

import pytest
from msgspec.structs import replace

from dispatcher.running.region_rest import OVERLOADED, WALLED
from muster_core.catalog.access import Access
from muster_core.records.jobs import Report
from tests.dispatcher.running.regions import DOWN, THROTTLED, TIMING, Regional, named, served_by, truth

RIGHT = {"pass": 80, "fail": 20}


def fleet_of(regions="ab", *more):
    return Regional([*named("live", 80), *named("dead", 20), *more], regions)


def resting(fleet):
    return fleet.schedule.rests.at(fleet.now, fleet.live)


def behind_a_gateway(region, job):
    return THROTTLED if region == "b" else truth(region, job)


@pytest.mark.parametrize("regions", ["ab", "abc"])
@pytest.mark.parametrize("on_trial", [[], ["b"]])
@pytest.mark.parametrize("steps", [1, 4, 9, 15])
def test_the_failures_of_a_round_are_settled_when_a_region_stops(regions, on_trial, steps):
    fleet = fleet_of(regions)
    fleet.on_trial = on_trial
    fleet.open()
    for _ in range(steps):
        fleet.step()
    lost = []
    for _ in range(6):  # The dispatcher does not know yet that the region has stopped.
        for batch in fleet.schedule.release(fleet.now, [*fleet.live]):
            lost.append(batch) if batch.region == "b" else fleet.answer(batch, truth)
        fleet.now += TIMING.window
    fleet.live.remove("b")
    for batch in lost:
        fleet.schedule.give_up(batch.id, fleet.now)
    assert fleet.finish() == RIGHT


def test_the_late_rows_of_a_region_that_was_cut_off_cannot_replace_another_region_s():
    fleet = fleet_of("ab")
    fleet.open()
    lost = [batch for batch in fleet.schedule.release(fleet.now, ["a", "b"]) if batch.region == "b"]
    fleet.live.remove("b")
    for batch in lost:
        fleet.schedule.give_up(batch.id, fleet.now, cut_off=True)
    fleet.finish()
    given = {(job.url, job.attempt) for batch in lost for job in batch.jobs}
    again = {(job.url, job.attempt) for batch in fleet.batches if batch.region == "a" for job in batch.jobs}
    assert given and {(url, 2) for url, _ in given} <= again and given.isdisjoint(again)


@pytest.mark.parametrize("regions", ["ab", "abc"])
def test_a_region_that_gets_only_429s_loses_its_holds_and_its_checks(regions):
    fleet = fleet_of(regions)
    fleet.open()
    while not resting(fleet):
        fleet.step(behind_a_gateway)
    assert resting(fleet) == {"b": WALLED}
    assert fleet.finish(behind_a_gateway) == RIGHT
    held = {
        job.host
        for batch in fleet.batches
        if batch.region == "b" and batch.shares_holds
        for job in batch.jobs
    }
    assert {*fleet.void_holds} == held

    assert fleet.run(behind_a_gateway) == RIGHT
    assert all(batch.shares_holds == (batch.region != "b") for batch in fleet.batches)

    assert fleet.run() == RIGHT
    assert fleet.batches[-1].shares_holds and len(fleet.jobs_in("b")) > 25


def test_a_list_with_one_host_is_measured_although_one_region_gets_only_429s():
    fleet = Regional(named("live", 40, host="gateway.test", provider="gateway.test"))
    assert fleet.run(behind_a_gateway) == {"pass": 40}
    assert {*fleet.void_holds} == {"gateway.test"}


@pytest.mark.parametrize("others, busy", [(80, 1), (80, 5), (0, 1), (0, 40)])
def test_servers_that_answer_429_to_every_region_hold_every_region(others, busy):
    fleet = Regional([*named("live", others), *named("busy", busy)])
    for _ in range(6):
        fleet.run(lambda region, job: THROTTLED if job.host.startswith("busy") else truth(region, job))
    assert all(batch.shares_holds for batch in fleet.batches) and not fleet.void_holds
    assert {len(rows) for rows in fleet.rows.values()} == {1}


def test_a_server_s_own_429_is_not_dropped_with_the_holds_of_a_region_behind_a_gateway():
    fleet = Regional([*named("live", 10), *named("busy", 100, host="busy.test", provider="busy.test")])
    fleet.open()

    def answer(region, job):
        return THROTTLED if job.host == "busy.test" else behind_a_gateway(region, job)

    fleet.finish(answer)
    assert fleet.void_holds and "busy.test" not in fleet.void_holds


def test_a_lagging_region_rests_and_gets_checks_again_afterwards():
    fleet = fleet_of()
    fleet.lag = {"b": 2.4}
    fleet.open()
    while not resting(fleet):
        fleet.step()
    assert resting(fleet) == {"b": OVERLOADED}
    given, fleet.lag = len(fleet.jobs_in("b")), {}
    while resting(fleet):
        fleet.step()
    assert len(fleet.jobs_in("b")) == given
    assert fleet.finish() == RIGHT
    assert len(fleet.jobs_in("b")) > given


@pytest.mark.parametrize("regions", ["a", "ab"])
def test_no_region_rests_when_all_of_them_lag(regions):
    fleet = fleet_of(regions)
    fleet.lag = dict.fromkeys(regions, 2.4)
    assert fleet.run() == RIGHT
    assert not resting(fleet)


@pytest.mark.parametrize("regions", ["ab", "abc"])
def test_a_resting_region_keeps_the_checks_that_no_other_region_can_make(regions):
    fleet = fleet_of(regions, *named("pinned", 1, access=Access(regions=("b",))), *named("near", 1))

    def answer(region, job):
        return (
            served_by("b")
            if region == "b" and "near" in job.host
            else DOWN
            if "near" in job.host
            else truth(region, job)
        )

    for _ in regions:
        fleet.run(answer)
    fleet.open()
    fleet.schedule.rests.rest("b", OVERLOADED, fleet.now + TIMING.round_seconds)
    assert fleet.finish(answer) == {"pass": 82, "fail": 20}
    assert {job.host for job in fleet.jobs_in("b")} == {"pinned-0.test", "near-0.test"}


@pytest.mark.parametrize("wrong", [{"results": []}, {"addresses": [[]] * 99}, {"region": "other"}])
def test_a_report_that_does_not_fit_its_batch_is_skipped_and_logged(wrong, caplog):
    fleet = Regional(named("live", 1), "a")
    fleet.open()
    (batch,) = fleet.schedule.release(fleet.now + 100, ["a"]) or fleet.schedule.release(
        fleet.now + 200, ["a"]
    )
    fleet.schedule.absorb(replace(Report(batch=batch.id, results=[DOWN]), **wrong), fleet.now)
    assert "does not fit" in caplog.text
    fleet.answer(batch, truth)
    assert fleet.finish() == {"pass": 1}
