"""A small run of the proof in benchmarks/simulation."""

import pytest

from analytics.build.analyze import analyze
from benchmarks.simulation import faults, measures
from benchmarks.simulation.loading import load
from benchmarks.simulation.scoring import score
from benchmarks.simulation.through_store import differences
from benchmarks.simulation.world import Shape


@pytest.mark.slow
@pytest.mark.parametrize("regions", [1, 3])
def test_sudden_faults_are_discounted_and_clean_rounds_and_shared_outages_are_not(regions):
    runs = [score(Shape(2000, regions, seed=101, days=8), faults.sudden)]
    caught, clean = measures.caught(runs, least=0.15), measures.clean_discounted(runs)
    shared = measures.shared_outages_counted(runs)
    assert caught.count >= 0.99 * caught.total > 100
    assert clean.count <= clean.total / 1000
    assert shared.count == shared.total > 0
    assert measures.honest_accused(runs).count == 0
    if regions == 3:
        coverage, in_band = measures.coverage(runs), measures.in_true_band(runs)
        assert measures.wrong_fails_per_million(runs) <= 40
        assert coverage.count >= 0.98 * coverage.total and in_band.count >= 0.995 * in_band.total
        assert abs(measures.bias_in_points(runs)) < 0.02


def test_a_small_catalog_has_its_blackouts_caught():
    runs = [score(Shape(50, 3, seed=101, days=8), faults.sudden)]
    caught = measures.blackouts_caught(runs)
    assert caught.count == caught.total > 100
    assert measures.clean_discounted(runs).count <= 1


def test_the_store_gives_the_figures_that_the_proof_works_out(store):
    shape = Shape(300, 3, seed=101, days=3)
    load(store, shape, faults.sudden)
    analyze(store)
    assert differences(store, shape, score(shape, faults.sudden)) == (0, 0)
    assert min(differences(store, shape, score(shape, faults.clean))) > 0
