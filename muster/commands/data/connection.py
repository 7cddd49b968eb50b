"""Defines `muster connection`, which prints a read-only address of the store."""

import signal
from contextlib import suppress

import click

from muster.cli import with_settings
from muster.local.services import store_urls
from muster.local.shared_server import is_running
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings


@click.command("connection")
@click.option("--hold", is_flag=True, help="Keep the embedded store running until Ctrl-C.")
@with_settings("clickhouse_read_url")
def command(settings: Settings, hold: bool) -> None:
    """Print a read-only address of the database, for use in notebooks and Grafana."""
    if settings.clickhouse_url and not settings.clickhouse_read_url:
        raise BadInput("No read-only user is known for this store. Set MUSTER_CLICKHOUSE_READ_URL.")
    with store_urls(settings) as urls:
        click.echo(urls.read)
        if hold:
            with suppress(KeyboardInterrupt):
                signal.pause()
    if not (hold or settings.clickhouse_read_url or is_running(settings.home / "store")):
        click.echo("The store answers only while `muster up` or `muster connection --hold` runs.", err=True)
