"""Calls the heartbeat URL while the fleet works, so that an outside service notices when it stops."""

from collections.abc import Callable
from datetime import datetime, timedelta

from analytics.events.webhook import request
from muster_core.errors import MusterError
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql

_EVERY = timedelta(seconds=55)
_STAGES = {
    "planned": "no round has been planned lately",
    "checked": "no check has been made lately",
    "analysed": "closed rounds are not being analysed",
}


class Heartbeat:
    """Beats about once a minute. `trouble` says why messages cannot be sent, or returns an empty text."""

    def __init__(self, store: Store, settings: Settings, trouble: Callable[[], str]) -> None:
        self._store, self._settings, self._trouble = store, settings, trouble
        self._beat_at: datetime | None = None
        self._began_at: datetime | None = None

    def beat(self, now: datetime) -> None:
        """Call the URL if that is due. Raise `MusterError` if the fleet is unwell or the call fails."""
        self._began_at = self._began_at or now
        if self._beat_at and abs(now - self._beat_at) < _EVERY:
            return
        [health] = self._store.rows(sql(__package__, "health"), now=now)
        if trouble := next((text for stage, text in _STAGES.items() if not health[stage]), self._trouble()):
            if now - self._began_at < _EVERY:
                return  # The other roles may still be starting.
            raise MusterError(f"It is held back, because {trouble}.")
        if failure := request("GET", self._settings.heartbeat_url, self._settings, {}):
            raise MusterError(f"MUSTER_HEARTBEAT_URL did not accept it ({failure.cause}).")
        self._beat_at = now
