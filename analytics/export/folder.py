"""Manages the export's folder on disk.

Each published version of a day is a revision. It is written in a hidden folder, appears with one rename, and
is never changed. `index.json` and `latest.json` (the pointer) are derived from the folders under `days/`, so
the next run can repair whatever a killed run leaves behind.
"""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import date, datetime
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from more_itertools import map_reduce

from muster_core.errors import BadInput
from muster_core.runtime.files import write_whole
from muster_core.text import printable

# Raise this with any change that an older release would misread on import.
FORMAT_VERSION = 2
PACKAGE = "datapackage.json"
INDEX = "index.json"
POINTER = "latest.json"
DICTIONARY = "README.md"
VIEWS = "views.sql"
_UNTOUCHED = ".untouched.json"
DESCRIPTORS = (PACKAGE, INDEX, POINTER)

T = TypeVar("T")


class Resource(msgspec.Struct, omit_defaults=True):
    """Describes one file in `datapackage.json`."""

    name: str
    type: str
    path: str
    description: str
    format: str
    mediatype: str
    bytes: int
    hash: str
    schema: dict[str, Any]
    dialect: dict[str, Any] | None = None
    encoding: str | None = None


class Replaced(msgspec.Struct):
    """Records a revision whose files have been deleted, so that a citation of it can still be traced."""

    revision: int
    published_at: datetime
    changed: list[str]
    method_version: int
    data_id: str | None


class Revision(msgspec.Struct):
    """Describes one published version of a day's data files.

    `digests` holds a hash of each thing that the files were made from, such as the statistics and the
    opt-outs. `changed` names the hashes that differ from those of the previous version. A day that an earlier
    release published has no `data_id` and no `citation`.
    """

    day: date
    revision: int
    closed: bool
    published_at: datetime
    changed: list[str]
    method_version: int
    follows: date | None
    has_checks: bool
    digests: dict[str, str]
    origin: str
    format_version: int
    data_id: str | None = None
    citation: str | None = None
    replaces: list[Replaced] = []

    @property
    def path(self) -> str:
        return f"days/{self.day}/r{self.revision}"

    @property
    def lineage(self) -> list[Replaced]:
        """Return the records of all the day's revisions up to and including this one, oldest first."""
        return [*self.replaces, msgspec.convert(self, Replaced, from_attributes=True)]


class Package(msgspec.Struct, omit_defaults=True, kw_only=True):
    """Holds the contents of a day's `datapackage.json`."""

    name: str
    title: str
    version: str
    created: datetime
    licenses: list[dict[str, str]] = []
    muster: Revision
    resources: list[Resource]

    @property
    def tables(self) -> dict[str, list[Resource]]:
        """Return the files of each table, by the table's name."""
        return map_reduce(self.resources, lambda resource: resource.path.partition(".")[0])


class Entry(msgspec.Struct, omit_defaults=True):
    """Points to the current version of one day's files, as an item of `index.json` or as `latest.json`."""

    day: date
    revision: int
    closed: bool
    published_at: datetime
    path: str
    data_id: str | None = None


class Index(msgspec.Struct):
    """Holds the contents of `index.json`."""

    format_version: int
    history: list[str]
    days: list[Entry]


class _Versioned(msgspec.Struct):
    format_version: int


class _Described(msgspec.Struct):
    muster: _Versioned


def read_index(folder: Path) -> Index:
    _require_known(folder, _read(folder / INDEX, _Versioned))
    return _read(folder / INDEX, Index)


def read_package(folder: Path) -> Package:
    _require_known(folder, _read(folder / PACKAGE, _Described).muster)
    return _read(folder / PACKAGE, Package)


def _read(path: Path, form: type[T]) -> T:
    try:
        return msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=form)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(printable(f"{path} is not from a Muster export, or is damaged: {error}.")) from None


def _require_known(folder: Path, found: _Versioned) -> None:
    """Refuse an export whose format this release cannot read."""
    if not 1 <= found.format_version <= FORMAT_VERSION:
        raise BadInput(
            f"{printable(str(folder))} has export format {found.format_version}, and this release knows "
            f"only 1 to {FORMAT_VERSION}. Upgrade Muster."
        )


