"""Defines `muster report`, which prints the main figures as text, JSON or Markdown, or writes a page."""

from datetime import date, datetime
from pathlib import Path

import click

from analytics.report.figures import gather
from analytics.report.layout import sections
from analytics.report.month import gather_month, month_sections
from analytics.report.publication import public_report, publication
from analytics.report.text import as_markdown, as_text
from muster.cli import with_settings
from muster.local.services import open_reader
from muster.terminal.table import print_json
from muster_core.errors import BadInput
from muster_core.runtime.files import write_whole
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.text import printable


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
@click.option(
    "--html",
    "page",
    type=click.Path(dir_okay=False, path_type=Path),
    metavar="FILE",
    help="Write a report to publish, as one web page with charts.",
)
@with_settings()
def command(
    settings: Settings,
    day: datetime | None,
    month: datetime | None,
    every_dimension: bool,
    as_json: bool,
    markdown: bool,
    page: Path | None,
) -> None:
    """Show how reliable the servers are, and which versions of MCP they speak.

    The report also says how the figures have changed, how many of the planned checks were made, and which
    checks were left out because the fault may have been ours.
    """
    if as_json and markdown:
        raise BadInput("Choose either --json or --markdown.")
    if page and (as_json or markdown or month):
        raise BadInput(
            "--html writes one day's public report. It does not go with --json, --markdown or --month."
        )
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
        elif page:
            # The site's libraries take a while to load, and no other report needs them.
            from analytics.site.report_page import report_page

            _save(page, report_page(store, settings, chosen, every_dimension=every_dimension))
        elif markdown:
            report = public_report(store, chosen)
            click.echo(as_markdown(publication(report, settings, every_dimension=every_dimension)))
        else:
            print_report(store, as_json, chosen, every_dimension=every_dimension)


def _save(path: Path, text: str) -> None:
    name = printable(str(path))
    # Replacing a pipe or a device, such as /dev/stdout, would remove it.
    if path.exists() and not path.is_file():
        raise BadInput(f"Cannot write the report to {name}, which is not an ordinary file.")
    try:
        write_whole(path.resolve(), text.encode(), 0o666)
    except OSError as error:
        raise BadInput(f"Cannot write the report to {name}: {error.strerror}.") from None
    click.echo(f"Wrote the report to {name}.")


def print_report(
    store: Store, as_json: bool, day: date | None = None, *, every_dimension: bool = False
) -> None:
    report = gather(store, day)
    if as_json:
        print_json(report)
    else:
        click.echo(as_text(sections(report, every_dimension=every_dimension)))
