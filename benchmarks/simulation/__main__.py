"""Prints the figures of docs/reference/discount-proof.md. Run it as `python -m benchmarks.simulation`."""

import itertools
import tempfile
import time
from pathlib import Path

import click
import psutil

from analytics.build.analyze import analyze
from benchmarks.simulation import faults, measures
from benchmarks.simulation.loading import load_in_steps
from benchmarks.simulation.scoring import score
from benchmarks.simulation.through_store import differences
from benchmarks.simulation.world import BACKGROUNDS, DEAD, ROUNDS_A_DAY, Shape
from muster.local.clickhouse import embedded_store
from muster_core.store.client import Store
from muster_core.store.schema import migrate

FIRST_REPORTED_SEED = 201

endpoints_option = click.option("--endpoints", default=2000, show_default=True)
regions_option = click.option("--regions", default=3, show_default=True)
days_option = click.option("--days", type=click.IntRange(3, 30), default=30, show_default=True)
seeds_option = click.option("--seeds", default=5, show_default=True, help="How many.")
first_seed_option = click.option("--first-seed", default=FIRST_REPORTED_SEED, show_default=True)
scenario_option = click.option(
    "--scenario", type=click.Choice(list(faults.SCENARIOS)), default="sudden", show_default=True
)


@click.group()
def main():
    """Prove the method against a simulated fleet whose truth is known."""


@main.command()
@endpoints_option
@regions_option
@days_option
@seeds_option
@first_seed_option
@click.option("--background", type=click.Choice(list(BACKGROUNDS)), default="noisy", show_default=True)
@scenario_option
def prove(endpoints, regions, days, seeds, first_seed, background, scenario):
    """Simulate a fleet with each seed, and print every measure over all the runs."""
    shapes = [Shape(endpoints, regions, first_seed + seed, days, background) for seed in range(seeds)]
    report([score(shape, faults.SCENARIOS[scenario]) for shape in shapes])


@main.command("bad-regions")
@endpoints_option
@regions_option
@days_option
@seeds_option
@first_seed_option
@click.option("--dead", default=DEAD, show_default=True, help="The share of servers that never work.")
@click.argument("scenarios", nargs=-1, type=click.Choice(list(faults.SCENARIOS)))
def bad_regions(endpoints, regions, days, seeds, first_seed, dead, scenarios):
    """Print a row of figures for each way in which one region can go bad, or for the given SCENARIOS."""
    shapes = [
        Shape(endpoints, regions, first_seed + seed, days, dead=dead, deceptive=True) for seed in range(seeds)
    ]
    rates = (measures.wrong_passes_per_million, measures.wrong_fails_per_million, measures.bias_in_points)
    shares = (measures.coverage, measures.lies_caught, measures.partial_lies_caught, measures.honest_accused)
    row("scenario", *(measure.__name__ for measure in (*rates, *shares)))
    for name in scenarios or ("clean", *faults.BAD_REGIONS):
        runs = [score(shape, faults.SCENARIOS[name]) for shape in shapes]
        row(name, *(f"{rate(runs):,.3f}" for rate in rates), *(share(runs) for share in shares))


@main.command()
@endpoints_option
@regions_option
@days_option
@scenario_option
def store(endpoints, regions, days, scenario):
    """Run seed 201 through ClickHouse and `analyze`, and compare the result with what `prove` calculates."""
    shape = Shape(endpoints, regions, FIRST_REPORTED_SEED, days)
    expected = score(shape, faults.SCENARIOS[scenario])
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


def report(runs):
    for measure in (measures.wrong_fails_per_million, measures.bias_in_points, measures.checks_per_planned):
        row(measure.__name__, f"{measure(runs):,.4f}")
    shares = ("in_true_band", "coverage", "shared_outages_counted", "caught", "blackouts_caught")
    for name in (*shares, "faulty_discounted", "clean_discounted", "honest_accused"):
        row(name, getattr(measures, name)(runs))
    for least, below in itertools.pairwise((0.02, 0.03, 0.04, 0.06, 0.1, 0.4, 1.01)):
        row(f"caught, from {least:.0%}", measures.caught(runs, least, below))


def timed(what, server):
    """Run the analysis, and print its elapsed time and the CPU time of this process plus ClickHouse."""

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
