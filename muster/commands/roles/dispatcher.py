"""Defines `muster dispatcher`, which runs the process that plans the checks."""

from functools import partial

import click

from dispatcher.planning.timing import Timing
from dispatcher.service import Dispatcher
from muster.check.login.tokens import refresh
from muster.cli import with_settings
from muster.local.services import open_broker, require_whole_fleet, store_urls
from muster_core.runtime.logs import log_as
from muster_core.runtime.repeating import stop_on_signal
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store


@click.command("dispatcher")
@click.option("--rounds", type=click.IntRange(min=1), help="Exit once this many rounds have closed.")
@with_settings("clickhouse_url", "redis_url", "round_seconds", "check_timeout", "host_rate", "metrics_port")
def command(settings: Settings, rounds: int | None) -> None:
    """Run the dispatcher, which plans the checks and hands them to the workers.

    If you start a second dispatcher, it waits and takes over when the first one stops.
    """
    require_whole_fleet(settings, uses_redis=True)
    log_as("dispatcher")
    stop = stop_on_signal()
    with (
        open_broker(settings) as broker,
        store_urls(settings) as urls,
        Store(
            urls.write, timeout=Timing(settings.round_seconds, settings.check_timeout).store_seconds
        ) as store,
    ):
        Dispatcher(settings, store, broker, rounds, partial(refresh, settings)).run(stop)
