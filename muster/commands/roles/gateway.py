"""Defines `muster gateway`, which runs the process through which regions reach the centre."""

import click

from dispatcher.gateway.service import Gateway
from muster.cli import with_settings
from muster.local.services import open_broker, open_store, require_whole_fleet
from muster_core.runtime.logs import log_as
from muster_core.runtime.repeating import stop_on_signal
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store

_STORE_SECONDS = 8
"""This is less than a worker waits, so that the worker hears that the store is away."""


@click.command("gateway")
@with_settings("listen", "centre_address", "clickhouse_url", "redis_url", "allow_networks", "contact")
def command(settings: Settings) -> None:
    """Run the gateway, through which regions with a join token reach the centre's Redis and ClickHouse.

    `muster up --listen HOST:PORT` starts a gateway by itself.
    """
    require_whole_fleet(settings, uses_redis=True)
    log_as("gateway")
    stop = stop_on_signal()
    with (
        open_broker(settings) as broker,
        open_store(settings) as migrated,
        Store(migrated.url, timeout=_STORE_SECONDS) as store,
    ):
        Gateway(settings, store, broker).run(stop)
