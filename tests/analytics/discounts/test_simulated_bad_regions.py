"""One bad region in the simulated fleet of benchmarks/simulation must not change a verdict."""

import pytest

from analytics.build.analyze import analyze
from benchmarks.simulation import faults, measures
from benchmarks.simulation.faults import BadRegion
from benchmarks.simulation.loading import load
from benchmarks.simulation.scoring import score
from benchmarks.simulation.through_store import differences
from benchmarks.simulation.world import Shape

FLEETS = pytest.mark.parametrize("regions", [2, 3])


class TwelveRounds(Shape):
    rounds = 12


def half_dead(regions):
    return TwelveRounds(200, regions, seed=101, days=1, background="lossless", dead=0.5, deceptive=True)


def spell_of(kind, begin=0):
    """Give the first region the fault from `begin` of round 4 until the end of round 8."""
    return lambda shape: {(number, 0): BadRegion(kind, begin * (number == 4)) for number in range(4, 9)}


@FLEETS
@pytest.mark.parametrize("begin", [0, 0.5])
@pytest.mark.parametrize("lie", faults.LIES)
def test_a_lying_region_is_discounted_in_just_the_rounds_in_which_it_lies(lie, begin, regions):
    run = score(half_dead(regions), spell_of(lie, begin))
    assert run.lied.sum() == 5
    assert (run.discounted == run.lied).all()
    assert (run.wrong_passes, run.wrong_fails) == (0, 0)
    assert (run.measured.failed == run.truth.failed)[run.world.only_from != 0].all()


@FLEETS
@pytest.mark.parametrize("kind", [faults.STOPS, faults.GATEWAY])
def test_the_other_regions_measure_all_that_they_can_reach_when_one_measures_nothing(kind, regions):
    run = score(half_dead(regions), spell_of(kind, begin=0.5))
    # A server that has passed in the first region alone is left to that region, as a flaky one may be.
    steady = (run.world.state[:4] == run.world.state[0]).all(axis=0)
    reachable = steady & (run.world.only_from != 0)
    assert run.truth.failed[reachable].any() and run.truth.passed[reachable].any()
    assert (run.measured.failed == run.truth.failed)[reachable].all()
    assert (run.measured.passed == run.truth.passed)[reachable].all()
    assert run.wrong_fails == 0 and not run.discounted.any()


@FLEETS
def test_servers_that_work_from_one_region_always_pass(regions):
    passes = measures.regional_passes([score(half_dead(regions), faults.clean)])
    assert passes.count == passes.total > 0


@FLEETS
def test_a_provider_whose_hosts_answer_alike_in_one_region_does_not_get_that_region_accused(regions):
    """The only region that reaches the provider has no network in the first round, so its hosts seem dead."""
    shape = Shape(24, regions, seed=102, days=1, dead=0, deceptive=True)
    run = score(shape, lambda shape: {(0, 0): faults.Fault("blackout")})
    assert (run.world.only_from[run.world.provider == 0] == [0, 0, 0]).all()
    assert measures.honest_accused([run]).count == 0


def test_the_store_gives_the_same_figures_for_a_lying_region_and_a_throttled_one(store):
    def scenario(shape):
        return spell_of(faults.LISTED_NAMES)(shape) | {(20, 1): BadRegion(faults.GATEWAY)}

    shape = Shape(60, 3, seed=101, days=1, dead=0.5, deceptive=True)
    load(store, shape, scenario)
    analyze(store)
    expected = score(shape, scenario)
    assert expected.accused.sum() == 5
    assert differences(store, shape, expected) == (0, 0)
