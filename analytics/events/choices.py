"""Decides which servers each destination is told about, and notices a destination that has none."""

from analytics.events.destinations import Destination
from muster_core.catalog.choosing import CHOSEN, read_choices
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.text import printable

_MATCHED = f"SELECT DISTINCT choice FROM ({CHOSEN}) WHERE live"
_HAS_SERVERS = "SELECT count() > 0 FROM listing_spans FINAL WHERE retired_at IS NULL"


def choices_of(store: Store, destination: Destination) -> list[str]:
    """Return the choices, as `CHOSEN` reads them, that stand for the destination's servers."""
    return [*read_choices(store, destination.servers), *(f"@{label}" for label in destination.labels)]


def require_servers(store: Store, settings: Settings, destinations: list[Destination]) -> None:
    """Raise `BadInput` if a destination would be told about no server.

    An empty catalog is no error, because a deployment gets its first list after it has started.
    """
    if not (destinations and store.value(_HAS_SERVERS)):
        return
    wanted = [choices_of(store, destination) for destination in destinations]
    matched = {choice for (choice,) in store.stream(_MATCHED, choices=[c for own in wanted for c in own])}
    for destination, choices in zip(destinations, wanted, strict=True):
        if matched.isdisjoint(choices):
            raise BadInput(
                f"No server is chosen for {destination.receiver.name}, so it would not be told of an outage. "
                + _fix(settings, destination)
            )


def _fix(settings: Settings, destination: Destination) -> str:
    if not destination.servers:
        label = printable(destination.labels[0])
        return f"Put {label} in the `labels` column of a list and add the list again, or remove the route."
    if destination.servers == settings.webhook_listings:
        return "Set MUSTER_WEBHOOK_LISTINGS to the names of listed servers, or to * for all."
    return (
        "Set MUSTER_WATCH to the names of listed servers, or to * for all. Or give servers an interval of "
        "their own, with `muster watch FILE` or `muster targets add FILE --every 30s`."
    )
