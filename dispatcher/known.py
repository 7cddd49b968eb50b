"""What the dispatcher needs from the store, kept so that it can plan while the store is away."""

import logging
import os
from collections import defaultdict
from collections.abc import Collection, Sequence

import msgspec

from dispatcher.catalog import Endpoint, scheduled_endpoints
from dispatcher.hints import DAY, Hint, Hints, load_hints
from dispatcher.regions import expected_regions, record_regions, troubled_regions
from dispatcher.robots import Robots
from muster_core.errors import StoreAway, StoreRefused
from muster_core.plan import SLOW_TIER_ROUNDS
from muster_core.schema import migrate
from muster_core.settings import Settings
from muster_core.store import Store

_START_SECONDS = 60

log = logging.getLogger(__name__)


def recall(
    store: Store, endpoints: Sequence[Endpoint], round_seconds: int, now: float
) -> tuple[Hints, Robots]:
    robots = Robots()
    robots.load(store)
    since = now - max(DAY, SLOW_TIER_ROUNDS * round_seconds) - round_seconds
    return load_hints(store, since, (endpoint.url for endpoint in endpoints)), robots


class Known:
    """Starts from the store or, failing that, from the snapshot of the catalog in the home."""

    def __init__(self, store: Store, settings: Settings, now: float) -> None:
        self._store = store
        self._snapshot = settings.home / "catalog-snapshot.v1.json"
        self.endpoints: list[Endpoint] = []
        self.expected: set[str] = set()
        self.troubled: set[str] = set()
        self.hints: Hints = defaultdict(Hint)
        self.robots = Robots()
        try:
            with Store(store.url, timeout=_START_SECONDS) as patient:
                migrate(patient)
                self._read(patient, ())
            # It has just answered, and needs minutes for a day's checks of a million endpoints.
            with Store(store.url) as patient:
                self.hints, self.robots = recall(patient, self.endpoints, settings.round_seconds, now)
        except StoreAway:
            if not self._snapshot.exists():
                raise
            log.warning("ClickHouse is away. Planning from the snapshot of the catalog.")
            self.endpoints = msgspec.json.decode(self._snapshot.read_bytes(), type=list[Endpoint])

    def refresh(self, live: Collection[str]) -> None:
        try:
            self.robots.record_opt_outs(self._store, self.endpoints)
            self._read(self._store, live)
        except (StoreAway, StoreRefused) as error:
            log.warning("Planning from the last catalog that could be read. %s", error)

    def _read(self, store: Store, live: Collection[str]) -> None:
        endpoints = scheduled_endpoints(store, self.endpoints)
        if endpoints != self.endpoints or not self._snapshot.exists():
            self.endpoints = endpoints
            self._write_snapshot()
        self.expected = expected_regions(store)
        for region in {*live} - self.expected:
            record_regions(store, [region], "joined")
            log.info("Region %s has joined.", region)
        self.troubled = troubled_regions(store)

    def _write_snapshot(self) -> None:
        draft = self._snapshot.with_suffix(f".{os.getpid()}")
        try:
            draft.touch(mode=0o600)  # it holds the secret URLs
            draft.write_bytes(msgspec.json.encode(self.endpoints))
            draft.replace(self._snapshot)
        except OSError as error:
            draft.unlink(missing_ok=True)
            log.warning("Cannot write the snapshot of the catalog: %s", error)
