"""Defines `muster regions`, which lists and retires the places that checks are made from."""

import click

from dispatcher.planning.regions import expected_regions, record_regions
from muster.cli import with_settings
from muster.local.services import open_reader, open_store
from muster.terminal.health import running_broker, survey_regions
from muster.terminal.table import print_table
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings


@click.group("regions", invoke_without_command=True)
@with_settings()
def command(settings: Settings) -> None:
    """List the regions, which are the places that checks are made from, or retire one.

    To add a region, start a worker there with `muster worker --region NAME`.
    """
    if not (context := click.get_current_context()).invoked_subcommand:
        context.invoke(list_)


@command.command("list")
@with_settings()
def list_(settings: Settings) -> None:
    """List each region that has joined, with its workers and its state."""
    with open_reader(settings) as store, running_broker(settings) as broker:
        regions = survey_regions(store, broker)
    if regions:
        print_table(
            ["Region", "Workers", "State"],
            [[row.load.region, row.load.workers, row.state] for row in regions],
        )
    else:
        click.echo("No region has joined yet. Start one with `muster worker --region NAME`.")


@command.command()
@click.argument("region")
@with_settings()
def retire(settings: Settings, region: str) -> None:
    """Stop planning checks for a region.

    Its history is kept, and it joins again if a worker starts there.
    """
    with open_store(settings) as store, running_broker(settings) as broker:
        expected = expected_regions(store)
        if region not in expected:
            raise BadInput(
                f"There is no active region {region!r}. "
                f"The active regions are: {', '.join(sorted(expected)) or 'none'}."
            )
        if any(row.load.region == region and row.load.workers for row in survey_regions(store, broker)):
            raise BadInput(f"Region {region} still has workers, and would join again. Stop them first.")
        record_regions(store, [region], "retired")
    click.echo(f"Retired {region}.")
