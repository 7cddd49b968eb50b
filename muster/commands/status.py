import sys
import time
from datetime import UTC, datetime

import click
from rich.filesize import decimal

from muster.cli import with_settings
from muster.local.services import fleet_store_urls
from muster.terminal.health import (
    RegionHealth,
    dispatcher_problems,
    running_broker,
    store_problems,
    survey_regions,
)
from muster.terminal.table import print_table
from muster_core.broker.client import RoundState
from muster_core.errors import MusterError
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.schema import require_current
from muster_core.text import printable

_STORE_SECONDS = 15
_CROWDED_HOSTS_SHOWN = 5


@click.command("status")
@with_settings("clickhouse_url", "redis_url")
def command(settings: Settings) -> None:
    """Show the fleet's health, and where it needs more workers. Exits 1 when it is not healthy."""
    with running_broker(settings) as broker:
        if not broker:
            raise MusterError(
                "No fleet is running here. Start one with `muster up`, or set MUSTER_REDIS_URL."
            )
        try:
            with fleet_store_urls(settings) as urls, Store(urls.read, timeout=_STORE_SECONDS) as store:
                require_current(store)
                regions, problems = survey_regions(store, broker), store_problems(store)
        except MusterError as error:
            regions, problems = survey_regions(None, broker), [str(error)]
        state, now = broker.round_state(), time.time()
        problems = dispatcher_problems(broker, state, now) + problems
    if not regions:
        problems.append("No region has a worker. Start `muster worker --region NAME`.")
    if state and not state.planned and not state.deferred:
        problems.append("The round has no endpoint. Those of `muster targets add` are in the next one.")
    for row in regions:
        said = sorted({*row.load.refusals, *row.load.problems})
        problems += [f"{row.load.region}: {problem}" for problem in said]

    healthy = not problems and all(row.state == "ok" for row in regions)
    click.echo("Healthy." if healthy else "Not healthy.")
    for problem in problems:
        click.echo(f"  {printable(problem)}")
    if state:
        start = datetime.fromtimestamp(state.start, UTC)
        click.echo(f"Round of {start:%F %T} UTC: {state.planned:,} planned, {state.open_checks:,} to go.")
    if last := next((row.last_round for row in regions if row.last_round), None):
        click.echo(f"The last analysed round is that of {last['round']:%F %T} UTC.")
    if regions:
        click.echo()
        print_table(
            ["Region", "Workers", "Busy", "Queued", "Oldest", "Coverage", "Spool", "State"],
            [_cells(row, state, now) for row in regions],
        )
    if state and state.deferred:
        click.echo()
        print_table(
            ["Crowded host or address", "Deferred to later rounds"],
            [*state.deferred.items()][:_CROWDED_HOSTS_SHOWN],
        )
    sys.exit(0 if healthy else 1)


def _cells(row: RegionHealth, state: RoundState | None, now: float) -> list[object]:
    load, coverage = row.load, row.coverage(state, now)
    return [
        load.region,
        load.workers,
        f"{load.busy}/{load.processes}",
        load.queued,
        f"{load.waited:.0f} s" if load.queued else "-",
        "-" if coverage is None else f"{coverage:.1%}",
        decimal(load.spool_bytes) if load.spool_bytes else "-",
        row.state,
    ]
