"""Defines `muster restore`, which replaces a home's data with that of a backup."""

import shlex
import sys
from datetime import UTC
from pathlib import Path

import click

from muster.cli import with_settings
from muster.local.backups.archive import read_manifest, require_embedded_store
from muster.local.backups.restoring import has_data, restore
from muster.terminal.adding import say
from muster_core.errors import BadInput
from muster_core.runtime.configuration import FILE_NAME
from muster_core.runtime.settings import Settings
from muster_core.text import counted


@click.command("restore")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--yes", is_flag=True, help="Replace the data in the home without asking.")
@with_settings("home")
def command(settings: Settings, file: Path, yes: bool) -> None:
    """Replace Muster's data with that of FILE, which `muster backup` wrote.

    A running fleet pauses for a moment, and then goes on with the restored data. The data that is replaced
    stays in a folder in the home until you delete it.
    """
    require_embedded_store(settings)
    home = settings.home
    backup = f"the backup of {read_manifest(file).made_at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    if has_data(home) and not yes:
        if not sys.stdin.isatty():
            raise BadInput(f"{home} has data already. To move it aside and restore {backup}, add --yes.")
        click.confirm(f"{home} has data already. Move it aside, and restore {backup}?", abort=True)
    restored = restore(home, file, say)
    click.echo(f"Restored {backup}, with {counted(restored.checks, 'check')}.")
    if restored.settings_changed:
        click.echo(f"{FILE_NAME} was restored too. Restart a running fleet, so that it reads those settings.")
    if restored.replaced:
        click.echo(f"What was replaced is in {restored.replaced}. Delete that folder when you are satisfied.")
        if (restored.replaced / "store" / "data").is_dir():
            before = restored.replaced / "before.zip"
            click.echo("To go back, run:")
            click.echo("  " + shlex.join(["muster", "backup", str(before), "--home", str(restored.replaced)]))
            click.echo("  " + shlex.join(["muster", "restore", str(before), "--home", str(home)]))
