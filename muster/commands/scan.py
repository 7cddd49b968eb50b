"""Defines `muster scan`, which checks a list of servers once without a running fleet."""

import sys
from datetime import UTC, datetime
from functools import partial

import click
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn

from analytics.build.analyze import analyze
from dispatcher.catalog.endpoints import record_scan
from muster.cli import with_settings
from muster.commands.data.report import print_report
from muster.local.interrupts import Interrupts
from muster.local.scan import Scan
from muster.local.scan_stores import scan_stores
from muster.terminal.adding import read_sources, say
from muster.terminal.round_summary import RoundSummary, refuse_private_list
from muster_core.broker.keys import valid_region
from muster_core.catalog.endpoint import host_of
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.clocks import trusted_now
from muster_core.text import counted

_INTERRUPTED = 130


@click.command("scan")
@click.argument("sources", nargs=-1, required=True)
@click.option(
    "--sample", type=click.IntRange(min=1), help="Check only this many endpoints, picked at random."
)
@click.option(
    "--region", default="local", show_default=True, help="Record the checks under this region's name."
)
@click.option(
    "--publish",
    is_flag=True,
    help="If a fleet is running, add the results to its figures, pages and export.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
@with_settings("check_timeout", "host_rate", "allow_networks", "contact")
def command(
    settings: Settings,
    sources: tuple[str, ...],
    sample: int | None,
    region: str,
    publish: bool,
    as_json: bool,
) -> None:
    """Check each server of the SOURCES once, store the results and print a report.

    A source is a file of URLs, - for standard input, a registry's URL, or the word `registry` for the
    official MCP registry. A scan needs no Redis, and does not add the servers to the regular checks.
    """
    valid_region(region)
    read = read_sources(settings, sources)
    refuse_private_list((host_of(url) for source in read for url in source.urls), settings)
    with scan_stores(settings, publish=publish) as (catalog, store, settings):
        endpoints = record_scan(catalog, store, read, trusted_now(store), sample)
        if not endpoints:
            raise BadInput("Every endpoint has been opted out. See `muster targets opt-out --list`.")
        with Scan(settings, store, endpoints, region) as scan:
            interrupts = Interrupts()
            _run_with_progress(scan, interrupts)
            interrupts.restore()
        analyze(store)
        summary = RoundSummary(store, datetime.fromtimestamp(scan.round.start, UTC), len(endpoints))
        if summary.refused == len(endpoints):
            raise BadInput(summary.refusal())
        say("\n".join([summary.counts(), *summary.not_passing(), *summary.troubles(), ""]))
        if summary.refused:
            say(summary.refusal())
        print_report(store, as_json)
    sys.exit(_INTERRUPTED if interrupts.count else 0)


def _run_with_progress(scan: Scan, interrupts: Interrupts) -> None:
    say(f"Checking {counted(scan.round.planned, 'endpoint')} {scan.forecast()}")
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn())
    with Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as progress:
        bar = progress.add_task("", total=scan.round.planned)
        tell = partial(progress.console.print, markup=False, highlight=False)
        scan.run(interrupts, lambda done: progress.update(bar, completed=done), tell)
