"""Finds the due events for all destinations at once, and hands them to each destination's courier.

There is no queue, because `due.py` reads what is due from the figures each time. That takes most of a second,
so it is done only when its inputs have changed, and only for the destinations that are ready for a message.
"""

import logging
from datetime import datetime, timedelta
from functools import cache

from analytics.discounts.decisions import Row
from analytics.events.choices import choices_of, require_servers
from analytics.events.courier import Courier
from analytics.events.destinations import destinations
from analytics.events.due import FLEET, find_due, inputs_of_events
from muster_core.catalog.choosing import read_choices, unmatched
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql

_GATHERING = {"outage": timedelta(seconds=3), "recovery": timedelta(seconds=8)}
"""How long a message may wait for other servers to fail, or to recover, with those that it is about."""

log = logging.getLogger(__name__)


class Messenger:
    """Sends events to every destination in the settings. Raises `BadInput` if a URL is not valid."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self.destinations = destinations(settings)
        self._couriers: list[Courier] = []
        self._inputs: Row = {}

    def require_servers(self) -> None:
        """Raise `BadInput` if a destination would be told about no server."""
        require_servers(self._store, self._settings, self.destinations)

    @property
    def failing(self) -> list[str]:
        """The names of the destinations that have not accepted a message which is still due."""
        return [courier.receiver.name for courier in self._couriers if courier.is_failing]

    @property
    def is_timed(self) -> bool:
        """Whether an event may become due without any write to the store, as when a window ends."""
        return bool(self._inputs.get("is_timed"))

    def has_work(self, now: datetime) -> bool:
        """Return whether `poll` has something to do even though nothing has changed since its last call."""
        return any(c.is_ready(now) and (c.due or c.is_behind(self._inputs, now)) for c in self._couriers)

    def poll(self, now: datetime, preview: int = 0, *, gather: bool = True) -> None:
        """Start to deliver what is due, with the events of the given preview, and wait for no destination."""
        if not self._couriers:
            self._couriers = self._begin(now)
        self._inputs = inputs = inputs_of_events(self._store, now) | {"preview": preview}
        ready = [courier for courier in self._couriers if courier.is_ready(now)]
        if behind := [courier for courier in ready if courier.is_behind(inputs, now)]:
            found = find_due(self._store, {each.receiver.key: each.choices for each in behind}, now, preview)
            for courier in behind:
                courier.take(found[courier.receiver.key], inputs, now)

        @cache
        def unsettled() -> dict[str, bool]:
            return self._store.rows(sql(__package__, "unsettled"), now=now, preview=preview)[0]

        for courier in ready:
            if not courier.due:
                continue
            waited = now - (courier.due_since or now)
            gathered = {event.event for event in courier.due.events} & _GATHERING.keys()
            kind = min(gathered, key=_GATHERING.__getitem__, default=None)
            may_wait = gather and courier.receiver.joins_events
            if not (may_wait and kind and timedelta() <= waited < _GATHERING[kind] and unsettled()[kind]):
                courier.set_off(now)

    def join(self, seconds: float | None = None) -> None:
        """Wait for the deliveries that are under way, for at most `seconds` each."""
        for courier in self._couriers:
            courier.join(seconds)

    def send_due(self, now: datetime, preview: int = 0) -> int:
        """Deliver what is due without delay, and return how many events were accepted."""
        before = sum(courier.delivered for courier in self._couriers)
        if self.destinations:
            self.poll(now, preview, gather=False)
            self.join()
        return sum(courier.delivered for courier in self._couriers) - before

    def _begin(self, now: datetime) -> list[Courier]:
        """Return the couriers, and record when each choice was first made, so that no history is sent."""
        store, settings, couriers = self._store, self._settings, []
        for destination in self.destinations:
            courier = Courier(store, destination.receiver, choices_of(store, destination))
            store.execute(
                sql(__package__, "begin_watch"),
                destination=courier.receiver.key,
                choices=[FLEET, *courier.choices],
                now=now,
                round_seconds=settings.round_seconds,
            )
            couriers.append(courier)
        for choice in unmatched(store, read_choices(store, settings.webhook_listings)):
            log.warning(
                "MUSTER_WEBHOOK_LISTINGS has %r, which stands for no endpoint that is checked.", choice
            )
        return couriers
