"""Reads and writes the labels, such as `team=search`, that the operator gives to listed servers.

Labels are stored apart from the servers' history, so editing a label changes no statistics.
"""

from collections.abc import Iterator, Mapping

from dispatcher.catalog.files.labels import Labels
from muster_core.store.client import Store
from muster_core.store.clocks import after_last

_STORED = """
SELECT listing, url, labels FROM listing_labels FINAL WHERE source = {source:String} AND notEmpty(labels)
"""


def stored_labels(store: Store, source: str) -> dict[tuple[str, str], Labels]:
    """Return the stored labels of each server in the list named `source`, by server name and masked URL.

    Servers that have since been removed from the list are included.
    """
    rows = store.stream(_STORED, source=source)
    return {(listing, url): tuple(sorted(labels.items())) for listing, url, labels in rows}


def label_rows(store: Store, source: str, labelled: Mapping[tuple[str, str], Labels]) -> Iterator[object]:
    """Yield the rows of the table `listing_labels` that store new labels for servers in the list `source`.

    `labelled` maps each server's name and masked URL to its labels.
    """
    now = after_last(store, "listing_labels", "changed_at")
    for (listing, url), labels in labelled.items():
        yield {"source": source, "listing": listing, "url": url, "labels": dict(labels), "changed_at": now}
