"""Defines `muster worker`, which runs the process that makes one region's checks."""

import os
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click

from muster.cli import with_settings
from muster.local.services import open_broker, require_whole_fleet, store_urls
from muster_core.broker.client import Broker
from muster_core.broker.keys import valid_region
from muster_core.errors import BadInput
from muster_core.joining.token import JoinToken
from muster_core.runtime.logs import log_as
from muster_core.runtime.settings import Settings
from muster_core.store.client import WORKER_TIMEOUT, RowStore, Store
from workers.joining import GatewayStore, joined_settings


@click.command("worker")
@click.option("--region", help="The region's name, for a worker that has the centre's own passwords.")
@with_settings(
    "join", "clickhouse_url", "redis_url", "concurrency", "allow_networks", "contact", "metrics_port"
)
def command(settings: Settings, region: str | None) -> None:
    """Run a worker, which makes the checks of one region.

    Run `muster regions add NAME` at the centre, and give the token that it prints to --join. The token is
    the whole set-up. A worker that runs beside the centre can use --region instead.
    """
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        connect: Callable[[], RowStore]
        if settings.join:
            token = JoinToken.read(settings.join)
            if region not in (None, token.region):
                raise BadInput(f"The join token is for region {token.region}. Leave out --region.")
            region, settings = token.region, joined_settings(token, settings, folder)
            broker, connect = (
                stack.enter_context(Broker(settings.redis_url, region)),
                partial(GatewayStore, token),
            )
        elif region:
            valid_region(region)
            require_whole_fleet(settings, uses_redis=True)
            broker = stack.enter_context(open_broker(settings))
            connect = partial(Store, stack.enter_context(store_urls(settings)).write, timeout=WORKER_TIMEOUT)
        else:
            raise BadInput(
                "Give --join the token that `muster regions add NAME` prints at the centre. "
                "A worker that runs beside the centre can use --region NAME instead."
            )
        log_as("worker")
        # prometheus-client reads this when it is imported.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = str(folder)
        from workers.service import Worker

        sys.exit(Worker(settings, region, connect, broker).run())
