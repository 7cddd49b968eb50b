"""Decides when to look for due messages, and keeps the preview of the watched servers up to date."""

import math
import time

from analytics.build.preview import Preview
from analytics.events.sending import Messenger
from muster_core.errors import BadInput
from muster_core.store.changes import OnChange
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.store.schema import require_current

_STUCK_SECONDS = 60
_LOOK_ANYWAY_SECONDS = 60
_CHOOSE_ANYWAY_SECONDS = 600


class Notifier:
    """Looks at the store every `seconds`, and at every call of `send` while a watched server is failing.

    An outage takes two failed rounds, so the first has been seen by the time that a message can be due. The
    preview is kept even without a destination, because the site and the terminal read it too.
    """

    def __init__(self, store: Store, messenger: Messenger, seconds: float) -> None:
        self._store, self._messenger, self._seconds = store, messenger, seconds
        self._preview = Preview(store)
        self._checks = OnChange(store, _LOOK_ANYWAY_SECONDS, checks=True)
        self._lists = OnChange(store, _CHOOSE_ANYWAY_SECONDS)
        self._looked_at = -math.inf
        self._has_servers = True

    def send(self, clock: float) -> None:
        """Start to deliver what is due. Call this every second, with the time of a monotonic clock."""
        messenger, is_calm = self._messenger, self._preview.is_calm
        if is_calm and not messenger.failing and clock < self._looked_at + self._seconds:
            return
        # A round can close without any write, and a maintenance window can end without one.
        self._checks.run(self._look, None if is_calm and not messenger.is_timed else clock // self._seconds)
        if messenger.destinations and messenger.has_work(now := trusted_now(self._store)):
            require_current(self._store)
            messenger.poll(now, self._preview.build)
        self._looked_at = clock

    def _look(self) -> None:
        require_current(self._store)
        self._preview.update(trusted_now(self._store))
        if self._messenger.destinations:
            self._messenger.poll(trusted_now(self._store), self._preview.build)

    def check_choices(self) -> None:
        """Raise `BadInput` if a list that was added or edited leaves a destination without servers."""
        try:
            self._lists.run(self._messenger.require_servers)
        except BadInput:
            self._has_servers = False
            raise
        self._has_servers = True

    def trouble(self) -> str:
        """Say why an outage would not be told now, or return an empty text if it would be."""
        if self._messenger.destinations and time.monotonic() - self._looked_at > _STUCK_SECONDS:
            return "Muster cannot work out which messages are due"
        if failing := self._messenger.failing:
            return f"{failing[0]} does not accept messages"
        return "" if self._has_servers else "no server is chosen for a destination"
