from datetime import UTC, datetime
from pathlib import Path

import click

from analytics.export.bucket import bucket_of
from analytics.export.daily import export_now
from analytics.export.folder import Revision
from analytics.export.publishing import describe
from analytics.report.layout import counted
from muster.cli import with_settings
from muster.local.services import open_store
from muster_core.runtime.settings import Settings
from muster_core.store.clocks import trusted_now
from muster_core.text import printable


@click.command("export")
@click.argument("folder", metavar="[DIR]", required=False, type=click.Path(file_okay=False, path_type=Path))
@click.option("--day", type=click.DateTime(["%Y-%m-%d"]), metavar="DAY", help="Publish only this UTC day.")
@with_settings("export_licence", "export_s3_url")
def command(settings: Settings, folder: Path | None, day: datetime | None) -> None:
    """Publish each day's figures and raw checks as CSV and Parquet, in a folder for any static host.

    DIR is by default the folder that the analytics role keeps. Only days that are new or have changed are
    written. Today is included, marked as not closed. Only that folder goes to the bucket, if one is set.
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
        click.echo("It states no licence. Set one with MUSTER_EXPORT_LICENCE, such as CC-BY-4.0.", err=True)
    if bucket:
        sent = bucket.copy(folder, now.astimezone(UTC).date())
        click.echo(f"Sent {counted(sent, 'day')} to {bucket.url}" if sent else f"{bucket.url} is up to date.")
