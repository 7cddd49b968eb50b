import click

from muster.cli import with_settings
from muster.services import open_store
from muster_core.schema import MIGRATIONS
from muster_core.settings import Settings


@click.command("migrate")
@with_settings("clickhouse_url")
def command(settings: Settings) -> None:
    """Create or upgrade the store's tables. Every command that writes does this too."""
    with open_store(settings):
        click.echo(f"The store is at schema version {max(MIGRATIONS)}.")
