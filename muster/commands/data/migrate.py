"""Defines `muster migrate`, which creates or upgrades the store's tables."""

import click

from analytics.export.daily import withhold_now
from analytics.export.publishing import describe
from muster.cli import with_settings
from muster.local.services import open_store
from muster_core.runtime.settings import Settings
from muster_core.store.schema import MIGRATIONS


@click.command("migrate")
@with_settings("clickhouse_url")
def command(settings: Settings) -> None:
    """Create or upgrade the database's tables. Every command that writes does this too.

    If an exported day shows something that has to be kept private, that day is written again without it.
    """
    with open_store(settings) as store:
        click.echo(f"The store is at schema version {max(MIGRATIONS)}.")
        for revision in withhold_now(store, settings):
            click.echo(f"Revised the export: {describe(revision)}.")
