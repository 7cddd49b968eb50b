"""Delivers due events to one destination at least once, and each endpoint's events in order."""

import logging
import threading
from datetime import datetime, timedelta
from typing import NamedTuple

from prometheus_client import Counter

from analytics.events.destinations import Receiver
from analytics.events.due import DueEvents, Event
from analytics.events.failure import Failure
from muster_core.runtime.repeating import log_failure
from muster_core.store.client import Store

DELIVERED = Counter("muster_webhooks_delivered", "Events that a destination of messages has accepted.")

_FIRST_WAIT_SECONDS = 2
_LONGEST_WAIT_SECONDS = 300
_LOOK_ANYWAY = timedelta(minutes=5)
_RECEIVER = "receiver"

log = logging.getLogger(__name__)


class _Wait(NamedTuple):
    seconds: int
    until: datetime


class Courier:
    """Delivers in a thread of its own, and waits longer after each failure.

    `due` holds the events that have been found but not yet set off. `inputs` is the digest of the data from
    which the latest events were found, and `due_since` is when the oldest of those in `due` was first seen.
    """

    def __init__(self, store: Store, receiver: Receiver, choices: list[str]) -> None:
        self._store, self.receiver, self.choices = store, receiver, choices
        self.due: DueEvents | None = None
        self.due_since: datetime | None = None
        self.inputs: object = None
        self.delivered = 0
        self._look_at: datetime | None = None
        self._waits: dict[str, _Wait] = {}
        self._thread: threading.Thread | None = None
        self._chore = f"Sending to {receiver.name}"

    @property
    def is_failing(self) -> bool:
        return bool(self._waits)

    def is_ready(self, now: datetime) -> bool:
        return not (self._thread and self._thread.is_alive()) and not self._waiting(_RECEIVER, now)

    def is_behind(self, inputs: object, now: datetime) -> bool:
        """Return whether other events may be due than at the last look, or it is time to try again."""
        return inputs != self.inputs or not self._look_at or now >= self._look_at

    def take(self, due: DueEvents, inputs: object, now: datetime) -> None:
        self.due, self.inputs, self._look_at = due, inputs, now + _LOOK_ANYWAY
        self.due_since = (self.due_since or now) if due.events else None

    def set_off(self, now: datetime) -> None:
        due, self.due, self.due_since = self.due, None, None
        self._thread = threading.Thread(target=self._run, args=(due, now), name=self._chore, daemon=True)
        self._thread.start()

    def join(self, seconds: float | None = None) -> None:
        if self._thread:
            self._thread.join(seconds)

    def _run(self, due: DueEvents, now: datetime) -> None:
        was_failing = self.is_failing
        try:
            self._deliver(due, now)
        except Exception as error:
            log_failure(self._chore, error)
            self._wait([_RECEIVER], Failure(type(error).__name__), now)
        if self._waits:
            self._look_at = min(wait.until for wait in self._waits.values())
        elif was_failing:
            log.info("%s has caught up.", self._chore, extra={"chore": self._chore, "failing": False})

    def _deliver(self, due: DueEvents, now: datetime) -> None:
        waiting: list[Event] = []
        for batch in _batches(due.events) if self.receiver.joins_events else ([one] for one in due.events):
            waiting += [event for event in batch if self._waiting(event.url, now)]
            if not (events := [event for event in batch if not self._waiting(event.url, now)]):
                continue
            if failure := self.receiver.send(self._store, events):
                self._wait(
                    [event.url for event in events] if failure.of_message else [_RECEIVER], failure, now
                )
                if not failure.of_message:
                    return
                waiting += events
            else:
                due.note_delivery(*events)
                self.delivered += len(events)
                DELIVERED.inc(len(events))
                for key in (_RECEIVER, *(event.url for event in events)):
                    self._waits.pop(key, None)
        due.note_progress(waiting)
        self._waits = {event.url: self._waits[event.url] for event in waiting}

    def _waiting(self, key: str, now: datetime) -> bool:
        wait = self._waits.get(key)
        return wait is not None and now < wait.until

    def _wait(self, keys: list[str], failure: Failure, now: datetime) -> None:
        """Hold back some endpoints' events, or all events, for twice as long as the last time."""
        before = [self._waits[key].seconds for key in keys if key in self._waits]
        doubled = 2 * max(before) if before else _FIRST_WAIT_SECONDS
        seconds = max(min(doubled, _LONGEST_WAIT_SECONDS), failure.retry_after)
        self._waits |= dict.fromkeys(keys, _Wait(seconds, now + timedelta(seconds=seconds)))
        log.warning(
            "%s failed (%s), and will be tried again in %d s.",
            self._chore,
            failure.cause,
            seconds,
            extra={"chore": self._chore, "failing": True},
        )


def _batches(events: list[Event]) -> list[list[Event]]:
    """Group the events by their kind, as far as each endpoint's events then stay in order."""
    batches: list[list[Event]] = []
    latest_of_kind: dict[str, int] = {}
    # Servers whose names are withheld have no URL, and differ only in their subject.
    latest_of_subject: dict[int, int] = {}
    for event in events:
        if latest_of_kind.get(event.event, -1) <= latest_of_subject.get(event.subject, -1):
            latest_of_kind[event.event] = len(batches)
            batches.append([])
        latest_of_subject[event.subject] = latest_of_kind[event.event]
        batches[latest_of_subject[event.subject]].append(event)
    return batches
