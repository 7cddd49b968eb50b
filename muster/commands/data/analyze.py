"""Defines `muster analyze`, which brings the figures up to date once."""

from datetime import datetime

import click

from analytics.build.analyze import analyze
from analytics.build.retention import expire_raw_checks
from muster.cli import with_settings
from muster.local.services import open_store
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.clocks import trusted_now
from muster_core.text import counted


@click.command("analyze")
@click.option(
    "--as-of",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DAY",
    help="The last UTC day to analyse. By default, the last that has a round.",
)
@with_settings("retention_days")
def command(settings: Settings, as_of: datetime | None) -> None:
    """Work out uptime and the other figures from the stored checks, and exit."""
    with open_store(settings) as store:
        if as_of and as_of.date() > trusted_now(store).date():
            raise BadInput(f"{as_of.date()} has not begun in UTC. Give today or an earlier day.")
        done = analyze(store, as_of=as_of.date() if as_of else None)
        if done.days:
            click.echo(
                f"Analysed {counted(len(done.days), 'day')} up to {done.days[-1]}, "
                f"with {counted(done.rounds, 'new round')}."
            )
        else:
            click.echo("Nothing new to analyse.")
        if expired := expire_raw_checks(store, settings.retention_days):
            click.echo(f"Deleted the raw checks of {counted(len(expired), 'day')} up to {expired[-1]}.")
