"""A partner's region never gets a job for an endpoint that is private or has a credential."""

import pytest

from dispatcher.running.region_rest import OVERLOADED
from muster_core.catalog.access import Access, Login
from muster_core.records.jobs import CheckSummary
from tests.dispatcher.running.regions import (
    DOWN,
    SILENT,
    THROTTLED,
    TIMING,
    Regional,
    named,
    served_by,
    truth,
)

ASLEEP = CheckSummary(outcome="down", reason="waking_up", waking=True)
LOST = CheckSummary(outcome="unmeasured", reason="probe_stalled")
BLOCKED = CheckSummary(outcome="unmeasured", reason="edge_blocked")
EVERY_RESULT = pytest.mark.parametrize(
    "seen", [served_by("x"), DOWN, SILENT, ASLEEP, LOST, BLOCKED, THROTTLED]
)
UNSHAREABLE = [
    *named("own-private", 8, known_public=False),
    *named("own-key", 8, secret_url="http://own.test/mcp?key=secret"),
    *named("own-login", 8, access=Access(login=Login(url_key=True))),
    *named("own-pinned", 2, known_public=False, access=Access(regions=("p",))),
]


def fleet_of(regions):
    fleet = Regional([*named("live", 20), *named("dead", 6), *UNSHAREABLE], regions, robots_read=False)
    fleet.join_as_partner("p")
    return fleet


def own_get(seen):
    return lambda region, job: seen if job.host.startswith("own") else truth(region, job)


def assert_kept_apart(fleet):
    jobs = fleet.jobs_in("p")
    assert jobs
    assert not [job.url for job in jobs if job.host.startswith("own") or job.login or not job.public_only]


@EVERY_RESULT
@pytest.mark.parametrize("on_trial", [[], ["p"], ["a"]])
def test_in_any_try_or_trial(seen, on_trial):
    fleet = fleet_of("ap")
    fleet.on_trial, fleet.schedule.baselines.reputations.liars = (
        on_trial,
        {region: {2} for region in on_trial},
    )
    for _ in range(3):
        fleet.run(own_get(seen))
        assert_kept_apart(fleet)


def test_the_own_region_settles_a_private_failure_alone():
    assert fleet_of("ap").run(own_get(DOWN)) == {"pass": 20, "fail": 30, "unmeasured": 2}


@EVERY_RESULT
def test_when_it_joins_in_mid_round_and_the_own_region_stops(seen):
    fleet = Regional([*named("live", 20), *UNSHAREABLE], "a", robots_read=False)
    fleet.open()
    for _ in range(5):
        fleet.step(own_get(seen))
    fleet.join_as_partner("p")
    fleet.live.append("p")
    for _ in range(5):
        fleet.step(own_get(seen))
    fleet.live.remove("a")
    fleet.finish(own_get(seen))
    assert_kept_apart(fleet)


def test_when_it_is_the_only_live_region():
    fleet = fleet_of("p")
    assert fleet.run() == {"pass": 20, "fail": 6, "unmeasured": len(UNSHAREABLE)}
    assert_kept_apart(fleet)


def test_when_the_own_region_rests():
    fleet = fleet_of("ap")
    fleet.open()
    fleet.schedule.rests.rest("a", OVERLOADED, fleet.now + TIMING.round_seconds)
    assert fleet.finish() == {"pass": 44, "fail": 6, "unmeasured": 2}
    assert_kept_apart(fleet)


def test_when_the_own_region_is_cut_off():
    fleet = fleet_of("ap")
    fleet.run()
    fleet.run(lambda region, job: SILENT if region == "a" else truth(region, job))
    assert_kept_apart(fleet)


@pytest.mark.parametrize("regions", ["p", "pz"])
def test_in_the_daily_read_of_a_robots_txt_that_forbids_the_endpoint(regions):
    fleet = fleet_of("pz")
    fleet.rules = "User-agent: MusterProbe\nDisallow: /"
    fleet.run()
    fleet.start, fleet.live = fleet.start + 86_400, list(regions)
    fleet.run()
    assert "robots" in {job.kind for job in fleet.jobs_in("p")}
    assert_kept_apart(fleet)
