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
def test_sudden_faults_are_discounted_and_clean_rounds_are_not(regions):
    shape = Shape(2000, regions, seed=101, days=12)
    runs = [score(shape, faults.sudden)]
    caught, false = measures.caught(runs, "muster"), measures.false_discounts(runs, "muster")
    assert caught.count >= 0.99 * caught.total > 100
    assert false.count <= false.total / 1000
    assert measures.caused_by_providers([shape], runs)["muster"][0] == 0
    assert measures.blamed_per_million(runs, "muster") < measures.blamed_per_million(runs, "none") / 10


def test_a_small_catalog_has_its_blackouts_caught():
    runs = [score(Shape(50, 3, seed=101, days=12), faults.sudden)]
    caught = measures.blackouts_caught(runs, "muster")
    assert caught.count == caught.total > 100
    assert measures.false_discounts(runs, "muster").count <= 1


def test_the_store_gives_the_figures_that_the_proof_works_out(store):
    shape = Shape(300, 3, seed=101, days=3)
    load(store, shape, faults.sudden)
    analyze(store)
    tallies = score(shape, faults.sudden).tallies
    assert differences(store, shape, tallies["muster"]) == (0, 0)
    assert min(differences(store, shape, tallies["none"])) > 0
