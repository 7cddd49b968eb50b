"""Defines `muster status`, which shows whether the fleet is healthy."""

import sys

import click

from muster.cli import with_settings
from muster.terminal.status import print_status, survey_fleet
from muster.terminal.table import print_json
from muster_core.runtime.settings import Settings


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object.")
@with_settings("clickhouse_url", "redis_url")
def command(settings: Settings, as_json: bool) -> None:
    """Show whether Muster itself is working properly, and where it needs more workers.

    The exit code is 1 if something is wrong.
    """
    status = survey_fleet(settings)
    (print_json if as_json else print_status)(status)
    sys.exit(0 if status["healthy"] else 1)
