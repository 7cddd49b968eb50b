"""Defines `muster worker`, which runs the process that makes one region's checks."""

import os
import sys
import tempfile

import click

from muster.cli import with_settings
from muster.local.services import open_broker, require_whole_fleet, store_urls
from muster_core.broker.client import valid_region
from muster_core.runtime.logs import log_as
from muster_core.runtime.settings import Settings


@click.command("worker")
@click.option("--region", required=True, help="The place that this worker probes from, such as eu-west.")
@with_settings("clickhouse_url", "redis_url", "concurrency", "allow_networks", "contact", "metrics_port")
def command(settings: Settings, region: str) -> None:
    """Run a worker, which makes the checks of one region.

    A region joins the fleet when its first worker starts.
    """
    valid_region(region)
    require_whole_fleet(settings, uses_redis=True)
    log_as("worker")
    with (
        open_broker(settings) as broker,
        store_urls(settings) as urls,
        tempfile.TemporaryDirectory() as folder,
    ):
        # prometheus-client reads this when it is imported.
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        from workers.service import Worker

        sys.exit(Worker(settings, region, urls.write, broker).run())
