"""Defines `muster watch`, which runs the fleet on this machine and checks every listed server often."""

import click

from dispatcher.catalog.files.watch_cells import read_interval
from muster.cli import with_settings
from muster.local.launch import launch
from muster_core.runtime.settings import Settings


@click.command("watch")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option(
    "--every",
    metavar="TIME",
    default="30s",
    show_default=True,
    help="Check each server this often, unless its own row or entry has an `every`.",
)
@with_settings("notify", "heartbeat_url", "check_timeout", "host_rate", "allow_networks", "control_url")
def command(settings: Settings, files: tuple[str, ...], every: str) -> None:
    """Tell you within a minute when a server in a FILE breaks, until you press Ctrl-C.

    A FILE is an MCP client's config, a table or a list of URLs. If you edit it, the change is picked up.

    Outages and recoveries are printed here, and sent to each --notify URL:

    \b
        muster watch .mcp.json --notify slack://TOKEN
    """
    launch(settings, files, every=read_interval(every, "--every"))
