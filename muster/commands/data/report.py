"""Defines `muster report`, which prints the main figures as text, JSON or Markdown."""

from datetime import date, datetime

import click

from analytics.privacy.reading import read_rule
from analytics.report.figures import gather
from analytics.report.layout import sections
from analytics.report.month import gather_month, month_sections
from analytics.report.publication import publication, without_opt_outs
from analytics.report.text import as_markdown, as_text
from muster.cli import with_settings
from muster.local.services import open_reader
from muster.terminal.table import print_json
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now


@click.command("report")
@click.option(
    "--day",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DAY",
    help="Report on this UTC day. By default, the latest.",
)
@click.option(
    "--month",
    type=click.DateTime(["%Y-%m"]),
    metavar="YYYY-MM",
    help="Give each server's uptime, outages and maintenance in this UTC month. This names private servers.",
)
@click.option(
    "--all", "every_dimension", is_flag=True, help="Show every breakdown of the servers, such as by SDK."
)
@click.option("--json", "as_json", is_flag=True, help="Print the figures as one JSON object.")
@click.option("--markdown", is_flag=True, help="Print a report to publish, as Markdown.")
@with_settings()
def command(
    settings: Settings,
    day: datetime | None,
    month: datetime | None,
    every_dimension: bool,
    as_json: bool,
    markdown: bool,
) -> None:
    """Show how reliable the servers are, and which versions of MCP they speak.

    The report also says how the figures have changed, how many of the planned checks were made, and which
    checks were left out because the fault may have been ours.
    """
    if as_json and markdown:
        raise BadInput("Choose either --json or --markdown.")
    if month and (day or every_dimension):
        raise BadInput("--month gives a report of its own, so it does not go with --day or --all.")
    chosen = day.date() if day else None
    with open_reader(settings) as store:
        if month:
            report = gather_month(store, month.date(), trusted_now(store))
            if as_json:
                print_json(report)
            else:
                click.echo((as_markdown if markdown else as_text)(month_sections(report)))
        elif markdown:
            report = read_rule(store).clean(without_opt_outs(store, gather(store, chosen)))
            click.echo(as_markdown(publication(report, settings, every_dimension=every_dimension)))
        else:
            print_report(store, as_json, chosen, every_dimension=every_dimension)


def print_report(
    store: Store, as_json: bool, day: date | None = None, *, every_dimension: bool = False
) -> None:
    report = gather(store, day)
    if as_json:
        print_json(report)
    else:
        click.echo(as_text(sections(report, every_dimension=every_dimension)))
