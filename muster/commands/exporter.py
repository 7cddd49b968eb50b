"""Defines `muster exporter`. The package `muster.exporter` does the work."""

import click

from muster.cli import with_settings
from muster_core.runtime.logs import log_as
from muster_core.runtime.settings import Settings


@click.command("exporter")
@click.argument("file", required=False)
@with_settings(
    "metrics_host", "metrics_port", "allow_networks", "host_rate", "check_timeout", "ca_file", "control_url"
)
def command(settings: Settings, file: str | None) -> None:
    """Check MCP servers for Prometheus, as blackbox_exporter checks web sites.

    A scrape of /probe?target=URL checks that server, and gets probe_success and other metrics. Nothing is
    stored, and no other program is needed.

    FILE is a list of servers or an MCP client's config. The exporter sends each login and health check in it
    to that server's own URL, and checks any other target as a stranger.
    """
    import uvloop

    from muster.exporter.service import serve

    log_as("exporter")
    uvloop.run(serve(settings, file))
