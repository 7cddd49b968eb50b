"""Removes a whole list of servers, or single endpoints, from the catalog. Their past checks are kept."""

from collections.abc import Collection
from datetime import datetime
from typing import NamedTuple

from more_itertools import constrained_batches

from dispatcher.catalog.files.reading import file_name
from dispatcher.catalog.sources import events, sign_ins
from dispatcher.catalog.sources.labelling import set_file_interval
from dispatcher.catalog.sources.registry import OFFICIAL, is_registry, registry_source
from dispatcher.catalog.sources.source import Source
from dispatcher.catalog.sources.sync import next_moment
from muster_core.catalog.endpoint import normalise
from muster_core.catalog.masking import mask_url
from muster_core.catalog.spelling import Spelling
from muster_core.errors import BadInput
from muster_core.store.client import Store, sql
from muster_core.text import printable

# ClickHouse takes 128 KiB for a parameter, and a character may need four bytes.
_CHARACTERS_PER_QUERY = 30_000


class Removal(NamedTuple):
    """Holds the lists of servers, or the single URLs, that a `muster targets remove` command would remove."""

    parts: list[tuple[Source, list[str]]]
    """Each affected source, with the masked URLs to remove from it. An empty list removes the whole source.
    """
    urls: list[str]
    """All masked URLs to remove. The list is empty when a whole source is removed."""
    endpoints: int


def find(store: Store, given: str) -> Removal:
    """Look up what the operator asked to remove: a list of servers with that name, or else a single URL."""
    known = {row["source"]: row for row in store.rows(sql(__package__, "sources"))}
    name = registry_source(given).name if is_registry(given) else file_name(given)
    if row := known.get(given) or known.get(name):
        return Removal([(Source(row["source"], row["kind"]), [])], [], row["endpoints"])
    if is_registry(given) and given != OFFICIAL:
        return find_endpoints(store, [normalise(given)], "source or endpoint")
    raise _unknown("source or endpoint", [given])


def find_endpoints(store: Store, urls: Collection[str], noun: str = "endpoint") -> Removal:
    """Find every list of servers that has any of these normalised URLs, so that the URLs can be removed.

    Raises `BadInput` if a URL is in no list.
    """
    spelling = Spelling(store)
    masked = {spelling.of_url(url): url for url in urls}
    listed: dict[str, list[str]] = {}
    for some in constrained_batches(masked, _CHARACTERS_PER_QUERY, strict=False):
        for source, url in store.stream(sql(__package__, "sources_of_urls"), urls=list(some)):
            listed.setdefault(source, []).append(url)
    found = set().union(*listed.values())
    if missing := [given for url, given in masked.items() if url not in found]:
        raise _unknown(noun, missing)
    kinds = {row["source"]: row["kind"] for row in store.rows(sql(__package__, "sources"))}
    parts = [(Source(name, kinds.get(name, "file")), some) for name, some in listed.items()]
    return Removal(parts, list(masked), len(masked))


def remove(store: Store, removal: Removal, now: datetime) -> None:
    for source, urls in removal.parts:
        if not urls:
            end(store, source, now)
        for some in constrained_batches(urls, _CHARACTERS_PER_QUERY, strict=False):
            event = {"source": source.name, "kind": source.kind, "event": "url_removed", "at": now}
            store.insert("source_events", [event | {"detail": url} for url in some])
            _retire(store, source, some, now)
    sign_ins.forget_unlisted(store)


def end(store: Store, source: Source, now: datetime) -> None:
    """Remove a whole list of servers from the catalog, and mark each of its entries as no longer listed."""
    # The event comes first, so that a sync that starts meanwhile does not bring the listings back.
    events.record(store, source, "removed", now)
    _retire(store, source, [], now)
    set_file_interval(store, source.name, 0)


def _retire(store: Store, source: Source, urls: Collection[str], now: datetime) -> None:
    moment = next_moment(store, source.name, now)
    store.execute(sql(__package__, "retire_listings"), source=source.name, urls=list(urls), now=moment)


def _unknown(noun: str, names: list[str]) -> BadInput:
    more = f", nor {len(names) - 1:,} more of those given" if len(names) > 1 else ""
    return BadInput(
        f"The catalog has no {noun} {printable(mask_url(names[0]))}{more}. Nothing was changed. "
        "`muster targets list` shows its endpoints, and `muster targets list --sources` its sources."
    )
