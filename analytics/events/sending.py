"""Posts each event to the webhook at least once, and each endpoint's events in order.

There is no queue, because `due.py` reads what is due from the figures each time. The webhook's URL may hold a
secret, so it is never logged.
"""

import json
import logging
import ssl
import time
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import httpx

from analytics.events.due import FLEET, DueEvents
from analytics.events.messages import message
from analytics.events.signing import signed_headers
from muster_core import __version__
from muster_core.catalog.choosing import read_choices, unmatched
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql

_TIMEOUT_SECONDS = 10
_FIRST_WAIT_SECONDS = 2
_LONGEST_WAIT_SECONDS = 300
_LONGEST_RETRY_AFTER_SECONDS = 3600
# These statuses reject one message, so other endpoints' events go on. Any other failure means that the
# receiver has a problem, and holds back every event.
_BAD_MESSAGE = (400, 413, 422)
_RECEIVER = "receiver"

log = logging.getLogger(__name__)


class _Failure(NamedTuple):
    cause: str
    of_message: bool = False
    retry_after: int = 0


class _Wait(NamedTuple):
    seconds: int
    until: datetime


class Webhook:
    """Delivers events to the operator's webhook, and waits longer after each failure."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._choices: list[str] | None = None
        self._waits: dict[str, _Wait] = {}

    def send_due(self, now: datetime, preview: int = 0) -> int:
        """Post the events that are due, with those of the given preview, and return how many arrived."""
        if self._choices is None:
            self._choices = self._begin(now)
        if self._waiting(_RECEIVER, now):
            return 0
        due = DueEvents(self._store, self._choices, now, preview)
        delivered, waiting = 0, []
        for event in due.events:
            if self._waiting(event.url, now):
                waiting.append(event)
            elif failure := self._post(message(self._store, event)):
                self._wait(event.url if failure.of_message else _RECEIVER, failure, event.id, now)
                if not failure.of_message:
                    return delivered
                waiting.append(event)
            else:
                due.note_delivery(event)
                self._waits.pop(_RECEIVER, None)
                self._waits.pop(event.url, None)
                delivered += 1
        due.note_progress(waiting)
        return delivered

    def _begin(self, now: datetime) -> list[str]:
        """Return the names or URLs of the servers for which the operator wants webhooks.

        This also records when each was first chosen, so that events from before that time are not sent.
        """
        choices = read_choices(self._store, self._settings.webhook_listings or self._settings.watch)
        self._store.execute(
            sql(__package__, "begin_watch"),
            choices=[FLEET, *choices],
            now=now,
            round_seconds=self._settings.round_seconds,
        )
        if not choices:
            log.warning("No server's events are sent until MUSTER_WATCH names listings, or is *.")
        for choice in unmatched(self._store, choices) if self._settings.webhook_listings else ():
            log.warning(
                "MUSTER_WEBHOOK_LISTINGS has %r, which stands for no endpoint that is checked.", choice
            )
        return choices

    def _post(self, body: dict[str, Any]) -> _Failure | None:
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
        headers = {"User-Agent": f"Muster/{__version__}", "Content-Type": "application/json"}
        headers |= signed_headers(body["id"], int(time.time()), content, self._settings.webhook_keys)
        try:
            # As a stream, so that the reply's body is never read.
            with httpx.stream(
                "POST",
                self._settings.webhook_url,
                content=content,
                headers=headers,
                timeout=_TIMEOUT_SECONDS,
                verify=self._trust,
            ) as reply:
                if reply.is_success:
                    return None
                asked = 0
                with suppress(ValueError):
                    asked = min(int(reply.headers.get("Retry-After", "")), _LONGEST_RETRY_AFTER_SECONDS)
                return _Failure(f"HTTP {reply.status_code}", reply.status_code in _BAD_MESSAGE, asked)
        except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
            # Report only the error's type, because its message may quote the URL.
            return _Failure(type(error).__name__)

    @cached_property
    def _trust(self) -> ssl.SSLContext:
        context = httpx.create_ssl_context()
        if self._settings.ca_file:
            context.load_verify_locations(self._settings.ca_file)
        return context

    def _waiting(self, key: str, now: datetime) -> bool:
        return key in self._waits and now < self._waits[key].until

    def _wait(self, key: str, failure: _Failure, event_id: str, now: datetime) -> None:
        """Hold back one endpoint's events, or all events, for twice as long as the last time."""
        doubled = 2 * self._waits[key].seconds if key in self._waits else _FIRST_WAIT_SECONDS
        seconds = max(min(doubled, _LONGEST_WAIT_SECONDS), failure.retry_after)
        self._waits[key] = _Wait(seconds, now + timedelta(seconds=seconds))
        log.warning(
            "A webhook failed (%s), and will be tried again in %d s.",
            failure.cause,
            seconds,
            extra={"id": event_id},
        )
