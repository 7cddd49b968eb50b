"""Reads and writes the labels of listings. Labels are stored separately, so editing one changes no figure."""

from collections.abc import Iterator, Mapping

from dispatcher.catalog.files.labels import Labels
from muster_core.store.client import Store
from muster_core.store.clocks import after_last

_STORED = """
SELECT listing, url, labels FROM listing_labels FINAL WHERE source = {source:String} AND notEmpty(labels)
"""


def stored_labels(store: Store, source: str) -> dict[tuple[str, str], Labels]:
    """Return the labels of a source's listings, retired ones included, by listing name and masked URL."""
    rows = store.stream(_STORED, source=source)
    return {(listing, url): tuple(sorted(labels.items())) for listing, url, labels in rows}


def label_rows(store: Store, source: str, labelled: Mapping[tuple[str, str], Labels]) -> Iterator[object]:
    """Yield the rows of `listing_labels` that give these listings their new labels."""
    now = after_last(store, "listing_labels", "changed_at")
    for (listing, url), labels in labelled.items():
        yield {"source": source, "listing": listing, "url": url, "labels": dict(labels), "changed_at": now}
