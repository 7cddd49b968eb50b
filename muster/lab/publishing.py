"""Marks the demo's made-up servers as public, so that the site and the export show them.

They listen on loopback, and Muster keeps servers at such addresses private by default.
"""

from collections.abc import Iterable

from dispatcher.catalog.sources.logins import write_privacy
from muster_core.catalog.access import Access
from muster_core.catalog.endpoint import normalise
from muster_core.catalog.masking import mask_url
from muster_core.store.client import Store


def declare_public(store: Store, urls: Iterable[str]) -> None:
    """Record that these URLs may be published, as a `public=yes` column in a file of URLs would.

    A URL that holds a secret, such as an API key, stays private.
    """
    write_privacy(store, ((url, Access(public=True)) for url in map(normalise, urls) if mask_url(url) == url))
