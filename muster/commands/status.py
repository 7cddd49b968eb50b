import sys
from datetime import UTC, datetime

import click
from rich.filesize import decimal

from muster.cli import with_settings
from muster.health import RegionHealth, running_broker, store_problems, survey_regions
from muster.services import fleet_store_urls
from muster.table import print_table
from muster_core.broker import LEASE_KEY
from muster_core.errors import MusterError
from muster_core.schema import require_current
from muster_core.settings import Settings
from muster_core.store import Store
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
        state = broker.round_state()
        if not broker.redis.exists(LEASE_KEY):
            problems.insert(0, "No dispatcher is running. Start `muster dispatcher`.")
    if not regions:
        problems.append("No region has a worker. Start `muster worker --region NAME`.")
    if state and not state.planned and not state.deferred:
        problems.append("The round has no endpoint. Those of `muster targets add` are in the next one.")
    for row in regions:
        problems += [f"{row.load.region}: {refusal}" for refusal in sorted({*row.load.refusals})]

    healthy = not problems and all(row.state == "ok" for row in regions)
    click.echo("Healthy." if healthy else "Not healthy.")
    for problem in problems:
        click.echo(f"  {printable(problem)}")
    if state:
        start = datetime.fromtimestamp(state.start, UTC)
        click.echo(f"Round of {start:%F %T} UTC: {state.planned:,} planned, {state.open_checks:,} to go.")
    if regions:
        click.echo()
        print_table(
            ["Region", "Workers", "Busy", "Queued", "Oldest", "Coverage", "Spool", "State"],
            [*map(_cells, regions)],
        )
    if state and state.deferred:
        click.echo()
        print_table(
            ["Crowded host", "Deferred to later rounds"], [*state.deferred.items()][:_CROWDED_HOSTS_SHOWN]
        )
    sys.exit(0 if healthy else 1)


def _cells(row: RegionHealth) -> list[object]:
    load = row.load
    return [
        load.region,
        load.workers,
        f"{load.busy}/{load.processes}",
        load.queued,
        f"{load.waited:.0f} s" if load.queued else "-",
        f"{row.last_round['coverage']:.1%}" if row.last_round else "-",
        decimal(load.spool_bytes) if load.spool_bytes else "-",
        row.state,
    ]
