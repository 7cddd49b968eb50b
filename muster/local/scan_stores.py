"""Chooses the database in which `muster scan` saves its results."""

import fcntl
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from msgspec.structs import replace

from dispatcher.planning.regions import expected_regions
from muster.local.keeper import try_lock
from muster.local.services import open_store
from muster.local.shared_server import is_running
from muster.terminal.adding import say
from muster.terminal.health import running_broker
from muster_core.errors import MusterError
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import require_agreement


@contextmanager
def scan_stores(settings: Settings, *, publish: bool) -> Iterator[tuple[Store, Store, Settings]]:
    """Yield the database that has the catalog, the database for a scan's results, and the scan's settings.

    The two databases are usually the same. However, if Muster's regular checks (the fleet) are running,
    everything in their database gets published, so the scan uses a separate one unless `publish` is set. Such
    a scan still obeys the catalog's opt-outs.

    The settings name the Redis of a running fleet, if there is one, so that the scan and the fleet share each
    host's rate limit.
    """
    in_use = bool(settings.clickhouse_url) or is_running(settings.home / "store")
    with ExitStack() as stack:
        catalog = store = stack.enter_context(open_store(settings))
        stack.enter_context(_only_scan(settings))
        broker = None
        with suppress(MusterError):
            broker = stack.enter_context(running_broker(settings))
        settings = replace(settings, redis_url=broker.url if broker else "")
        if not publish and in_use and (expected_regions(catalog) or (broker and broker.round_state())):
            settings = replace(
                settings, home=settings.home / "scans", clickhouse_url="", clickhouse_read_url=""
            )
            say(
                f"A fleet uses this store, so the scan is kept apart, in the home {settings.home}. "
                "With --publish it would enter the fleet's figures, pages and export."
            )
            store = stack.enter_context(open_store(settings))
        elif not publish and expected_regions(catalog):
            say(
                "This scan will enter the published figures when the fleet next runs in this home. "
                "To keep a scan apart, give it another folder with --home."
            )
        require_agreement(store)
        yield catalog, store, settings


@contextmanager
def _only_scan(settings: Settings) -> Iterator[None]:
    """Hold a lock that allows one scan at a time in Muster's home folder, waiting for any other to finish."""
    settings.home.mkdir(parents=True, exist_ok=True)
    with (settings.home / "scan.lock").open("a") as lock:
        if not try_lock(lock.fileno()):
            say("Waiting for another scan to finish, since two at once would double the load on each host.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield
