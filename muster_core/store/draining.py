"""Inserts the rows that were saved to disk while ClickHouse was unavailable, and deletes their files.

A file that can never be inserted is moved to the `set-aside` folder, so that it does not block the others.
"""

import gzip
import logging
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import msgspec
from more_itertools import constrained_batches

from muster_core.errors import BadData
from muster_core.store.client import RowStore

SET_ASIDE = "set-aside"
TABLES = (
    "raw_tool_lists",
    "raw_checks",
    "raw_planned_checks",
    "round_decisions",
    "raw_plans",
    "robots_reads",
)
"""The spooled tables, in the order of draining. Rows are inserted before the rows that refer to them."""
_INSERT_BYTES = 16 << 20

log = logging.getLogger(__name__)


def drain_files(store: RowStore, files: Sequence[Path]) -> None:
    """Insert the files of rows that were saved to disk while ClickHouse was unavailable, table by table.

    If ClickHouse fails for any reason other than bad rows, the error is raised and the remaining files stay.
    """
    for path in files:
        if _table_of(path) not in TABLES:
            _set_aside(path, "Its name does not start with the name of a table that Muster spools.")
    for table in TABLES:
        unpacked = _unpacked(path for path in files if _table_of(path) == table)
        for group in constrained_batches(
            unpacked, _INSERT_BYTES, get_len=lambda file: len(file[1]), strict=False
        ):
            _insert(store, table, dict(group))


def _unpacked(files: Iterable[Path]) -> Iterator[tuple[Path, bytes]]:
    """Yield each file with its lines. A file that cannot be read is set aside."""
    for path in files:
        try:
            yield path, gzip.decompress(path.read_bytes())
        except (gzip.BadGzipFile, EOFError, zlib.error, PermissionError, IsADirectoryError) as error:
            _set_aside(path, f"It cannot be read: {error}")


def _table_of(path: Path) -> str:
    return path.name.partition(".")[0]


def _insert(store: RowStore, table: str, group: dict[Path, bytes]) -> None:
    try:
        store.insert_lines(table, b"".join(group.values()))
    except BadData as error:
        for path, lines in group.items():
            if len(group) > 1:
                _insert(store, table, {path: lines})
            else:
                _insert_good_rows(store, table, [*filter(_is_json, lines.split(b"\n"))])
                _set_aside(path, f"Its good rows are stored, but other rows were refused. {error}")
    else:
        for path in group:
            path.unlink()


def _is_json(line: bytes) -> bool:
    """Return whether the line is complete JSON.

    This matters because ClickHouse would skip the line after a truncated one too.
    """
    try:
        msgspec.json.decode(line, type=msgspec.Raw)
    except (msgspec.DecodeError, RecursionError):
        return False
    return True


def _insert_good_rows(store: RowStore, table: str, rows: list[bytes]) -> None:
    """Insert every row that ClickHouse accepts.

    ClickHouse skips most bad rows by itself. If it still refuses, each half of the rows is tried separately.
    """
    try:
        store.insert_lines(table, b"\n".join(rows), skip_bad_rows=True)
    except BadData:
        if middle := len(rows) // 2:
            _insert_good_rows(store, table, rows[:middle])
            _insert_good_rows(store, table, rows[middle:])


def _set_aside(path: Path, cause: str) -> None:
    (path.parent / SET_ASIDE).mkdir(exist_ok=True)
    path.rename(path.parent / SET_ASIDE / path.name)
    log.warning("The spool file %s is set aside. %s", path.name, cause)
