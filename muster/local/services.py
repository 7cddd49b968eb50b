"""Connects a command to the store and the Redis that the settings name, or else starts local ones."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from muster.local.clickhouse import StoreUrls, embedded_store
from muster.local.redis import local_redis
from muster.local.shared_server import is_running
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.schema import migrate, require_current

if TYPE_CHECKING:
    from muster_core.broker.client import Broker


@contextmanager
def store_urls(settings: Settings) -> Iterator[StoreUrls]:
    """Yield the store's addresses, starting the embedded store if the settings name no other.

    A remote store is not contacted here, so that a role can start while that store is unreachable.
    """
    if settings.clickhouse_url or settings.clickhouse_read_url:
        yield StoreUrls(
            settings.clickhouse_url or settings.clickhouse_read_url,
            settings.clickhouse_read_url or settings.clickhouse_url,
            # A site that is not published may save requests as the writing user.
            settings.clickhouse_request_url
            or ("" if settings.site_is_published else settings.clickhouse_url),
        )
        return
    with embedded_store(settings.home) as urls:
        with Store(urls.write) as store:
            migrate(store)
        yield urls


def fleet_store_urls(settings: Settings) -> AbstractContextManager[StoreUrls]:
    """Return `store_urls` for a command that works with Muster processes which are already running.

    Raises `BadInput` if the settings name those processes' Redis but their ClickHouse cannot be found.
    """
    _require_fleet_store(settings)
    return store_urls(settings)


def require_whole_fleet(settings: Settings, *, uses_redis: bool) -> None:
    """Raise `BadInput` if the settings name only some of the services that a process which writes needs.

    For example, a worker that is given a shared ClickHouse but not the shared Redis would start a local
    Redis, and never get any work.
    """
    if settings.clickhouse_read_url and not settings.clickhouse_url:
        raise BadInput(
            "MUSTER_CLICKHOUSE_READ_URL is for reading, and this role writes. Set MUSTER_CLICKHOUSE_URL."
        )
    _require_fleet_store(settings)
    if (
        uses_redis
        and settings.clickhouse_url
        and not settings.redis_url
        and not is_running(settings.home / "redis")
    ):
        raise BadInput(
            "MUSTER_CLICKHOUSE_URL names a fleet's store, but not its Redis. Set MUSTER_REDIS_URL, "
            "or run the whole fleet in this home with `muster up`."
        )


def _require_fleet_store(settings: Settings) -> None:
    """Raise `BadInput` if the settings name a Redis, but no ClickHouse is named or running locally."""
    named = settings.clickhouse_url or settings.clickhouse_read_url
    if settings.redis_url and not named and not is_running(settings.home / "store"):
        raise BadInput(
            "MUSTER_REDIS_URL names a fleet, but not its store. Set MUSTER_CLICKHOUSE_URL, "
            "or run the whole fleet in this home with `muster up`."
        )


@contextmanager
def open_store(settings: Settings) -> Iterator[Store]:
    """Connect to the store for writing, and bring its tables up to date."""
    with store_urls(settings) as urls, Store(urls.write) as store:
        migrate(store)
        yield store


@contextmanager
def open_reader(settings: Settings) -> Iterator[Store]:
    """Connect to the store for reading, as its read-only user if it has one."""
    with store_urls(settings) as urls, Store(urls.read) as store:
        require_current(store)
        yield store


@contextmanager
def open_broker(settings: Settings) -> Iterator["Broker"]:
    """Connect to the Redis that the settings name, or else to a local one, which is started if necessary."""
    # Imported here, since commands that only read should not wait for Celery to load.
    from muster_core.broker.client import Broker

    with (
        nullcontext(settings.redis_url) if settings.redis_url else local_redis(settings.home) as url,
        Broker(url) as broker,
    ):
        broker.require()
        yield broker
