"""Defines the backup file, and unpacks it safely.

A backup is a zip file. It holds a manifest, ClickHouse's own backup of both databases under `database/`, and
the home's other lasting files under `home/`. Zip gives each member a checksum and ends with a table of
contents, so a damaged or truncated file is noticed.
"""

import errno
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec

from muster_core.errors import BadInput, MusterError
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.schema import MIGRATIONS
from muster_core.text import printable

FORMAT = 1
MANIFEST = "muster-backup.json"
DATABASE, HOME = "database", "home"
SPOOL, EXPORT = "spool", "export"
SNAPSHOT = "catalog-snapshot.v1.json"
_SPARE_BYTES = 64 << 20
"""A backup or a restore leaves this much of a disk free, so that a running fleet can still store checks."""
_MANIFEST_BYTES = 1 << 20
_ZIP_START = b"PK\x03\x04"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, msgspec.DecodeError)

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int


class Manifest(_Versioned):
    """Says when a backup was made, by which release, and which migrations its database has."""

    release: str
    made_at: Annotated[datetime, msgspec.Meta(tz=True)]
    migrations: list[int]


def require_embedded_store(settings: Settings) -> None:
    """Raise `BadInput` if the data is on a ClickHouse server whose files Muster cannot reach."""
    if url := settings.clickhouse_url or settings.clickhouse_read_url:
        with Store(url) as store:
            both = f"DATABASE {store.database}, DATABASE {store.secrets_database}"
        raise BadInput(
            "The settings name a ClickHouse server that Muster did not start, so that server has to make and "
            "restore the backup. Stop the analytics role, and have the server's administrator run:\n"
            f"  BACKUP {printable(both)} TO Disk('backups', 'NAME')\n"
            "To restore, stop every role, drop both databases, and run:\n"
            "  RESTORE ALL FROM Disk('backups', 'NAME') SETTINGS allow_non_empty_tables = 1\n"
            f"Also keep a copy of {settings.export_folder}. "
            'The section "Backup and restore" of docs/reference/deploy.md has every step.'
        )


def is_lasting(name: str) -> bool:
    """Return whether a file of this name, at the top of a home, belongs in a backup."""
    made_again = name in ("site.url", SNAPSHOT, "store", "redis", "logs", "metrics", SPOOL, EXPORT)
    return not (made_again or name.endswith((".lock", ".draft")))


def require_room(folder: Path, size: int) -> None:
    """Raise an error unless the folder's disk can take `size` more bytes and still have some to spare."""
    if (free := shutil.disk_usage(folder).free) < (needed := size + _SPARE_BYTES):
        raise MusterError(
            f"The disk of {folder} has {free >> 20:,} MiB free, and this needs {needed >> 20:,} MiB. "
            "Nothing was changed."
        )


def is_backup(path: Path) -> bool:
    """Return whether the file begins as a backup does, even if the rest is damaged."""
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(_ZIP_START) and MANIFEST.encode() in start


def read_manifest(path: Path) -> Manifest:
    """Return a backup's manifest, or raise `BadInput` if this release cannot restore the file."""
    with _opened(path) as archive:
        if MANIFEST not in archive.namelist():
            raise _foreign(path)
        with archive.open(MANIFEST) as member:
            text = member.read(_MANIFEST_BYTES)
        if msgspec.json.decode(text, type=_Versioned).format > FORMAT:
            raise BadInput(f"{path} was made by a newer release of Muster. Upgrade Muster on this machine.")
        manifest = msgspec.json.decode(text, type=Manifest)
        if set(manifest.migrations) - MIGRATIONS.keys():
            raise BadInput(
                f"{path} was made by a newer release of Muster ({printable(manifest.release)}), with schema "
                f"version {max(manifest.migrations)}. Upgrade Muster on this machine."
            )
        for name in archive.namelist():
            _place(path, name)
        return manifest


def unpack(path: Path, home: Path, database: Path) -> None:
    """Unpack a backup's files into the empty folder `home`, and ClickHouse's backup into `database`."""
    with _opened(path) as archive:
        # ClickHouse then copies the database once more.
        require_room(home, 2 * sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            part, *names = _place(path, member.filename)
            if part == MANIFEST or member.is_dir():
                continue
            target = (home if part == HOME else database).joinpath(*names)
            target.parent.mkdir(parents=True, exist_ok=True)
            # Every member becomes a plain file, so a link in the archive cannot lead out of the folder.
            target.touch(0o600 | (member.external_attr >> 16) & 0o755, exist_ok=False)
            with archive.open(member) as source, target.open("wb") as copy:
                shutil.copyfileobj(source, copy)


def _place(path: Path, name: str) -> list[str]:
    """Split a member's name into its parts, or raise `BadInput` if no backup would have such a member."""
    parts = name.removesuffix("/").split("/")
    if not {"", ".", ".."} & {*parts}:
        match parts:
            case [top] if name in (MANIFEST, f"{DATABASE}/", f"{HOME}/"):
                return parts
            case [top, _, *_] if top == DATABASE:
                return parts
            case [top, file] if top == HOME and is_lasting(file):
                return parts
            case [top, folder, *rest] if top == HOME and folder in (SPOOL, EXPORT):
                if rest or name.endswith("/"):
                    return parts
    raise BadInput(f"{path} is refused, because it holds the path {name!r}, which no backup of Muster has.")


@contextmanager
def _opened(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (*_DAMAGE, OSError) as error:
        # A damaged table of contents can repeat a name, or point before the start of the file.
        if isinstance(error, OSError) and error.errno not in (errno.EINVAL, errno.EEXIST, None):
            raise
        if not is_backup(path):
            raise _foreign(path) from None
        cause = printable(str(error)) if zipfile.is_zipfile(path) else "its end is missing"
        raise BadInput(f"{path} is truncated or damaged: {cause}. Copy it again, or use another.") from None


def _foreign(path: Path) -> BadInput:
    if not path.stat().st_size:
        return BadInput(f"{path} is empty, so it is not a backup of Muster.")
    return BadInput(f"{path} is not a file that `muster backup` made. If it was compressed, unpack it first.")
