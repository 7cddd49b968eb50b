"""Posts each event as signed JSON to the URL in MUSTER_WEBHOOK_URL."""

import json
import ssl
import time
import uuid
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from typing import Any

import httpx

from analytics.events.due import FLEET, Event
from analytics.events.failure import Failure
from analytics.events.messages import message, site_address
from analytics.events.signing import signed_headers
from muster_core import __version__
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store

_TIMEOUT_SECONDS = 10
_LONGEST_RETRY_AFTER_SECONDS = 3600


class Webhook:
    # Earlier releases had only this destination, so their records have an empty key.
    key = ""
    name = "the webhook"
    joins_events = False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def send(self, store: Store, events: list[Event]) -> Failure | None:
        [event] = events
        return self._post(message(store, event, site_address(self._settings)))

    def send_trial(self) -> Failure | None:
        now = datetime.now(UTC)
        return self._post(message(None, Event("test", now, now, uuid.uuid4().hex, {}, 0, FLEET, now)))

    def _post(self, body: dict[str, Any]) -> Failure | None:
        content = json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
        headers = {"Content-Type": "application/json"}
        headers |= signed_headers(body["id"], int(time.time()), content, self._settings.webhook_keys)
        return request("POST", self._settings.webhook_url, self._settings, headers, content)


def request(
    method: str, url: str, settings: Settings, headers: dict[str, str], content: bytes | None = None
) -> Failure | None:
    """Send a request to a secret URL of the operator's, and return None if the status is 2xx."""
    try:
        # As a stream, so that the reply's body is never read.
        with httpx.stream(
            method,
            url,
            content=content,
            headers={"User-Agent": f"Muster/{__version__}"} | headers,
            timeout=_TIMEOUT_SECONDS,
            verify=_trust(settings.ca_file),
        ) as reply:
            if reply.is_success:
                return None
            asked = 0
            with suppress(ValueError):
                asked = min(int(reply.headers.get("Retry-After", "")), _LONGEST_RETRY_AFTER_SECONDS)
            return Failure.of_status(reply.status_code, asked)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        # Report only the error's type, because its message may quote the URL.
        return Failure(type(error).__name__)


@cache
def _trust(ca_file: str) -> ssl.SSLContext:
    context = httpx.create_ssl_context()
    if ca_file:
        context.load_verify_locations(ca_file)
    return context
