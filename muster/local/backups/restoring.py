"""Restores a home from a backup, whether its fleet is running or not.

The backup is first unpacked, loaded and migrated in a temporary home with a ClickHouse of its own, so a bad
file changes nothing. Only then is the fleet paused, and the two homes' data exchanged by renaming. What was
replaced stays in a folder that is itself a home.
"""

import fcntl
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from clickhouse_connect.driver.binding import format_str

from analytics.build.analyze import analyze
from analytics.build.days import stored_rows, survey
from analytics.export.folder import Folder
from analytics.export.publishing import store_id
from muster.local.backups import archive
from muster.local.backups.saving import BACKUP_LOCK, PATIENCE_SECONDS, REPLACED
from muster.local.clickhouse import backup_folder, embedded_store
from muster.local.interrupts import Interrupts
from muster.local.pausing import held, paused
from muster.local.shared_server import is_running
from muster_core.errors import BadInput, MusterError, StoreRefused
from muster_core.runtime.configuration import FILE_NAME
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now
from muster_core.store.schema import migrate

_DATA = "store/data"
_STILL_TRUE = {
    "webhook_deliveries": "true",
    "raw_opt_outs": "NOT lifted",
    "{secrets}.region_tokens": "secret_sha256 = ''",
    "{secrets}.sign_ins": "true",
}
"""The rows that a restore keeps from the data that it replaces, because going back in time does not undo
them: messages that were sent, owners' requests not to be checked, revoked join tokens, and sign-ins, whose
older refresh tokens may no longer work.
"""


class Restored(NamedTuple):
    checks: int
    replaced: Path | None
    """The folder with the data that was replaced, if there was any."""
    settings_changed: bool


def has_data(home: Path) -> bool:
    """Return whether the home has a database, or other files that a restore might replace."""
    return home.is_dir() and (
        any((home / name).exists() for name in (_DATA, archive.SPOOL, archive.EXPORT))
        or any(
            archive.is_lasting(path.name) and path.is_file() and not archive.is_backup(path)
            for path in home.iterdir()
        )
    )


def restore(home: Path, path: Path, say: Callable[[str], None]) -> Restored:
    """Replace the home's data with that of the backup at `path`, which `read_manifest` has accepted."""
    (home / "store").mkdir(mode=0o700, parents=True, exist_ok=True)
    with held(home / BACKUP_LOCK), _temporary_home(home) as new, ExitStack() as fleet:
        archive.unpack(path, new, backup_folder(new) / archive.DATABASE)
        with embedded_store(new) as urls, Store(urls.write, timeout=PATIENCE_SECONDS) as store:
            _load(store, new, path)
            checks, origin = store.value("SELECT count() FROM checks"), store_id(store)
            if is_running(home / "store"):
                say("The backup is sound. Waiting for any running checks to be saved.")
            fleet.enter_context(paused(home))
            try:
                _keep_what_is_still_true(home, store)
            except MusterError as error:
                say(
                    "The present database cannot be read, so opt-outs and revoked tokens that are newer than "
                    f"the backup are not kept. {error}"
                )
        names = [_DATA, archive.SPOOL, archive.SNAPSHOT]
        # A published revision never changes and its number is never used again, so a later export stays.
        if not _has_export_of(home, origin):
            names.append(archive.EXPORT)
        names += [
            file.name for file in new.iterdir() if archive.is_lasting(file.name) and _differs(file, home)
        ]
        with paused(home / "store"):
            _require_stopped(home)
            replaced = _exchange(home, new, names)
        with embedded_store(home):  # The fleet goes on only once the database answers again.
            return Restored(checks, replaced, FILE_NAME in names)


