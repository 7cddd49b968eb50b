"""Defines `muster import`, which loads an export or checks in JSON Lines into the store."""

from collections.abc import Iterator
from pathlib import Path

import click

from analytics.export.folder import DESCRIPTORS
from analytics.importing.check_lines import read_checks
from analytics.importing.checks import import_checks
from analytics.importing.exports import import_export
from analytics.importing.joining import join, unjoined
from muster.cli import with_settings
from muster.local.services import open_store
from muster.terminal.adding import read_sources
from muster_core.catalog.spelling import Spelling
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.text import counted, printable


@click.command("import")
@click.argument("path", type=click.Path(exists=True, allow_dash=True, path_type=Path))
@click.option(
    "--join",
    "own_lists",
    multiple=True,
    metavar="FILE",
    help="A list with the real URLs of servers whose secrets the export hides. Their imported history "
    "then continues with your own checks.",
)
@with_settings()
def command(settings: Settings, path: Path, own_lists: tuple[str, ...]) -> None:
    """Load an export, or checks in JSON Lines, into the database.

    PATH is an export's folder, the folder of one of its days, a JSON Lines file, or - for standard input.

    Each JSON line needs url, round, region, attempt, checked_at, outcome and reason, and may have any
    other column of the checks table. Muster keeps the imported servers' history, but does not start
    checking them.
    """
    if path.name in DESCRIPTORS:
        path = path.parent
    if own_lists and not path.is_dir():
        raise BadInput("--join goes with an export's folder. In JSON Lines, write the real URLs themselves.")
    said = _import_folder(settings, path, own_lists) if path.is_dir() else _import_lines(settings, path)
    click.echo(f"{said} Run `muster analyze` to update the figures.")


def _import_folder(settings: Settings, path: Path, own_lists: tuple[str, ...]) -> str:
    given = [
        (entry.name, entry.url) for source in read_sources(settings, own_lists) for entry in source.entries
    ]
    with open_store(settings) as store:
        days, caveats = import_export(store, path)
        caveats += _join(store, given)
    for caveat in caveats:
        click.echo(caveat, err=True)
    span = f"{days[0]} to {days[-1]}" if len(days) > 1 else days[0]
    return f"Imported {counted(len(days), 'day')}, {span}."


def _join(store: Store, given: list[tuple[str, str]]) -> Iterator[str]:
    """Link imported endpoints, whose URLs have their secrets masked, to the real URLs in `given`.

    Later checks of those URLs then continue the imported history. Yield messages about the result.
    """
    if given:
        joined = join(store, given)
        yield f"Joined {counted(joined.endpoints, 'endpoint')} with a secret."
        if joined.unclear:
            yield (
                "These endpoints could not be joined, because they differ from others only in a secret. "
                "To join one, give its real URL in a CSV file "
                "with the columns name and url, and with this masked URL as the name:"
            )
            yield from (f"  {printable(url)}" for url in joined.unclear)
    if left := len(unjoined(store)):
        yield (
            f"The export masks a secret in {counted(left, 'other endpoint' if given else 'endpoint')}. "
            "If you check them, their new checks will not join their imported history. "
            "To join the two, import again with "
            "--join FILE, where FILE lists their real URLs."
        )


def _import_lines(settings: Settings, path: Path) -> str:
    name = "Standard input" if path == Path("-") else printable(str(path))
    if path.suffix in (".csv", ".parquet"):
        raise BadInput(f"{name} is not JSON Lines. If it is part of an export, give its folder.")
    with click.open_file(str(path), encoding="utf-8-sig") as lines, open_store(settings) as store:
        checks = read_checks(lines, name, Spelling(store), trusted_now(store))
        imported = import_checks(store, checks, settings.round_seconds)
    if not imported.checks:
        raise BadInput(f"{name} holds no checks.")
    return (
        f"Read {counted(imported.checks, 'check')} of {counted(imported.endpoints, 'endpoint')} on "
        f"{counted(imported.days, 'day')}; {imported.new:,} new."
    )
