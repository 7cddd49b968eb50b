"""Defines `muster backup`, which writes a home's lasting data to one file."""

from pathlib import Path

import click

from muster.cli import with_settings
from muster.local.backups.archive import require_embedded_store
from muster.local.backups.saving import back_up, folders_left_out
from muster_core.runtime.settings import Settings
from muster_core.text import printable


@click.command("backup")
@click.argument("file", type=click.Path(path_type=Path))
@with_settings("home")
def command(settings: Settings, file: Path) -> None:
    """Write everything that Muster needs to carry on to the new FILE. The fleet may keep running.

    The file is a zip file with the database, the export, checks that wait to be stored, and the files at the
    top of the home, such as muster.toml. Keep it private, because it holds credentials.
    """
    require_embedded_store(settings)
    back_up(settings.home, file)
    click.echo(f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB). It holds secrets, so keep it private.")
    for folder in folders_left_out(settings.home, settings.export_folder):
        if not file.resolve().is_relative_to(folder.resolve()):
            click.echo(f"The folder {printable(str(folder))} is not in the backup. Copy it too.", err=True)
