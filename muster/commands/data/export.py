"""Defines `muster export`, which writes each day's data as files to publish."""

from datetime import UTC, datetime
from pathlib import Path

import click

from analytics.export.bucket import bucket_of
from analytics.export.daily import export_now
from analytics.export.folder import Revision
from analytics.export.publishing import describe
from muster.cli import with_settings
from muster.local.services import open_store
from muster_core.runtime.settings import Settings
from muster_core.store.clocks import trusted_now
from muster_core.text import counted, printable


@click.command("export")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--day", type=click.DateTime(["%Y-%m-%d"]), metavar="DAY", help="Publish only this UTC day.")
@with_settings("export_licence", "export_s3_url")
def command(settings: Settings, folder: Path | None, day: datetime | None) -> None:
    """Write each day's figures and checks as CSV and Parquet files, in a folder that you can publish.

    Without DIR, the files go to the export folder that `muster analytics` keeps up to date. Only days that
    are new or have changed are written. Today is included, and marked as not closed.

    If an S3 bucket is set, the export folder is copied to it. Another DIR is not copied.
    """
    folder = folder or settings.export_folder
    bucket = bucket_of(settings) if folder.resolve() == settings.export_folder.resolve() else None
    published = []

    def tell(revision: Revision) -> None:
        published.append(revision)
        click.echo(f"Published {describe(revision)} in {printable(str(folder / revision.path))}")

    with open_store(settings) as store:
        only, now = day.date() if day else None, trusted_now(store)
        export_now(store, folder, settings.export_licence, now, only, tell)
    if not published:
        click.echo(f"{printable(str(folder))} is up to date.")
    elif not settings.export_licence:
        click.echo(
            "The export states no licence. Set MUSTER_EXPORT_LICENCE, for example to CC-BY-4.0.", err=True
        )
    if bucket:
        sent = bucket.copy(folder, now.astimezone(UTC).date())
        click.echo(f"Sent {counted(sent, 'day')} to {bucket.url}" if sent else f"{bucket.url} is up to date.")
