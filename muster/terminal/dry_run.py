"""Works out what adding sources would change, and creates nothing: no home, store, table or masking key."""

from collections.abc import Sequence
from contextlib import nullcontext

from dispatcher.catalog.sources import moves, sync
from dispatcher.catalog.sources.source import Source
from muster.local.clickhouse import StoreUrls, embedded_store
from muster_core.catalog.spelling import Spelling
from muster_core.errors import StoreRefused
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.schema import require_current


def foresee(settings: Settings, sources: Sequence[Source]) -> list[moves.Addition]:
    url = settings.clickhouse_url or settings.clickhouse_read_url
    if url or (settings.home / "store" / "data").is_dir():
        server = nullcontext(StoreUrls(url, url)) if url else embedded_store(settings.home)
        with server as urls, Store(urls.write) as store:
            if _has_catalog(store):
                require_current(store)
                return moves.compare(store, sources)
    return [moves.Addition(_all_new(source)) for source in sources]


def _has_catalog(store: Store) -> bool:
    """The first sync makes the masking key, so a store without one has no source."""
    try:
        # A store that is yet to be upgraded has its key in the main database.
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
