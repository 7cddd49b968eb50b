"""Serves the export's folder under /data/.

Hidden files, which include unfinished days, are never served. Nor is a link that leads out of the folder.
"""

import os
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from flask import Blueprint, redirect, render_template, send_file, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import NotFound

from analytics.export import folder
from analytics.export.tables import MEDIA_TYPES
from analytics.site.visit import site
from muster_core.errors import BadInput

_REVISION = re.compile(r"(days/\d{4}-\d\d-\d\d)/r(\d{1,9})(?:/(.*))?")
_LATEST = re.compile(r"latest(?:/(.*))?")
_PURPOSES = {
    "days": "A folder for each day",
    "bands_history": "How many servers were in each uptime group on every day. "
    "The columns are those of the table bands.",
    "adoption_history": "How many servers had each state, generation of MCP and protocol version by day. "
    "The columns are those of the table census.",
    folder.INDEX: "Every day, and the path of its current revision",
    folder.POINTER: "The path of the latest day",
    folder.VIEWS: "A script that lets DuckDB read all days as one set of tables",
    folder.PACKAGE: "The day's schemas, checksums and licence",
    folder.DICTIONARY: "The day's files and columns, and how to read them",
}

downloads = Blueprint("downloads", __name__)


class Item(NamedTuple):
    name: str
    is_folder: bool
    size: int
    changed_at: datetime

    @property
    def purpose(self) -> str:
        return _PURPOSES.get(self.name) or _PURPOSES.get(self.name.partition(".")[0], "")


@downloads.get("/data/", defaults={"path": ""})
@downloads.get("/data/<path:path>")
def download(path: str) -> ResponseReturnValue:
    """Send a file of the export, or show a folder's contents."""
    root = site().settings.export_folder.resolve()
    target = root / path
    if path and not _is_published(root, target):
        return redirect(url_for(".download", path=_successor(root, path)))
    if target.is_file():
        return send_file(target, mimetype=MEDIA_TYPES.get(target.suffix[1:]))
    if path and not path.endswith("/"):
        return redirect(url_for(".download", path=f"{path}/"))
    day = path or _latest(root)
    package = _package(root, day) if day else None
    tables = package.tables if package else {}
    described = {file.path for files in tables.values() for file in files} if path else set()
    items = [
        _item(entry)
        for entry in target.glob("*")
        if entry.name not in described and _is_published(root, entry)
    ]
    # Folders are named for days, so the latest comes first.
    folders = sorted((item for item in items if item.is_folder), reverse=True)
    items = sorted(set(items) - set(folders)) + folders
    return render_template("data.html", path=path, items=items, day=day, package=package, tables=tables)


def _latest(root: Path) -> str | None:
    with suppress(OSError, BadInput):
        if days := folder.read_index(root).days:
            return f"{folder.latest_of(days).path}/"
    return None


def _package(root: Path, path: str) -> folder.Package | None:
    with suppress(OSError, BadInput):
        if _is_published(root, root / path / folder.PACKAGE):
            return folder.read_package(root / path)
    return None


def _successor(root: Path, path: str) -> str:
    """Return the path to redirect to when a requested file of the data export does not exist.

    `latest/…` leads to the newest day, and a path in an outdated revision of a day leads to that day's newest
    revision. Any other path gets a 404.
    """
    if (asked := _LATEST.fullmatch(path)) and (day := _latest(root)):
        if _is_published(root, root / (wanted := day + (asked[1] or ""))):
            return wanted
    elif asked := _REVISION.fullmatch(path):
        found = (_REVISION.fullmatch(f"{asked[1]}/{each.name}") for each in (root / asked[1]).glob("r*"))
        newest = max((int(each[2]) for each in found if each), default=0)
        for wanted in (f"{asked[1]}/r{newest}/{asked[3] or ''}", f"{asked[1]}/r{newest}/"):
            if newest > int(asked[2]) and _is_published(root, root / wanted):
                return wanted
    raise NotFound("The export has no such file.")


def _is_published(root: Path, target: Path) -> bool:
    """Say whether the target exists inside the export's folder, with no hidden part in its path."""
    try:
        real = Path(os.path.realpath(target, strict=True))
        parts = (*target.relative_to(root).parts, *real.relative_to(root).parts)
    except (OSError, ValueError):
        return False
    return not any(part.startswith(".") for part in parts)


def _item(entry: Path) -> Item:
    stat = entry.stat()
    return Item(entry.name, entry.is_dir(), stat.st_size, datetime.fromtimestamp(stat.st_mtime, UTC))
