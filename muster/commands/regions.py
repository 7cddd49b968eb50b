"""Defines `muster regions`, which adds, lists and removes the places that checks are made from."""

import click

from dispatcher.gateway import tokens
from dispatcher.planning.regions import expected_regions, record_regions
from muster.cli import with_settings
from muster.local.services import open_reader, open_store
from muster.terminal.health import running_broker, survey_regions
from muster.terminal.table import print_table
from muster_core.broker.keys import valid_region
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings


@click.group("regions", invoke_without_command=True)
@with_settings()
def command(settings: Settings) -> None:
    """Add, list or retire regions, which are the places that checks are made from.

    `muster regions add NAME` prints a token, and `muster worker --join TOKEN` starts the region's worker.
    """
    if not (context := click.get_current_context()).invoked_subcommand:
        context.invoke(list_)


@command.command("list")
@with_settings()
def list_(settings: Settings) -> None:
    """List each region, with its workers and its state."""
    with open_reader(settings) as store, running_broker(settings) as broker:
        regions, joined = survey_regions(store, broker), broker.joined() if broker else {}
    rows = {name: (0, "waiting for its first worker") for name in joined}
    rows |= {row.load.region: (row.load.workers, row.state) for row in regions}
    partners = {name for name, region in joined.items() if region.partner}
    if rows:
        print_table(
            ["Region", "Workers", "State"],
            [[f"{name} (partner)" if name in partners else name, *row] for name, row in sorted(rows.items())],
        )
    else:
        click.echo("No region has joined yet. Add one with `muster regions add NAME`.")


@command.command()
@click.argument("region")
@click.option(
    "--partner",
    is_flag=True,
    help="Someone else runs the region. It gets no private server, no credential and none of your networks.",
)
@with_settings()
def add(settings: Settings, region: str, partner: bool) -> None:
    """Print the token with which a region's workers join this centre."""
    with open_store(settings) as store:
        token = tokens.issue(store, valid_region(region), partner=partner)
    click.echo(token.as_text())
    click.echo(
        f"That is the token of {region}. Keep it secret, and save it now, because it is not shown again.\n"
        f"On a machine that can reach {token.address}, run: muster worker --join TOKEN",
        err=True,
    )


@command.command()
@click.argument("region")
@with_settings()
def revoke(settings: Settings, region: str) -> None:
    """Lock a region out, by making its token worthless. Its history is kept."""
    with open_store(settings) as store:
        tokens.revoke(store, region)
        record_regions(store, [region], "retired")
    click.echo(f"Revoked {region}. Its workers are locked out within a few seconds.")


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
