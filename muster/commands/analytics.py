import click

from analytics.service import keep_analysing
from muster.cli import with_settings
from muster.services import open_store
from muster_core.chores import stop_on_signal
from muster_core.logs import log_as
from muster_core.metrics import serving_metrics
from muster_core.settings import Settings


@click.command("analytics")
@with_settings("clickhouse_url", "metrics_port")
def command(settings: Settings) -> None:
    """Run the analytics role, which keeps the figures up to date."""
    log_as("analytics")
    stop = stop_on_signal()
    with open_store(settings) as store, serving_metrics(settings, "analytics"):
        keep_analysing(store, settings, stop)
