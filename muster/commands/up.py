"""Defines `muster up`, which runs the whole fleet on this machine."""

from contextlib import ExitStack

import click

from dispatcher.catalog.endpoints import scheduled_endpoints
from dispatcher.gateway.service import listen
from muster.cli import with_settings
from muster.commands.data.report import print_report
from muster.local.fleet import Fleet, only_fleet
from muster.local.services import open_broker, open_store
from muster.terminal.adding import add_sources, read_sources
from muster.terminal.round_summary import refuse_private_list
from muster_core.broker.keys import valid_region
from muster_core.catalog.endpoint import host_of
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
    "round_seconds", "check_timeout", "host_rate", "allow_networks", "contact", "listen", "centre_address"
)
def command(settings: Settings, sources: tuple[str, ...], regions: str, rounds: int | None) -> None:
    """Keep checking the servers of the SOURCES from this machine, until you press Ctrl-C.

    A source is a file of URLs, an MCP client's config, - for standard input, a registry's URL, or the word
    `registry` for the official MCP registry.

    This runs every part of Muster, including the status site. The first round of checks starts at once.
    With --listen, workers on other machines can join. `muster regions add NAME` makes their token.
    """
    if not (regions or settings.listen):
        raise BadInput("With no region here, others must make the checks. Add --listen, so they can join.")
    workers = {valid_region(region.strip()): settings for region in (regions.split(",") if regions else [])}
    read = read_sources(settings, sources)
    if read:
        refuse_private_list((host_of(url) for source in read for url in source.urls), settings)
    with only_fleet(settings.home), ExitStack() as stack:
        if settings.listen:
            listen(settings).close()  # The gateway would find a mistake only after everything has started.
        broker, store = stack.enter_context(open_broker(settings)), stack.enter_context(open_store(settings))
        add_sources(store, read)
        hosts = {endpoint.host for endpoint in scheduled_endpoints(store)}
        if not hosts:
            raise BadInput("There is nothing to check. Name a file of URLs: `muster up servers.txt`.")
        refuse_private_list(hosts, settings)
        if Fleet(settings, store, broker, workers, rounds).run():
            print_report(store, as_json=False)
