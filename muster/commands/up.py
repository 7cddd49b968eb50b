"""Defines `muster up`, which runs the whole fleet on this machine."""

from functools import partial

import click

from muster.cli import with_settings
from muster.commands.data.report import print_report
from muster.local.launch import launch
from muster_core.broker.keys import valid_region
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings


@click.command("up")
@click.argument("sources", nargs=-1)
@click.option(
    "--regions",
    default="local",
    show_default=True,
    help="Start a worker for each of these comma-separated region names. With --listen, this may be empty.",
)
@click.option(
    "--rounds", type=click.IntRange(min=1), help="Run this many rounds of checks, print the report and exit."
)
@with_settings(
    "round_seconds",
    "check_timeout",
    "host_rate",
    "allow_networks",
    "contact",
    "notify",
    "listen",
    "centre_address",
)
def command(settings: Settings, sources: tuple[str, ...], regions: str, rounds: int | None) -> None:
    """Keep checking the servers of the SOURCES from this machine, until you press Ctrl-C.

    A source is a file of URLs, an MCP client's config, - for standard input, a registry's URL, or the word
    `registry` for the official MCP registry.

    This runs every part of Muster, including the status site. The first round of checks starts at once.
    If you edit a file, the change is picked up within a minute.
    With --listen, workers on other machines can join. `muster regions add NAME` makes their token.
    """
    if not (regions or settings.listen):
        raise BadInput("With no region here, others must make the checks. Add --listen, so they can join.")
    names = [valid_region(region.strip()) for region in (regions.split(",") if regions else [])]
    launch(settings, sources, regions=names, rounds=rounds, when_done=partial(print_report, as_json=False))
