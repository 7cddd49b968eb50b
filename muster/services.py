"""Gives a command its store and its Redis: those in the settings, or else the home's own."""

from collections.abc import Iterator
from contextlib import contextmanager

from muster.local.clickhouse import StoreUrls, embedded_store
from muster.local.redis import local_redis
from muster_core.schema import migrate, require_current
from muster_core.settings import Settings
from muster_core.store import Store


@contextmanager
def store_urls(settings: Settings) -> Iterator[StoreUrls]:
    """Only the embedded store is contacted, so that a role can start while a remote one is away."""
    if settings.clickhouse_url or settings.clickhouse_read_url:
        yield StoreUrls(
            settings.clickhouse_url or settings.clickhouse_read_url,
            settings.clickhouse_read_url or settings.clickhouse_url,
        )
        return
    with embedded_store(settings.home) as urls:
        with Store(urls.write) as store:
            migrate(store)
        yield urls


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    """The store, migrated, for a command that writes."""
    with store_urls(settings) as urls, Store(urls.write) as store:
        migrate(store)
        yield store


@contextmanager
def open_reader(settings: Settings) -> Iterator[Store]:
    """The store as its read-only user, where it has one."""
    with store_urls(settings) as urls, Store(urls.read) as store:
        require_current(store)
        yield store


@contextmanager
def redis_url(settings: Settings) -> Iterator[str]:
    if settings.redis_url:
        yield settings.redis_url
        return
    with local_redis(settings.home) as url:
        yield url
