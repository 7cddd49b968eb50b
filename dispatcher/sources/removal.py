"""Takes a source or an endpoint out of the catalog. Its history stays."""

from datetime import datetime
from typing import NamedTuple

from dispatcher.sources import events
from dispatcher.sources.files import file_name
from dispatcher.sources.registry import OFFICIAL, is_registry, registry_source
from dispatcher.sources.source import Source
from dispatcher.sources.sync import milliseconds, next_moment
from muster_core.catalog import masking_key
from muster_core.endpoint import normalise
from muster_core.errors import BadInput
from muster_core.masking import mask_url
from muster_core.store import Store, sql
from muster_core.text import printable


class Removal(NamedTuple):
    sources: list[Source]
    url: str
    """Empty when a whole source goes."""
    endpoints: int


def find(store: Store, given: str) -> Removal:
    """What the operator means: a source if one has that name, or else an endpoint."""
    known = {row["source"]: row for row in store.rows(sql("dispatcher", "sources"))}
    name = registry_source(given).name if is_registry(given) else file_name(given)
    if row := known.get(name) or known.get(given):
        return Removal([Source(row["source"], row["kind"])], "", row["endpoints"])
    if is_registry(given) and given != OFFICIAL:
        url = mask_url(normalise(given), masking_key(store))
        names = [row["source"] for row in store.rows(sql("dispatcher", "sources_of_url"), url=url)]
        if names:
            return Removal([Source(name, known.get(name, {}).get("kind", "file")) for name in names], url, 1)
    raise BadInput(
        f"The catalog has no source or endpoint {printable(mask_url(given))}. "
        "`muster targets list` shows its endpoints, and `muster targets list --sources` its sources."
    )


def remove(store: Store, removal: Removal, now: datetime) -> None:
    for source in removal.sources:
        # The event comes first, so that a sync that starts meanwhile does not bring the listings back.
        events.record(store, source, "url_removed" if removal.url else "removed", now, removal.url)
        store.execute(
            sql("dispatcher", "retire_listings"),
            source=source.name,
            url=removal.url,
            now=milliseconds(next_moment(store, source.name, now)),
        )
