"""A region that passes dead servers is discounted, and a server that only one region reaches still passes."""

import pytest
from msgspec.structs import replace

from muster_core.records.jobs import CheckSummary
from tests.dispatcher.running.regions import DOWN, SILENT, Regional, named, served_by, truth

RIGHT = {"pass": 30, "fail": 12}
FLEETS = pytest.mark.parametrize("regions", ["ab", "abc"])


def for_every_name(region, job):
    if region == "b":
        return replace(served_by("impostor"), resolver="lying")
    return replace(truth(region, job), resolver="honest")


def for_listed_names(region, job):
    return replace(served_by("impostor") if region == "b" else truth(region, job), resolver="honest")


def with_made_up_passes(region, job):
    return CheckSummary(outcome="up") if region == "b" else truth(region, job)


def behind_a_proxy_that_passes_everything(region, job):
    return served_by(job.host) if region == "b" else truth(region, job)


def all_up(region, job):
    return served_by(job.host)


def fleet_of(regions, *more, dead=12):
    return Regional([*named("live", 30), *named("dead", dead), *more], regions)


def only_from_b(elsewhere=DOWN, server=None, otherwise=truth):
    def answer(region, job):
        if not job.host.startswith("near"):
            return otherwise(region, job)
        return served_by(server or job.host) if region == "b" else elsewhere

    return answer


@FLEETS
@pytest.mark.parametrize("liar", [for_every_name, for_listed_names])
@pytest.mark.parametrize("honest_rounds", [0, 2])
def test_a_lying_resolver_changes_no_verdict_in_any_round(regions, liar, honest_rounds):
    fleet = fleet_of(regions)
    for _ in range(honest_rounds):
        assert (fleet.run(), fleet.discounted) == (RIGHT, set())
    for _ in range(4):
        assert (fleet.run(liar), fleet.discounted) == (RIGHT, {"b"})
        assert len(fleet.decisions) == 1


@FLEETS
@pytest.mark.parametrize("liar", [with_made_up_passes, behind_a_proxy_that_passes_everything])
@pytest.mark.parametrize("at_first, dead", [(all_up, 12), (truth, 60)])
def test_a_region_that_revives_many_providers_is_caught_whoever_answered(regions, liar, at_first, dead):
    if (regions, liar) == ("ab", with_made_up_passes):
        dead = 60  # These passes claim a certificate, so one other region needs many of them as evidence.
    fleet = Regional([*named("live", 90), *named("dead", dead)], regions)
    for answer in (at_first, at_first, truth):
        fleet.run(answer)
    assert (fleet.run(liar), fleet.discounted) == ({"pass": 90, "fail": dead}, {"b"})


@FLEETS
def test_a_lie_that_begins_in_mid_round_is_not_hidden_by_the_honest_checks_before_it(regions):
    fleet = Regional([*named("live", 90), *named("dead", 60)], regions)
    fleet.run()
    fleet.open()
    while fleet.now < fleet.start + 60:
        fleet.step()
    assert (fleet.finish(for_listed_names), fleet.discounted) == ({"pass": 90, "fail": 60}, {"b"})


def test_the_known_answer_catches_a_liar_when_no_server_is_down():
    fleet = fleet_of("ab", dead=0)
    assert (fleet.run(for_every_name), fleet.discounted) == ({"pass": 30}, {"b"})


def test_a_network_in_which_every_resolver_answers_every_name_is_not_discounted():
    fleet = fleet_of("ab")
    assert fleet.run(lambda region, job: replace(truth(region, job), resolver="lying")) == RIGHT
    assert not fleet.discounted


@FLEETS
@pytest.mark.parametrize(
    "liar", [for_every_name, for_listed_names, with_made_up_passes, behind_a_proxy_that_passes_everything]
)
def test_a_liar_stays_discounted_on_trial_and_is_let_back_once_cured(regions, liar):
    fleet = fleet_of(regions, dead=30)
    fleet.run(all_up)
    fleet.run(all_up)
    right = fleet.run()
    fleet.run(liar)
    fleet.on_trial = ["b"]
    for _ in range(4):
        assert (fleet.run(liar), fleet.discounted) == (right, {"b"})
    assert (fleet.run(), fleet.discounted) == (right, set())
    assert not fleet.schedule.baselines.reputations.liars


