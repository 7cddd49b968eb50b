"""python -m benchmarks.simulation: the figures of docs/discount-proof.md."""

import itertools
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import click
import numpy as np
import psutil

from analytics.build.analyze import analyze
from analytics.discounts import mass_failure
from benchmarks.simulation import faults, measures
from benchmarks.simulation.loading import load_in_steps
from benchmarks.simulation.scoring import DETECTORS, score
from benchmarks.simulation.through_store import differences
from benchmarks.simulation.world import ROUNDS_A_DAY, Shape
from muster.local.clickhouse import embedded_store
from muster_core.store.client import Store
from muster_core.store.schema import migrate

TUNING_SEEDS = range(1, 5)
FIRST_REPORTED_SEED = 201

endpoints_option = click.option("--endpoints", default=2000, show_default=True)
regions_option = click.option("--regions", default=3, show_default=True)
seeds_option = click.option("--seeds", default=5, show_default=True, help="How many, from 201 on.")


@click.group()
def main():
    """Prove the discounts against a simulated fleet whose truth is known."""


@main.command()
def tune():
    """Compare margins, on seeds that no reported figure uses."""
    for background, margin in itertools.product((0.01, 0.02), (0.05, 0.06, 0.07, 0.08, 0.09)):
        shapes = [
            Shape(2000, regions, seed, background=background) for regions in (1, 3) for seed in TUNING_SEEDS
        ]
        with patch.object(mass_failure, "MARGIN", margin):
            runs = [score(shape, faults.sudden) for shape in shapes]
        row(background, margin, measures.caught(runs, "muster"), measures.false_discounts(runs, "muster"))


@main.command()
@endpoints_option
@regions_option
@seeds_option
@click.option("--background", default=0.01, show_default=True)
def prove(endpoints, regions, seeds, background):
    """The targets, for each detector."""
    shapes = reported_shapes(endpoints, regions, seeds, background=background)
    sudden = [score(shape, faults.sudden) for shape in shapes]
    row("", *DETECTORS)
    for measure in (measures.caught, measures.blackouts_caught, measures.false_discounts):
        row(measure.__name__, *(measure(sudden, detector) for detector in DETECTORS))
    row("caused_by_providers (clean, faulty)", *measures.caused_by_providers(shapes, sudden).values())
    row("blamed_per_million", *(f"{measures.blamed_per_million(sudden, name):,.0f}" for name in DETECTORS))
    row("in_true_band, sudden", *(measures.in_true_band(sudden, detector) for detector in DETECTORS))
    if regions > 1:
        dark = [score(shape, faults.blackouts) for shape in shapes]
        row("in_true_band, blackouts", *(measures.in_true_band(dark, detector) for detector in DETECTORS))
        row("the same, by seed", *(f"{run.in_true_band('muster').mean():.2%}" for run in dark))
    for least, below in itertools.pairwise((0.02, 0.06, 0.08, 0.1, 0.2, 0.4, 0.6, 1.01)):
        row(f"caught, from {least:.0%}", measures.caught(sudden, "muster", least, below))
    hits = np.concatenate([run.hit[run.tallies["muster"].discounted & (run.kind != "")] for run in sudden])
    missed = np.concatenate([run.hit[~run.tallies["muster"].discounted] for run in sudden])
    row("smallest caught, largest missed", f"{hits.min():.1%}", f"{missed.max():.1%}")


@main.command()
@endpoints_option
@regions_option
@seeds_option
def creep(endpoints, regions, seeds):
    """Faults that never come suddenly."""
    row("", "discounted", *(f"{name}: in true band, blamed per million" for name in DETECTORS))
    for scenario in (faults.unreachable, faults.ramp, faults.noisy_ramp):
        runs = [score(shape, scenario) for shape in reported_shapes(endpoints, regions, seeds)]
        harm = [
            f"{measures.in_true_band(runs, name)}, {measures.blamed_per_million(runs, name):,.0f}"
            for name in DETECTORS
        ]
        row(scenario.__name__, measures.faulty_discounted(runs, "muster"), *harm)


@main.command()
@endpoints_option
@regions_option
@click.option("--scenario", type=click.Choice(list(faults.SCENARIOS)), default="sudden", show_default=True)
def store(endpoints, regions, scenario):
    """Run seed 201 through ClickHouse and `analyze`, and compare that with what `prove` works out."""
    shape = Shape(endpoints, regions, FIRST_REPORTED_SEED)
    expected = score(shape, faults.SCENARIOS[scenario]).tallies["muster"]
    steps = [ROUNDS_A_DAY] * (shape.days - 1) + [ROUNDS_A_DAY - 1, 1]
    with (
        tempfile.TemporaryDirectory() as home,
        embedded_store(Path(home)) as urls,
        Store(urls.write) as server,
    ):
        migrate(server)
        loading = load_in_steps(server, shape, faults.SCENARIOS[scenario], steps)
        list(itertools.islice(loading, shape.days))
        row("checks", f"{server.value('SELECT count() FROM raw_checks'):,}")
        timed("all days from nothing", server)
        next(loading)
        timed("one more round", server)
        timed("nothing new", server)
        discounts, counts = differences(server, shape, expected)
    row("discounts that differ", discounts, "endpoints that differ", counts)
    if discounts or counts:
        raise SystemExit(1)


def reported_shapes(endpoints, regions, seeds, **more):
    return [Shape(endpoints, regions, FIRST_REPORTED_SEED + seed, **more) for seed in range(seeds)]


def timed(what, server):
    """CPU time is the client's and the server's. Unlike the clock, it says something on a busy machine."""

    def cpu():
        return time.process_time() + sum(
            sum(child.cpu_times()[:2]) for child in psutil.Process().children(True)
        )

    clock, used = time.perf_counter(), cpu()
    analyze(server)
    row(what, f"{time.perf_counter() - clock:.2f} s", f"{cpu() - used:.2f} s of CPU")


def row(*cells):
    click.echo(" | ".join(map(str, cells)))


if __name__ == "__main__":
    main()
