"""Works out what adding lists of servers would change, for `muster targets add --dry-run`.

A dry run creates nothing, not even the home folder, the store or the key that masks URLs.
"""

from collections.abc import Sequence
from contextlib import nullcontext

from dispatcher.catalog.sources import moves, sync
from dispatcher.catalog.sources.intervals import require_room
from dispatcher.catalog.sources.source import Source
from muster.local.clickhouse import StoreUrls, embedded_store
from muster_core.catalog.spelling import Spelling
from muster_core.errors import StoreRefused
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.schema import require_current


def preview_additions(settings: Settings, sources: Sequence[Source]) -> list[moves.Addition]:
    """Return what adding each list of servers would change. Without a catalog, every server is new."""
    url = settings.clickhouse_url or settings.clickhouse_read_url
    if url or (settings.home / "store" / "data").is_dir():
        server = nullcontext(StoreUrls(url, url)) if url else embedded_store(settings.home)
        with server as urls, Store(urls.write) as store:
            if _has_catalog(store):
                require_current(store)
                additions = moves.compare(store, sources)
                require_room(store, additions, settings)
                return additions
    additions = [moves.Addition(_all_new(source)) for source in sources]
    require_room(None, additions, settings)
    return additions


def _has_catalog(store: Store) -> bool:
    """Return whether any list of servers has ever been added to the database.

    Adding the first list creates the key that masks secrets in URLs, so this looks for that key.
    """
    try:
        # A store from an older version keeps the key in the main database, so look in both places.
        return any(
            store.value(f"EXISTS TABLE {keys}") and store.value(f"SELECT count() FROM {keys}")
            for keys in ("masking_keys", "{secrets}.masking_keys")
        )
    except StoreRefused as error:
        if "UNKNOWN_DATABASE" in str(error):
            return False
        raise


def _all_new(source: Source) -> sync.Changes:
    added = sync.masked_entries(source, Spelling(None))
    return sync.Changes(source, added, {}, set(), len({url for _, url in added}), 0, 0)
