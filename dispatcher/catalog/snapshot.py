"""Keeps a copy of the list of servers in memory and on disk, so checks go on while ClickHouse is down."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress

import msgspec

from dispatcher.catalog.endpoints import Endpoint, scheduled_endpoints
from dispatcher.catalog.robots import Robots
from dispatcher.gateway.tokens import just_revoked
from dispatcher.planning.hints import Hint, Hints, forget_lost_lists, load_hints
from dispatcher.planning.regions import expected_regions, record_regions, troubled_regions
from muster_core.errors import StoreAway, StoreRefused
from muster_core.method.tries import DAY
from muster_core.records.plan import SLOW_TIER_ROUNDS
from muster_core.runtime.files import write_whole
from muster_core.runtime.repeating import log_failure, log_recovery
from muster_core.runtime.settings import Settings
from muster_core.store.changes import OnChange
from muster_core.store.client import Store
from muster_core.store.clocks import next_sequence, require_agreement
from muster_core.store.schema import migrate

_START_SECONDS = 60
_READ_ANYWAY_SECONDS = 300
_REFRESHING = "Refreshing the catalog"

log = logging.getLogger(__name__)


def recall(
    store: Store, endpoints: Sequence[Endpoint], round_seconds: int, now: float
) -> tuple[Hints, Robots]:
    """Load what recent checks showed about each endpoint, and the stored robots.txt rules."""
    robots = Robots()
    robots.load(store)
    since = now - max(DAY, SLOW_TIER_ROUNDS * round_seconds) - round_seconds
    return load_hints(store, since, now, (endpoint.url for endpoint in endpoints)), robots


class CachedCatalog:
    """Holds what the dispatcher needs to plan checks, so that it can go on while ClickHouse is down.

    That is the endpoints, the regions, the robots.txt rules and what earlier checks learnt about each
    endpoint (the hints). They are loaded from ClickHouse. If ClickHouse is down at the start, the endpoints
    come from a snapshot file in Muster's home folder.
    """

    def __init__(self, store: Store, settings: Settings, now: float) -> None:
        self._store = store
        self._watch = settings.watch
        self._snapshot = settings.home / "catalog-snapshot.v1.json"
        self.endpoints: list[Endpoint] = []
        self.watched: list[Endpoint] = []
        """The endpoints that have an interval of their own. They are read more often than the others."""
        self.expected: set[str] = set()
        self.troubled: set[str] = set()
        self.hints: Hints = defaultdict(Hint)
        self.robots = Robots()
        self.sequence = 0
        """The sequence number of the round being planned, or 0 until ClickHouse has answered once."""
        self._failing = False
        self._changes = OnChange(store, _READ_ANYWAY_SECONDS)
        try:
            with Store(store.url, timeout=_START_SECONDS) as slow_store:
                migrate(slow_store)
                self._read(slow_store, ())
            # No short timeout here: this reads a day's checks.
            with Store(store.url) as slow_store:
                self.hints, self.robots = recall(slow_store, self.endpoints, settings.round_seconds, now)
        except (StoreAway, StoreRefused) as error:
            try:
                self.endpoints = self.endpoints or msgspec.json.decode(
                    self._snapshot.read_bytes(), type=list[Endpoint]
                )
            except (FileNotFoundError, msgspec.DecodeError):
                raise error from None
            self.watched = _watched(self.endpoints)
            log.warning(
                "ClickHouse cannot be read, so rounds are planned from a saved copy of the catalog. %s", error
            )

    def refresh(self, live: Collection[str]) -> None:
        """Reload the endpoints and regions from ClickHouse before a new round of checks.

        `live` names the regions that have running workers, and any new one is recorded. If ClickHouse fails,
        the previous data stays in use. Raises `WrongClock` if this machine's clock and ClickHouse's disagree.
        """
        self.sequence += bool(self.sequence)
        try:
            require_agreement(self._store)
            self.sequence = max(self.sequence, next_sequence(self._store))
            try:
                self.robots.record_opt_outs(self._store, self.endpoints)
            finally:
                # Read even if the write failed, because the store may still hold a new opt-out.
                self._read(self._store, live)
            forget_lost_lists(self._store, self.hints)
        except (StoreAway, StoreRefused) as error:
            self._failing = True
            log_failure(_REFRESHING, error)
        else:
            if self._failing:
                log_recovery(_REFRESHING)
            self._failing = False

    def refresh_watched(self) -> None:
        """Reload only the watched servers, so that a change to them need not wait for an ordinary round."""
        self.robots.record_opt_outs(self._store, self.watched)
        self._changes.run(self._read_watched)

    def _read_watched(self) -> None:
        any_watched = self._store.value("SELECT count() FROM endpoint_intervals")
        self.watched = scheduled_endpoints(self._store, only_watched=True) if any_watched else []

    def require_right_clock(self) -> None:
        """Raise `WrongClock` if this machine's clock and ClickHouse's disagree, unless ClickHouse is down."""
        with suppress(StoreAway, StoreRefused):
            require_agreement(self._store)

    def _read(self, store: Store, live: Collection[str]) -> None:
        self.endpoints = scheduled_endpoints(store, self.endpoints, watch=self._watch)
        self.watched = _watched(self.endpoints)
        try:
            write_whole(self._snapshot, msgspec.json.encode(self.endpoints))
        except OSError as error:
            log.warning(
                "Cannot save a copy of the catalog (%s). The dispatcher needs the copy to start while "
                "ClickHouse is down. Check the free space and the permissions of MUSTER_HOME.",
                error,
            )
        self.troubled = troubled_regions(store)
        self.expected = expected_regions(store)
        new = {*live} - self.expected
        for region in new and new - just_revoked(store):
            record_regions(store, [region], "joined")
            log.info("Region %s has joined.", region)


def _watched(endpoints: Sequence[Endpoint]) -> list[Endpoint]:
    return [endpoint for endpoint in endpoints if endpoint.every]