@contextmanager
def _temporary_home(home: Path) -> Iterator[Path]:
    """Yield an empty, private folder on the same disk as the home's database."""
    folder = home / "store" / "restoring"
    shutil.rmtree(folder, ignore_errors=True)  # A restore that was killed leaves its folder behind.
    folder.mkdir(mode=0o700)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _load(store: Store, home: Path, path: Path) -> None:
    """Load the unpacked database into an empty store, bring it up to date, and make its history no news."""
    folder = backup_folder(home) / archive.DATABASE
    try:
        with Store(store.url.removesuffix(store.database) + "system", timeout=PATIENCE_SECONDS) as server:
            server.execute(
                f"RESTORE ALL FROM File({format_str(str(folder))}) SETTINGS allow_non_empty_tables = 1"
            )
        store.execute("TRUNCATE TABLE analysis_claims")  # The backup held this lock while it was made.
    except StoreRefused as error:
        raise BadInput(f"The database in {path} cannot be loaded, so nothing was changed. {error}") from None
    shutil.rmtree(folder)
    migrate(store)
    _keep_figures(store)
    # Nothing more will report to the rounds that were under way when the backup was made.
    rounds = store.value("SELECT groupArray(toUInt32(round)) FROM plans WHERE closes_at > now64(3)")
    store.execute(sql("muster.local", "close_rounds"), rounds=rounds, now=time.time() - 0.001)
    analyze(store)
    store.execute(sql(__package__, "skip_old_events"))


def _keep_figures(store: Store) -> None:
    """Keep the figures of each day whose restored checks are those that the figures were made from.

    The analysis notices new checks by the numbers of ClickHouse's parts, and a restore numbers the parts
    anew. Without this step, every day would be worked out again.
    """
    inserts = {
        day.build: day.inserts
        for day in survey(store, trusted_now(store), None)
        if day.built and not day.expired and day.built["checks"] == stored_rows(store, day).digest
    }
    if inserts:
        store.execute(sql(__package__, "keep_figures"), builds=[*inserts], inserts=[*inserts.values()])


def _keep_what_is_still_true(home: Path, new: Store) -> None:
    """Copy the rows that `_STILL_TRUE` selects from the home's present database, if it has one."""
    if not (home / _DATA).is_dir():
        return
    with embedded_store(home) as urls, Store(urls.write) as old:
        for table, condition in _STILL_TRUE.items():
            if old.value(f"EXISTS TABLE {table}"):
                query = old.expanded(f"SELECT * FROM {table} FINAL WHERE {condition} FORMAT JSONEachRow")
                lines = b"".join(old.read_only(query, {"date_time_output_format": "iso"}))
                new.insert_lines(table.removeprefix("{secrets}."), lines)


def _has_export_of(home: Path, origin: str) -> bool:
    with suppress(BadInput, OSError):
        return {revision.origin for revision in Folder(home / archive.EXPORT).days.values()} == {origin}
    return False


def _differs(file: Path, home: Path) -> bool:
    present = home / file.name
    return not (present.is_file() and present.read_bytes() == file.read_bytes())


def _require_stopped(home: Path) -> None:
    """Raise an error if ClickHouse still holds its data folder, as one started by an older release would."""
    try:
        with suppress(FileNotFoundError), held(home / _DATA / "status", fcntl.LOCK_EX | fcntl.LOCK_NB):
            pass
    except BlockingIOError:
        raise MusterError(
            f"The database in {home} did not pause, so nothing was changed. Stop Muster there, and try again."
        ) from None


def _exchange(home: Path, new: Path, names: list[str]) -> Path | None:
    """Move the named files aside, and the new home's into their place. Return where the old ones went.

    If a move fails, the earlier moves are undone.
    """
    aside = home / f"{REPLACED}{datetime.now(UTC):%Y-%m-%d-%H%M%S-%f}"
    moves = [(home / name, aside / name) for name in names if os.path.lexists(home / name)]
    if replaces := bool(moves):
        aside.mkdir(mode=0o700)
        (aside / "store").mkdir(mode=0o700)
    moves += [(new / name, home / name) for name in names if (new / name).exists()]
    os.sync()
    interrupts = Interrupts()  # Ctrl-C must not leave half of the files exchanged.
    try:
        with ExitStack() as undo:
            for source, target in moves:
                source.rename(target)
                undo.callback(target.rename, source)
            undo.pop_all()
    finally:
        interrupts.restore()
    return aside if replaces else None
