"""Provides a lock, kept in ClickHouse, that lets only one analysis or upgrade run at a time.

For analysis, the lock only avoids duplicate work. The figures stay correct without it, because each run
writes its own set of results, which is shown only once it is complete.
"""

import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from muster_core.errors import MusterError
from muster_core.store.client import Store
from muster_core.store.one_server import require_one_server

LAPSE_SECONDS = 8

_LIVE = """
SELECT claim FROM analysis_claims WHERE abs(dateDiff('second', renewed_at, now64(3))) <= {lapse:UInt32}
GROUP BY claim HAVING NOT max(released)
"""


@contextmanager
def locked(store: Store) -> Iterator[None]:
    """Wait for the lock, and hold it for the `with` block. The lock lapses by itself if the process dies."""
    require_one_server(store)
    holder = _acquire(store)
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LAPSE_SECONDS / 4):
            with suppress(MusterError):
                _write(store, holder, released=False)

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        done.set()
        renewer.join()
        with suppress(MusterError):
            _write(store, holder, released=True)


def _acquire(store: Store) -> uuid.UUID:
    while True:
        if not _live(store):
            # Write, then read: of two runs that race, at least one sees the other and steps back.
            holder = uuid.uuid4()
            _write(store, holder, released=False)
            if _live(store) <= {holder}:
                return holder
            _write(store, holder, released=True)
        time.sleep(random.uniform(0.1, 0.4))


def _live(store: Store) -> set[uuid.UUID]:
    return {row["claim"] for row in store.rows(_LIVE, lapse=LAPSE_SECONDS)}


def _write(store: Store, holder: uuid.UUID, *, released: bool) -> None:
    store.insert("analysis_claims", [{"claim": holder, "released": released}])
