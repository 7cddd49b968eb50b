import sys
from datetime import UTC, datetime

import click

from muster.cli import with_settings
from muster.health import running_broker, survey_regions
from muster.services import open_reader
from muster.table import print_table
from muster_core.broker import LEASE_KEY
from muster_core.errors import MusterError
from muster_core.settings import Settings


@click.command("status")
@with_settings("clickhouse_url", "redis_url")
def command(settings: Settings) -> None:
    """Show the fleet's health. Exits 1 when it is not healthy."""
    with running_broker(settings) as broker:
        if not broker:
            raise MusterError(
                "No fleet is running here. Start one with `muster up`, or set MUSTER_REDIS_URL."
            )
        with open_reader(settings) as store:
            regions = survey_regions(store, broker)
        state, led = broker.round_state(), broker.redis.exists(LEASE_KEY)
    healthy = bool(led and regions) and all(row.state == "ok" for row in regions)
    click.echo("Healthy." if healthy else "Not healthy." if led else "Not healthy: no dispatcher is running.")
    if state:
        start = datetime.fromtimestamp(state.start, UTC)
        click.echo(f"Round of {start:%F %T} UTC: {state.planned:,} planned, {state.open_checks:,} to go.\n")
    print_table(
        ["Region", "Workers", "Busy", "Queued", "State"],
        [[row.region, row.workers, f"{row.busy}/{row.processes}", row.queued, row.state] for row in regions],
    )
    if state and state.deferred:
        click.echo()
        print_table(["Crowded host", "Deferred to later rounds"], list(state.deferred.items()))
    sys.exit(0 if healthy else 1)
