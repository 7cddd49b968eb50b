"""Sends messages to chat, mail and paging services through the Apprise library."""

import hashlib
import logging
import re

from apprise import Apprise, AppriseAsset, NotifyFormat, NotifyType

from analytics.events.digests import Digest, digest
from analytics.events.due import Event
from analytics.events.failure import Failure
from analytics.events.kinds import KINDS
from analytics.events.messages import site_address
from muster_core.errors import BadInput
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store

_LONGEST_BODY = 3000
_STATUS = re.compile(r"\berror[= ]([1-5]\d\d)\b")
_NO_CONNECTION = re.compile(r"connection|socket|timed out", re.IGNORECASE)


def _without_secrets(record: logging.LogRecord) -> bool:
    """Cut one of Apprise's log lines down to its status or cause, since it may quote a secret."""
    said = record.getMessage()
    found = _STATUS.search(said) or _NO_CONNECTION.search(said)
    record.msg, record.args, record.exc_info = found[0] if found else "", (), None
    return True


logging.getLogger("apprise").addFilter(_without_secrets)
logging.getLogger("apprise").propagate = False
logging.getLogger("apprise").addHandler(logging.NullHandler())
# This logger quotes the URL when a reply's headers are malformed.
logging.getLogger("urllib3.connection").setLevel(logging.ERROR)


class Service:
    """Sends to one Apprise URL. `origin` says where the settings name that URL."""

    joins_events = True

    def __init__(self, url: str, origin: str, settings: Settings) -> None:
        asset = AppriseAsset(app_id="Muster", app_desc="Muster", app_url="", async_mode=False)
        try:
            plugin = Apprise.instantiate(url, asset=asset)
        except Exception:  # A service's parser may raise anything, and its message may quote the URL.
            plugin = None
        if plugin is None:
            raise BadInput(
                f"Apprise cannot use {origin}, which starts with {url.partition(':')[0][:20]}://. Compare it "
                "with that service's form at https://appriseit.com/services/. For a program of your own, "
                "set MUSTER_WEBHOOK_URL instead."
            )
        self._plugin, self._settings = plugin, settings
        self._apprise = Apprise(plugin, asset=asset)
        self.name = f"{plugin.service_name} ({origin})"
        # The hash is a slow one, because the URL may hold a password that could be guessed.
        self.key = hashlib.scrypt(url.encode(), salt=b"muster", n=2**14, r=8, p=1, dklen=12).hex()

    def send(self, store: Store, events: list[Event]) -> Failure | None:
        # A quarter of the service's limit is left for the title and for the escapes that Apprise adds.
        room = min(self._plugin.body_maxlen * 3 // 4, _LONGEST_BODY)
        return self._notify(digest(store, events, site_address(self._settings), room))

    def send_trial(self) -> Failure | None:
        heading, tone, sentence = KINDS["test"]
        return self._notify(Digest(heading, sentence, tone))

    def _notify(self, message: Digest) -> Failure | None:
        # Declaring the text as plain makes Apprise escape it for services that read HTML or Markdown.
        with self._apprise.notify(
            message.body, message.title, NotifyType(message.tone), body_format=NotifyFormat.TEXT
        ) as result:
            if result:
                return None
            said = " ".join(entry.message for entry in result.logs())
        if status := _STATUS.search(said):
            return Failure.of_status(int(status[1]))
        return Failure("the connection failed" if _NO_CONNECTION.search(said) else "the service refused it")
