from datetime import UTC, datetime
from typing import IO

import click

from analytics.check_lines import read_checks
from analytics.importing import import_checks
from analytics.report_layout import counted
from muster.cli import with_settings
from muster.services import open_store
from muster_core.catalog import masking_key
from muster_core.errors import BadInput
from muster_core.settings import Settings
from muster_core.text import printable


@click.command("import")
@click.argument("path", type=click.File(encoding="utf-8-sig"))
@with_settings()
def command(settings: Settings, path: IO[str]) -> None:
    """Load checks from a JSON Lines file, or from standard input with -.

    Each line needs url, round, region, attempt, checked_at, outcome and reason, and may have any other column
    of the checks table. The endpoints enter the catalog as history, and are not scheduled.
    """
    name = printable(str(path.name))
    with open_store(settings) as store:
        checks = read_checks(path, name, masking_key(store), datetime.now(UTC))
        imported = import_checks(store, checks, settings.round_seconds)
    if not imported.checks:
        raise BadInput(f"{name} holds no checks.")
    click.echo(
        f"Read {counted(imported.checks, 'check')} of {counted(imported.endpoints, 'endpoint')} on "
        f"{counted(imported.days, 'day')}; {imported.new:,} new. Run `muster analyze` to update the figures."
    )
