"""Records what happens to each list of servers, such as being added or failing to download.

For a registry, the record also says when to download it next.
"""

from datetime import datetime, timedelta
from typing import Literal

from dispatcher.catalog.sources.source import Source
from muster_core.store.client import Store
from muster_core.store.clocks import after_last

Event = Literal["added", "removed", "url_removed", "walking", "synced", "refused", "failed"]

# How long after each event a registry is synced again. The start of a download ("walking") is recorded too,
# so that a second dispatcher, or one that keeps crashing, does not repeat the download at once.
_DUE_AFTER: dict[Event, timedelta] = {
    "walking": timedelta(hours=1),
    "synced": timedelta(hours=6),
    "refused": timedelta(hours=6),
    "failed": timedelta(minutes=30),
}


def record(store: Store, source: Source, event: Event, now: datetime, detail: str = "") -> None:
    row = {"source": source.name, "kind": source.kind, "event": event, "at": now, "detail": detail}
    row["inserted_at"] = after_last(store, "source_events", "inserted_at")
    if source.kind == "registry" and event in _DUE_AFTER:
        row["due_at"] = now + max(_DUE_AFTER[event], timedelta(seconds=source.retry_after))
    store.insert("source_events", [row])
