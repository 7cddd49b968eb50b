"""Keeps a copy of the export's folder in S3-compatible storage.

The folder holds a numbered version, called a revision, of each day's data files. New revisions are uploaded
first, then the files that cover all days, then `index.json` and `latest.json`. Old revisions are deleted
last. So wherever a run stops, the index leads only to complete days, and the next run does the rest.
"""

import re
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
from obstore.exceptions import BaseError
from obstore.store import S3Store

from analytics.export.folder import (
    INDEX,
    PACKAGE,
    POINTER,
    VIEWS,
    Entry,
    Index,
    Package,
    folder_lock,
    read_index,
    read_package,
)
from analytics.export.tables import MEDIA_TYPES
from muster_core.errors import BadInput, MusterError
from muster_core.runtime.settings import Settings
from muster_core.text import printable

_OF_A_REVISION = re.compile(r"days/\d{4}-\d\d-\d\d/r\d+/[^/]+")
# A revision never changes, but it is cached for only a day, so that an opt-out reaches a CDN's copy too.
_CACHED = "public, max-age=86400"


class Bucket:
    def __init__(self, settings: Settings) -> None:
        # Without both, the library would ask the machine's metadata service for credentials.
        if not (settings.export_s3_key_id and settings.export_s3_secret):
            raise BadInput("MUSTER_EXPORT_S3_URL needs MUSTER_EXPORT_S3_KEY_ID and MUSTER_EXPORT_S3_SECRET.")
        self.url = settings.export_s3_url
        parts = urlsplit(self.url)
        bucket, _, prefix = parts.path.strip("/").partition("/")
        self._store = S3Store(
            bucket,
            prefix=prefix or None,
            # The library has two names for the endpoint. This one takes priority over any AWS_ variable.
            aws_endpoint_url_s3=f"{parts.scheme}://{parts.netloc}",
            region=settings.export_s3_region,
            access_key_id=settings.export_s3_key_id,
            secret_access_key=settings.export_s3_secret,
            client_options={"allow_http": parts.scheme == "http", "timeout": timedelta(minutes=5)},
            retry_config={"max_retries": 3},
        )

    def copy(self, folder: Path, today: date) -> int:
        """Upload the export's files that the bucket lacks, and return how many days were sent.

        When a day has a newer version, the older version is deleted from the bucket.
        """
        try:
            with folder_lock(folder):
                return self._copy(folder, today) if (folder / INDEX).exists() else 0
        except (BaseError, OSError) as error:
            raise MusterError(
                f"Cannot publish to {self.url}: {_cause(error)}. The days that its index names are whole."
            ) from None

    def _copy(self, folder: Path, today: date) -> int:
        index = read_index(folder)
        sizes = {one["path"]: one["size"] for page in self._store.list(chunk_size=1000) for one in page}
        listed = self._listed(folder, index, sizes, today) if INDEX in sizes else []
        sent = sum(self._send_day(folder, entry, entry in listed, sizes) for entry in index.days)
        for name in (*index.history, VIEWS, INDEX, POINTER):
            if (folder / name).exists():
                self._send(folder, name, "no-cache")
        current = {entry.path for entry in index.days}
        old = [
            key for key in sizes if _OF_A_REVISION.fullmatch(key) and key.rpartition("/")[0] not in current
        ]
        if old := [POINTER] * (POINTER in sizes and not index.days) + old:
            self._store.delete(old)
        return sent

    def _listed(self, folder: Path, index: Index, sizes: dict[str, int], today: date) -> list[Entry]:
        """Return the days that the bucket's `index.json` lists.

        Raises `BadInput` if the bucket has a version of a day that the local folder never had, since the
        bucket may hold the only copy.
        """
        try:
            listed = msgspec.json.decode(self._read(INDEX), type=Index).days
            packages = [key for entry in listed if (key := f"{entry.path}/{PACKAGE}") in sizes]
            theirs = [
                msgspec.json.decode(self._read(key), type=Package).muster.origin for key in packages[:1]
            ]
        except msgspec.DecodeError:
            raise BadInput(f"{self.url} has an {INDEX} that is not Muster's. Choose another path.") from None
        if theirs and index.days and theirs != [read_package(folder / index.days[0].path).muster.origin]:
            raise BadInput(f"{self.url} holds the export of another store. Choose another path.")
        own = {entry.day: entry for entry in index.days}
        # A day that has not begun came from a fast clock, and is withdrawn.
        for entry in (entry for entry in listed if entry.day <= today):
            if not (mine := own.get(entry.day)) or (mine != entry and mine.revision <= entry.revision):
                raise BadInput(
                    f"{self.url} has revision {entry.revision} of {entry.day}, which {folder} never had. "
                    "Nothing was sent. Replace that folder with the bucket's files, or choose another path."
                )
        return listed

    def _send_day(self, folder: Path, entry: Entry, listed: bool, sizes: dict[str, int]) -> bool:
        """Upload the files of a day that the bucket lacks, and say whether there were any.

        `datapackage.json` goes last, so its presence shows that the day is complete even if the run stopped
        before the index.
        """
        package = f"{entry.path}/{PACKAGE}"
        known = listed or (package in sizes and self._read(package) == (folder / package).read_bytes())
        keys = [f"{entry.path}/{file.name}" for file in (folder / entry.path).glob("[!.]*")]
        lacking = [key for key in keys if not known or sizes.get(key) != (folder / key).stat().st_size]
        for key in sorted(lacking, key=lambda key: key == package):
            self._send(folder, key, _CACHED)
        return bool(lacking)

    def _send(self, folder: Path, key: str, caching: str) -> None:
        kind = MEDIA_TYPES.get(Path(key).suffix[1:], "application/octet-stream")
        charset = "; charset=utf-8" * kind.startswith("text/")
        attributes = {"Content-Type": kind + charset, "Cache-Control": caching}
        self._store.put(key, folder / key, attributes=attributes, max_concurrency=4)

    def _read(self, key: str) -> bytes:
        return bytes(self._store.get(key).bytes())


def bucket_of(settings: Settings) -> Bucket | None:
    """Return the bucket that the settings name, or None if they name none."""
    return Bucket(settings) if settings.export_s3_url else None


def _cause(error: Exception) -> str:
    """Reduce the library's long error, which quotes the server's reply, to one printable line."""
    said = re.search(r"<Code>(.*?)</Code>\s*<Message>(.*?)</Message>", str(error))
    text = f"{said[1]}: {said[2]}" if said else str(error).partition("\n")[0]
    return printable(text[:400]).rstrip(".")
