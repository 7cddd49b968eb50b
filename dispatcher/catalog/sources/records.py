"""Stores what a registry says about each server, such as its version, status and repository.

A detail that cannot be read is stored as null, and the server is still checked.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from zlib import crc32

import msgspec
from more_itertools import chunked

from dispatcher.catalog.sources.entry_masking import EntryMask
from dispatcher.catalog.sources.source import Published, Source
from muster_core.catalog.endpoint import MAX_URL_LENGTH
from muster_core.catalog.masking import mask_url
from muster_core.catalog.remotes import OFFICIAL_META
from muster_core.catalog.spelling import PUBLIC_SOURCES, Spelling
from muster_core.store.client import Store
from muster_core.text import printable

MAX_ENTRY_BYTES = 128 * 2**10
ABSENT = msgspec.Raw(b"null")

_WORD_LENGTH = 255
_ROWS_PER_INSERT = 2000
_UNREADABLE = (ValueError, OverflowError, RecursionError)
_EARLIEST, _LATEST = datetime(2000, 1, 1, tzinfo=UTC), datetime(2100, 1, 1, tzinfo=UTC)
_HISTORY = ("version", "status", "repository", "urls", "transports")
"""A change in one of these columns adds a record to the history. Other changes update the latest record."""
_LISTED = "SELECT DISTINCT listing, url FROM listing_spans WHERE source = {source:String}"
_STORED = """
SELECT * EXCEPT (entry, inserted_at), CRC32(ifNull(entry, '')) AS digest FROM raw_registry_entries FINAL
WHERE source = {source:String} ORDER BY seen_at DESC LIMIT 1 BY listing
"""

Row = dict[str, Any]


def keep(store: Store, source: Source, name: str, now: datetime, spelling: Spelling | None = None) -> None:
    """Store the new and changed details of a registry's servers, such as their versions.

    `source` is the downloaded registry, and `name` is the name under which the catalog keeps it.
    """
    if source.published:
        stored = {row["listing"]: row for row in store.rows(_STORED, source=name)}
        listed = {(listing, url) for listing, url in store.stream(_LISTED, source=name)}
        rows = _changed(_rows(source, listed, spelling or Spelling(store)), stored, now)
        for some in chunked(rows, _ROWS_PER_INSERT):
            store.insert("raw_registry_entries", (row | {"source": name} for row in some))


def text_of(raw: msgspec.Raw, length: int = _WORD_LENGTH) -> str | None:
    """Decode a JSON string, shortened and made printable. Return None if it is empty or is not a string."""
    with suppress(*_UNREADABLE):
        return printable(msgspec.json.decode(raw, type=str)[:length]) or None
    return None


def time_of(raw: msgspec.Raw) -> datetime | None:
    """Decode a JSON timestamp to the millisecond, or return None if it is unreadable or implausible.

    Registries written in Go give the year 1 for a time that is not set.
    """
    with suppress(*_UNREADABLE):
        time = datetime.fromisoformat(text_of(raw) or "")
        time = time.replace(tzinfo=time.tzinfo or UTC, microsecond=time.microsecond // 1000 * 1000)
        return time.astimezone(UTC) if _EARLIEST <= time < _LATEST else None
    return None


def _rows(source: Source, listed: set[tuple[str, str]], spelling: Spelling) -> Iterator[Row]:
    """Yield a row of details, with secrets masked, for each registry server that is in the catalog.

    Other entries are skipped, because an opt-out can only hide URLs that the catalog knows.
    """
    public = source.name in PUBLIC_SOURCES
    for name, published in source.published.items():
        remotes = [
            (written, url, spelling.of_url(url, public=public)) for written, url, _ in published.remotes
        ]
        declared: dict[str, set[tuple[str, str]]] = {}
        for (_, url, masked), (*_, transport) in zip(remotes, published.remotes, strict=True):
            if (listing := spelling.of_name(name, url, masked) or masked, masked) in listed:
                declared.setdefault(listing, set()).add((masked, transport))
        for listing, pairs in declared.items():
            # Links in the public registry, such as icon URLs, are public already, so their ids stay unmasked.
            mask = EntryMask(remotes, partial(mask_url, keys=not public))
            urls, transports = zip(*sorted(pairs), strict=True)
            yield {"listing": listing, "urls": [*urls], "transports": mask.of([*transports])} | _details(
                published, mask
            )


def _details(published: Published, mask: EntryMask) -> Row:
    entry = _members(msgspec.Raw(published.entry))
    server = _members(entry.get("server"))
    official = _members(_members(entry.get("_meta")).get(OFFICIAL_META))
    return {
        "version": mask.of(text_of(server.get("version", ABSENT)), "version"),
        "status": mask.of(text_of(official.get("status", ABSENT))),
        "published_at": time_of(official.get("publishedAt", ABSENT)),
        "updated_at": time_of(official.get("updatedAt", ABSENT)),
        "first_published_at": published.first_at,
        "repository": mask.of(text_of(_members(server.get("repository")).get("url", ABSENT), MAX_URL_LENGTH)),
        "entry": _masked(published.entry, mask),
    }


def _changed(rows: Iterable[Row], stored: dict[str, Row], now: datetime) -> Iterator[Row]:
    """Yield the rows of server details that differ from the stored ones, each with a `seen_at` time.

    A change that belongs in the server's history gets a new time. Any other change keeps the old time, so
    that it replaces the stored row.
    """
    for row in rows:
        if not (old := stored.get(row["listing"])):
            yield row | {"seen_at": now}
            continue
        dates = [old["first_published_at"], row["first_published_at"]]
        row["first_published_at"] = min(filter(None, dates), default=None)
        if any(row[column] != old[column] for column in _HISTORY):
            yield row | {"seen_at": max(now, old["seen_at"] + timedelta(milliseconds=1))}
        elif old["digest"] != crc32((row["entry"] or "").encode()) or any(
            row[column] != old[column] for column in row.keys() & old.keys()
        ):
            yield row | {"seen_at": old["seen_at"]}


def _members(raw: msgspec.Raw | None) -> dict[str, msgspec.Raw]:
    """Return the fields of a JSON object without decoding them, or an empty dict for any other value."""
    with suppress(*_UNREADABLE):
        return msgspec.json.decode(ABSENT if raw is None else raw, type=dict[str, msgspec.Raw])
    return {}


def _masked(entry: bytes, mask: EntryMask) -> str | None:
    """Return the entry as masked JSON, or None if it is unreadable or too large to keep whole."""
    with suppress(*_UNREADABLE):
        if len(compact := msgspec.json.format(entry, indent=-1)) <= MAX_ENTRY_BYTES:
            masked = msgspec.json.encode(mask.of(msgspec.json.decode(compact)))
            return masked.decode() if len(masked) <= MAX_ENTRY_BYTES else None
    return None
