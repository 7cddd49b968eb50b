"""Keeps listings' labels. They are no part of the catalog's history, so a new one moves no figure."""

from collections.abc import Iterator, Mapping

from dispatcher.catalog.files.labels import Labels
from muster_core.store.client import Store
from muster_core.store.clocks import after_last

_STORED = """
SELECT listing, url, labels FROM listing_labels FINAL WHERE source = {source:String} AND notEmpty(labels)
"""


def stored_labels(store: Store, source: str) -> dict[tuple[str, str], Labels]:
    """By name and masked URL. Retired listings are among them."""
    rows = store.stream(_STORED, source=source)
    return {(listing, url): tuple(sorted(labels.items())) for listing, url, labels in rows}


def label_rows(store: Store, source: str, labelled: Mapping[tuple[str, str], Labels]) -> Iterator[object]:
    now = after_last(store, "listing_labels", "changed_at")
    for (listing, url), labels in labelled.items():
        yield {"source": source, "listing": listing, "url": url, "labels": dict(labels), "changed_at": now}