class Folder:
    """Gives access to an export's folder, and keeps the latest version of each exported day in `days`.

    Get a `Folder` from `open_folder`, which locks the folder against other runs.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.staging = path / ".staging"
        self._listed = read_index(path).days if (path / INDEX).exists() else []
        found = [read_package(revision).muster for revision in path.glob("days/????-??-??/r[0-9]*")]
        self.days = {one.day: one for one in sorted(found, key=lambda one: one.revision)}
        self._used = {one.day: one.revision for one in self._listed}
        self._superseded = [one for one in found if one is not self.days[one.day]]
        self._untouched: dict[str, dict[str, str]] = {}
        # This file only saves writing days again, so it is harmless if it is missing or damaged.
        with suppress(FileNotFoundError, BadInput):
            self._untouched = _read(path / _UNTOUCHED, dict[str, dict[str, str]])

    def digests(self, day: date) -> dict[str, str]:
        """Return the hashes of the latest inputs for which the day's published files are known to be right.

        The inputs are what the files are made from, such as the statistics and the opt-outs.
        """
        return self._untouched.get(self.days[day].path, self.days[day].digests)

    def note_untouched(self, day: date, digests: dict[str, str]) -> None:
        """Remember that a day's inputs changed but its files came out the same, so no new version is needed.

        `digests` holds the hashes of the new inputs, which the next run compares with its own.
        """
        self._untouched[self.days[day].path] = digests
        _write_json(self.path / _UNTOUCHED, self._untouched)

    def begin(self) -> Path:
        """Empty the hidden staging folder and return it, for files that readers must not see yet."""
        shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir()
        return self.staging

    def add(self, package: Package, dictionary: str) -> None:
        """Publish the files in the staging folder as a new version of their day.

        `package` becomes the day's `datapackage.json`, and `dictionary` becomes its README.
        """
        revision = package.muster
        if self._untouched.pop(revision.path, None):
            _write_json(self.path / _UNTOUCHED, self._untouched)
        write_whole(self.staging / DICTIONARY, dictionary.encode(), 0o666)
        _write_json(self.staging / PACKAGE, package)
        _sync(self.staging)
        target = self.path / revision.path
        target.parent.mkdir(parents=True, exist_ok=True)
        self.staging.rename(target)
        _sync(target.parent)
        _sync(target.parent.parent)
        if revision.day in self.days:
            self._superseded.append(self.days[revision.day])
        self.days[revision.day] = revision

    def withdraw(self, days: set[date]) -> None:
        """Mark days for removal. The next call of `list_days` deletes them."""
        self._superseded += [self.days.pop(day) for day in days]

    def next_revision(self, day: date) -> int:
        """Return the version number under which the day's files will next be published.

        A number is never reused, even if its folder was deleted, because caches may still hold its files.
        """
        return 1 + max(self._used.get(day, 0), self.days[day].revision if day in self.days else 0)

    @property
    def is_listed(self) -> bool:
        """Say whether `index.json` and `latest.json` point to the newest version of each day on disk."""
        pointer = self.path / POINTER
        return not (self.days or self._superseded) or (
            bool(self.days)
            and self._listed == self._entries()
            and not self._superseded
            and pointer.exists()
            and pointer.read_bytes() == _as_json(latest_of(self._listed))
        )

    def list_days(self, views: str) -> None:
        """Publish the top-level files of the export, and then delete the replaced versions of each day.

        The files that cover all days are moved out of the staging folder first. The SQL in `views` and
        `index.json` follow, and `latest.json` comes last, so that no file points to one that is missing.
        """
        history = sorted(path.name for path in self.staging.iterdir())
        entries = self._entries()
        _write_json(self.staging / INDEX, Index(FORMAT_VERSION, history, entries))
        write_whole(self.staging / VIEWS, views.encode(), 0o666)
        for name in (*history, VIEWS, INDEX):
            (self.staging / name).replace(self.path / name)
        if entries:
            _write_json(self.staging / POINTER, latest_of(entries))
            (self.staging / POINTER).replace(self.path / POINTER)
        else:
            (self.path / POINTER).unlink(missing_ok=True)
        _sync(self.path)
        self._listed = entries
        # Old revisions are deleted, as they may name an endpoint that has opted out since.
        while self._superseded:
            (self.path / self._superseded.pop().path).rename(self.begin() / "superseded")

    def _entries(self) -> list[Entry]:
        return [
            Entry(day, one.revision, one.closed, one.published_at, one.path, one.data_id)
            for day, one in sorted(self.days.items())
        ]


def latest_of(entries: list[Entry]) -> Entry:
    """Return the latest day that is over, or the latest day of all if none is."""
    return max(entries, key=lambda entry: (entry.closed, entry.day))


@contextmanager
def folder_lock(path: Path) -> Iterator[None]:
    """Lock the export's folder, and wait if another run has the lock."""
    path.mkdir(parents=True, exist_ok=True)
    with (path / ".lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    """Lock the export's folder, yield it, and remove any staged files afterwards."""
    with folder_lock(path):
        folder = Folder(path)
        try:
            yield folder
        finally:
            shutil.rmtree(folder.staging, ignore_errors=True)


def _as_json(value: object) -> bytes:
    return msgspec.json.format(msgspec.json.encode(value)) + b"\n"


def _write_json(path: Path, value: object) -> None:
    write_whole(path, _as_json(value), 0o666)


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
