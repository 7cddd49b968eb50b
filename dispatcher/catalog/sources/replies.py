"""Reads one page of a registry's JSON, and lists the remote URLs of each server's latest version."""

from contextlib import suppress

import msgspec

from dispatcher.catalog.files.pasted import has_placeholder
from dispatcher.catalog.sources.records import ABSENT, text_of, time_of
from dispatcher.catalog.sources.source import Source
from muster_core.catalog.endpoint import BadUrl, normalise
from muster_core.catalog.remotes import BLANK, OFFICIAL_META, Remote
from muster_core.text import printable


class NotAReply(Exception):
    """The JSON is not a registry's list of servers."""


class _Remote(Remote):
    type: msgspec.Raw = ABSENT


class _Server(msgspec.Struct):
    name: str
    remotes: list[_Remote] | None = None


class _Official(msgspec.Struct, rename="camel"):
    status: str | None = None
    is_latest: bool | None = None
    published_at: msgspec.Raw = ABSENT


class _Meta(msgspec.Struct):
    official: _Official | None = msgspec.field(name=OFFICIAL_META, default=None)


class _Row(msgspec.Struct):
    server: _Server
    meta: _Meta | None = msgspec.field(name="_meta", default=None)


class _Paging(msgspec.Struct):
    cursor: str | None = msgspec.field(name="nextCursor", default=None)
    # Older registries use this spelling. Ignoring it would make their first page look like the whole list.
    next_cursor: str | None = None


class _Reply(msgspec.Struct):
    servers: list[msgspec.Raw] | None
    metadata: _Paging | None = None


def as_reply(text: str) -> str:
    """Wrap a `server.json` so that it reads as a registry page with one server.

    Return other text unchanged.
    """
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        members = msgspec.json.decode(text, type=dict[str, msgspec.Raw]).keys()
        if "name" in members and "servers" not in members and members & {"remotes", "packages"}:
            return f'{{"servers": [{{"server": {text}}}]}}'
    return text


def read_reply(source: Source, body: bytes | str, place: str = "") -> str | None:
    """Add the servers on one page of a registry's response to `source`, and return the next page's cursor."""
    try:
        reply = msgspec.json.decode(body, type=_Reply)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise NotAReply(printable(str(error))) from None
    for number, raw in enumerate(reply.servers or [], 1):
        try:
            row = msgspec.json.decode(raw, type=_Row)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            source.note(f"{place}server {number}", printable(str(error)))
            continue
        _add_server(source, f"{place}server {number} ({printable(row.server.name[:80])})", row, raw)
    paging = reply.metadata or _Paging()
    return paging.cursor or paging.next_cursor


def _add_server(source: Source, place: str, row: _Row, raw: msgspec.Raw) -> None:
    """Add a registry server's remote URLs to `source`, and keep its registry entry.

    If the registry marks the server as deleted, the entry is kept but the URLs are not added for checking.
    """
    official = (row.meta and row.meta.official) or _Official()
    record = source.record_of(row.server.name)
    record.first_at = min(filter(None, [record.first_at, time_of(official.published_at)]), default=None)
    if official.is_latest is False:
        return
    listed, remotes = official.status != "deleted", []
    for remote in row.server.remotes or []:
        if BLANK.search(url := remote.filled) or has_placeholder(url):
            source.templates += listed
            continue
        if listed:
            source.add(place, url, row.server.name)
        with suppress(BadUrl):
            remotes.append((remote.url, normalise(url), text_of(remote.type) or "unknown"))
    if remotes:
        record.entry, record.remotes = bytes(raw), remotes
