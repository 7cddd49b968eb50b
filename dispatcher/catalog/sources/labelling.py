"""Reads and writes the options that the operator gives to listed servers: labels, interval and slow limit.

They are stored in `listing_labels`, apart from the servers' history, so editing one changes no past figure.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from dispatcher.catalog.files.labels import Labels
from muster_core.store.client import Store
from muster_core.store.clocks import after_last

WHOLE_FILE = ("", "")
"""The name and URL under which a file's own interval is stored. Rows that give no interval get that one."""

_STORED = """
SELECT listing, url, labels, every, slower_than_ms FROM listing_labels FINAL
WHERE source = {source:String} AND (notEmpty(labels) OR every > 0 OR slower_than_ms > 0)
"""


class Options(NamedTuple):
    """Holds what the operator says about one listing. A number is 0 if it is not given."""

    labels: Labels = ()
    every: int = 0
    slower_than_ms: int = 0


def stored_options(store: Store, source: str) -> dict[tuple[str, str], Options]:
    """Return the stored options of each server in the list named `source`, by server name and masked URL.

    Servers that have since been removed from the list are included.
    """
    return {
        (listing, url): Options(tuple(sorted(labels.items())), every, limit)
        for listing, url, labels, every, limit in store.stream(_STORED, source=source)
    }


def file_interval(store: Store, source: str) -> int:
    """Return the interval that `--every` last gave to a file, or 0 if there is none."""
    return stored_options(store, source).get(WHOLE_FILE, Options()).every


def set_file_interval(store: Store, source: str, every: int) -> None:
    """Remember a file's interval, so that adding the file again without `--every` keeps it."""
    if every != file_interval(store, source):
        store.insert("listing_labels", [*option_rows(store, source, {WHOLE_FILE: Options(every=every)})])


def option_rows(store: Store, source: str, options: Mapping[tuple[str, str], Options]) -> Iterator[object]:
    """Yield the rows of the table `listing_labels` that store new options for servers in the list `source`.

    `options` maps each server's name and masked URL to its options.
    """
    now = after_last(store, "listing_labels", "changed_at")
    for (listing, url), given in options.items():
        key = {"source": source, "listing": listing, "url": url}
        yield key | given._asdict() | {"labels": dict(given.labels), "changed_at": now}