@FLEETS
def test_a_cured_liar_is_not_held_back_by_a_server_that_only_it_can_reach(regions):
    fleet = fleet_of(regions, *named("near", 1))
    fleet.run(only_from_b())
    for _ in range(3):
        fleet.run(only_from_b(server="impostor", otherwise=for_listed_names))
        assert fleet.discounted == {"b"}
    fleet.endpoints = [*named("live", 30), *named("near", 1)]
    for _ in range(3):
        assert (fleet.run(only_from_b()), fleet.discounted) == ({"pass": 31}, set())


@FLEETS
def test_a_liar_s_passes_leave_nothing_in_the_hints(regions):
    fleet = fleet_of(regions, dead=4)

    def answer(region, job):
        seen = for_every_name(region, job)
        return SILENT if seen.outcome == "down" else seen

    fleet.run(answer)
    assert fleet.discounted == {"b"}
    for endpoint in named("dead", 4):
        hint = fleet.schedule.hints[endpoint.url]
        assert (hint.passing, hint.failing_since) == (False, fleet.start)
        assert not hint.reached_from | hint.hidden_from


@FLEETS
@pytest.mark.parametrize("elsewhere", [DOWN, SILENT])
@pytest.mark.parametrize("count", [1, 8])
@pytest.mark.parametrize("dead", [0, 12])
@pytest.mark.parametrize("rounds_without_b", [0, 2])
def test_servers_that_work_from_only_one_region_pass(regions, elsewhere, count, dead, rounds_without_b):
    fleet = fleet_of(regions, *named("near", count), dead=dead)
    fleet.live.remove("b")
    for _ in range(rounds_without_b):
        fleet.run(only_from_b(elsewhere))
    fleet.live = list(regions)
    for number in range(1, 6):
        verdicts = fleet.run(only_from_b(elsewhere))
        assert not fleet.discounted
        # Two other regions can settle a failure, until the rotation has taken the endpoint to b once.
        if number >= len(regions):
            assert (verdicts["pass"], verdicts.get("fail", 0)) == (30 + count, dead)


@FLEETS
@pytest.mark.parametrize(
    "hosts",
    [
        {"provider": "corp.test", "known_public": False},
        {"provider": "corp.test", "known_public": True},
        {"known_public": False},
    ],
    ids=["one private provider", "one public provider", "many private providers"],
)
def test_hosts_behind_one_gateway_pass_from_a_region_that_joins_their_network(regions, hosts):
    fleet = fleet_of(regions, *named("near", 8, **hosts), dead=0)
    fleet.live.remove("b")
    assert fleet.run(only_from_b()) == {"pass": 30, "fail": 8}
    fleet.live = list(regions)
    for _ in range(3):
        verdicts = fleet.run(only_from_b(server="gateway"))
        assert not fleet.discounted
    assert verdicts == {"pass": 38}


@FLEETS
def test_a_lie_about_private_servers_is_caught_when_other_regions_reach_the_server_that_answers(regions):
    fleet = Regional(
        [*named("live", 30, known_public=False), *named("dead", 12, known_public=False)], regions
    )
    fleet.run()
    assert (fleet.run(for_listed_names), fleet.discounted) == (RIGHT, {"b"})


def test_servers_that_come_back_over_tls_for_only_one_of_two_regions_pass():
    fleet = fleet_of("ab", *named("near", 6), dead=0)
    for _ in range(2):
        fleet.run(all_up)
    assert fleet.run(lambda _, job: DOWN if job.host.startswith("near") else served_by(job.host))["fail"] == 6

    def answer(region, job):
        return DOWN if region == "a" and job.host.startswith("near") else CheckSummary(outcome="up")

    for _ in range(3):
        assert (fleet.run(answer), fleet.discounted) == ({"pass": 36}, set())


@FLEETS
def test_servers_that_really_come_back_together_pass_and_discount_nobody(regions):
    fleet = fleet_of(regions, dead=30)
    fleet.run()
    assert (fleet.run(lambda region, job: served_by("platform")), fleet.discounted) == ({"pass": 60}, set())


def test_a_failed_second_opinion_does_not_leave_the_endpoint_down_when_the_pass_stands():
    fleet = fleet_of("ab", dead=24)
    for answer in (all_up, all_up, truth):
        fleet.run(answer)
    passed, objected = set(), set()

    def flaky_for_one(region, job):
        if job.url in passed and not objected:
            objected.add(job.url)
            return DOWN
        passed.add(job.url)
        return served_by(job.host)

    assert (fleet.run(flaky_for_one), fleet.discounted) == ({"pass": 54}, set())
    hint = fleet.schedule.hints[objected.pop()]
    assert (hint.passing, hint.failing_since) == (True, 0)
