"""Hides the secrets of a check's URL and headers in any text that is about to be shown."""

import re
from typing import Any

from muster_core.catalog.masking import MASK, mask_url, secrets_in
from workers.probe import EXCERPT_BYTES, OwnerHeaders

_JSON_ESCAPE = re.compile(r"\\(?:/|u00([2-7][0-9a-fA-F]))")


class Mask:
    """Masks the secrets of a URL, and of the headers that the user gave for it, in text to be shown."""

    def __init__(self, url: str, owner: OwnerHeaders) -> None:
        self._owner = owner
        self._redactor = owner.redactor(url)
        self._longest = max(map(len, secrets_in(owner.as_secrets_of(url))), default=0)
        self.has_secrets = self._longest > 0

    def text(self, text: str, length: int = 500) -> str:
        """Return the text with its secrets masked, shortened to about `length` characters."""
        return self._redactor.shorten(text, length) + "…" * (len(text) > length)

    def value(self, value: Any) -> Any:
        """Return a JSON value with the secrets masked in each of its strings and keys."""
        return self._redactor.within(value)

    def url(self, url: object) -> str:
        return mask_url(self.text(str(url), 4096))

    def header(self, name: str, value: str) -> str:
        """Return a header's value as it may be shown.

        If the check used a secret, cookies and session ids are hidden too, since they give the same access.
        """
        derived = self.has_secrets and name.lower() in ("cookie", "mcp-session-id")
        if derived or self._owner.has(name) or name.lower() == "authorization":
            return MASK
        return self.text(value)

    def body(self, start: bytes) -> str:
        """Return the start of a body as text, with its secrets masked.

        JSON escapes are undone first, so that an escaped secret is still found. If the body was cut short,
        its last characters are dropped, since they might be the first half of a secret.
        """
        text = start.decode(errors="replace")
        if self.has_secrets:
            text = _JSON_ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else "/", text)
        if len(start) < EXCERPT_BYTES:
            return self._redactor.within(text) or ""
        return self._redactor.shorten(text, max(0, len(text) - self._longest)) + "…"
