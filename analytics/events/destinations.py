"""Says what a destination of messages is, and lists the destinations that the settings name.

A destination's URL holds its token. Everything outside its own class therefore knows it by its `name`, which
people read, or by its `key`, under which the store records what it has been told.
"""

from typing import NamedTuple, Protocol

from analytics.events.due import Event
from analytics.events.failure import Failure
from analytics.events.webhook import Webhook
from muster_core.runtime.setting_values import label_routes, notify_urls
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store


class Receiver(Protocol):
    """Writes messages in the form that one service takes, and hands them to that service."""

    key: str
    name: str
    joins_events: bool
    """Whether one message may tell of several events of one kind."""

    def send(self, store: Store, events: list[Event]) -> Failure | None:
        """Send one message about the events, and return None if it was accepted."""

    def send_trial(self) -> Failure | None:
        """Send a message that says that it is a test, and return None if it was accepted."""


class Destination(NamedTuple):
    """Joins a receiver to the servers that it is told about."""

    receiver: Receiver
    servers: str
    """The servers that it is told about, written as in MUSTER_WATCH. It is empty for a route."""
    labels: tuple[str, ...] = ()
    """It is also told about the servers that have one of these labels, such as `team=search`."""


def destinations(settings: Settings) -> list[Destination]:
    """Return each destination once, however often it is named. Raise `BadInput` if a URL is not valid."""
    watched = f"{settings.watch},@every"
    found = (
        [Destination(Webhook(settings), settings.webhook_listings or watched)] if settings.webhook_url else []
    )
    general, routes = notify_urls(settings.notify), label_routes(settings.notify_routes)
    for url in dict.fromkeys([*general, *(url for _, _, url in routes)]):
        # Apprise takes most of a second to load, so it is imported only if a URL needs it.
        from analytics.events.services import Service

        labels = tuple(f"{label}={value}" for label, value, routed in routes if routed == url)
        origin = f"URL {general.index(url) + 1} of --notify" if url in general else f"the route {labels[0]}"
        found.append(Destination(Service(url, origin, settings), watched if url in general else "", labels))
    return found
