"""Defines `muster analytics`, which runs the process that keeps the figures up to date."""

import click

from analytics.metrics import serving_figures
from analytics.service import run_analytics
from muster.cli import with_settings
from muster.local.services import open_store, require_whole_fleet
from muster_core.runtime.logs import log_as
from muster_core.runtime.repeating import stop_on_signal
from muster_core.runtime.settings import Settings


@click.command("analytics")
@with_settings(
    "clickhouse_url",
    "metrics_port",
    "export_dir",
    "export_licence",
    "export_s3_url",
    "watch",
    "notify",
    "heartbeat_url",
    "webhook_url",
    "webhook_listings",
)
def command(settings: Settings) -> None:
    """Keep the figures and the export up to date, and send webhooks when something changes."""
    require_whole_fleet(settings, uses_redis=False)
    log_as("analytics")
    stop = stop_on_signal()
    with open_store(settings) as store, serving_figures(settings, store.url, stop):
        run_analytics(store, settings, stop)
