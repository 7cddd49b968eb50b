"""Serves the export folder, but for what is hidden in it or leads out of it. Drafts are hidden folders."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from flask import Blueprint, abort, redirect, render_template, send_file, url_for
from flask.typing import ResponseReturnValue

from analytics.export.tables import MEDIA_TYPES
from analytics.site.visit import site

downloads = Blueprint("downloads", __name__)


class Item(NamedTuple):
    name: str
    is_folder: bool
    size: int
    changed_at: datetime


@downloads.get("/data/", defaults={"path": ""})
@downloads.get("/data/<path:path>")
def download(path: str) -> ResponseReturnValue:
    root = site().settings.export_folder.resolve()
    target = root / path
    if path and not _is_published(root, target):
        abort(404, "The export has no such file.")
    if target.is_file():
        return send_file(target, mimetype=MEDIA_TYPES.get(target.suffix[1:]))
    if path and not path.endswith("/"):
        return redirect(url_for(".download", path=f"{path}/"))
    items = [_item(entry) for entry in target.glob("*") if _is_published(root, entry)]
    # Folders are named for days, so the latest comes first.
    folders = sorted((item for item in items if item.is_folder), reverse=True)
    return render_template("data.html", path=path, items=sorted(set(items) - set(folders)) + folders)


def _is_published(root: Path, target: Path) -> bool:
    try:
        real = Path(os.path.realpath(target, strict=True))
        parts = (*target.relative_to(root).parts, *real.relative_to(root).parts)
    except (OSError, ValueError):
        return False
    return not any(part.startswith(".") for part in parts)


def _item(entry: Path) -> Item:
    stat = entry.stat()
    return Item(entry.name, entry.is_dir(), stat.st_size, datetime.fromtimestamp(stat.st_mtime, UTC))
