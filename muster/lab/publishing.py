"""Marks the lab's servers as public. They listen on loopback, so Muster would otherwise keep them private."""

from collections.abc import Iterable

from dispatcher.catalog.sources.logins import write_privacy
from muster_core.catalog.access import Access
from muster_core.catalog.endpoint import normalise
from muster_core.catalog.masking import mask_url
from muster_core.store.client import Store


def declare_public(store: Store, urls: Iterable[str]) -> None:
    """Mark the URLs as public, as `public=yes` in a list would. A URL that holds a key stays private."""
    write_privacy(store, ((url, Access(public=True)) for url in map(normalise, urls) if mask_url(url) == url))
