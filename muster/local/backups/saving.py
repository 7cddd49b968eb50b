"""Writes a backup of a home, whether its fleet is running or not."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import msgspec
from clickhouse_connect.driver.binding import format_str

from analytics.export.folder import folder_lock
from muster.local.backups import archive
from muster.local.clickhouse import backup_folder, embedded_store
from muster.local.pausing import held
from muster_core import __version__
from muster_core.errors import BadInput, MusterError
from muster_core.store.client import Store
from muster_core.store.lock import locked

BACKUP_LOCK = "backup.lock"
"""One backup or restore at a time holds this lock in a home."""
PATIENCE_SECONDS = 86_400
REPLACED = "replaced-"
_OWN_FOLDERS = ("store", "redis", "logs", "metrics", "demo", archive.SPOOL, archive.EXPORT)
_STORE_BYTES = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active"


def back_up(home: Path, path: Path) -> None:
    """Write the home's lasting data to a new file at `path`.

    The store is not migrated first, so the release that wrote the data can still restore the backup.
    """
    _require_new(path)
    if not (home / "store" / "data").is_dir():
        raise BadInput(f"There is no data to back up in {home}. Name the right folder with --home.")
    with (
        held(home / BACKUP_LOCK),
        embedded_store(home) as urls,
        Store(urls.write, timeout=PATIENCE_SECONDS) as store,
    ):
        manifest = archive.Manifest(
            archive.FORMAT, __version__, datetime.now(UTC), sorted(store.applied_migrations())
        )
        size = store.value(_STORE_BYTES)
        with _new_file(path) as file, ZipFile(file, "w", strict_timestamps=False) as backup:
            backup.writestr(archive.MANIFEST, msgspec.json.encode(manifest))
            # The spool comes before the database, so a row that moves between them is in at least one.
            _add(backup, path, archive.HOME, home, [*_top_files(home), *_files_in(home / archive.SPOOL)])
            if (export := home / archive.EXPORT).is_dir():
                with folder_lock(export):
                    _add(backup, path, archive.HOME, home, _files_in(export))
            with _database_backup(store, home, size) as folder:
                _add(backup, path, archive.DATABASE, folder, _files_in(folder))


def folders_left_out(home: Path, export: Path) -> list[Path]:
    """Return the folders that an operator might expect in a backup, but that it does not hold."""
    others = {
        path
        for path in home.iterdir()
        if path.is_dir() and path.name not in _OWN_FOLDERS and not path.name.startswith((".", REPLACED))
    }
    return sorted(others | ({export} if export.is_dir() and export != home / archive.EXPORT else set()))


@contextmanager
def _database_backup(store: Store, home: Path, size: int) -> Iterator[Path]:
    """Have ClickHouse back up both databases, and yield the temporary folder that it wrote."""
    root = backup_folder(home)
    shutil.rmtree(root, ignore_errors=True)  # A backup that was killed leaves its folder behind.
    archive.require_room(home, size)
    names = "DATABASE muster" + ", DATABASE muster_secrets" * store.value("EXISTS DATABASE muster_secrets")
    try:
        # The lock keeps an analysis, an import or a migration from being half done in the backup.
        with locked(store):
            store.execute(f"BACKUP {names} TO File({format_str(str(root / archive.DATABASE))})")
        yield root / archive.DATABASE
    finally:
        shutil.rmtree(root, ignore_errors=True)


def _top_files(home: Path) -> list[Path]:
    """Return the operator's files in the home, such as muster.toml, except for earlier backups."""
    files = (path for path in sorted(home.iterdir()) if archive.is_lasting(path.name) and path.is_file())
    return [path for path in files if not archive.is_backup(path)]


def _files_in(folder: Path) -> list[Path]:
    found = sorted(Path(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return [path for path in found if path.suffix not in (".lock", ".draft")]


def _add(backup: ZipFile, path: Path, part: str, root: Path, files: list[Path]) -> None:
    """Add files to one part of the backup at `path`. A spool file that has just been stored is skipped."""
    size = 0
    for file in files:
        with suppress(FileNotFoundError):
            size += file.stat().st_size
    archive.require_room(path.parent, size)
    for file in files:
        try:
            backup.write(file, f"{part}/{file.relative_to(root)}")
        except FileNotFoundError:
            if not file.is_relative_to(root / archive.SPOOL):
                raise


def _require_new(path: Path) -> None:
    if os.path.lexists(path):
        raise BadInput(f"{path} exists already, and a backup replaces nothing. Give the name of a new file.")
    if not path.parent.is_dir():
        raise BadInput(f"There is no folder {path.parent}. Create it first.")


@contextmanager
def _new_file(path: Path) -> Iterator[IO[bytes]]:
    """Yield a private file that gets the name `path` only once it is complete and on the disk."""
    try:
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".muster-", suffix=".draft") as draft:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())
            try:
                os.link(draft.name, path)  # Unlike a rename, this never replaces a file.
            except OSError:
                _require_new(path)
                Path(draft.name).rename(path)  # The file system has no hard links.
                Path(draft.name).touch()
    except OSError as error:
        place = path if error.errno in (errno.ENOSPC, errno.EDQUOT) else error.filename or path
        raise MusterError(f"No backup was written. Cannot use {place}: {error.strerror}.") from None
