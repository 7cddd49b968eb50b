"""Takes the secrets of the URL and of --header out of whatever is shown."""

import re

from muster_core.catalog.masking import MASK, mask_url, secrets_in
from workers.probe import EXCERPT_BYTES, OwnerHeaders

_JSON_ESCAPE = re.compile(r"\\(?:/|u00([2-7][0-9a-fA-F]))")


class Mask:
    def __init__(self, url: str, owner: OwnerHeaders) -> None:
        self._owner = owner
        self._redactor = owner.redactor(url)
        self._longest = max(map(len, secrets_in(owner.as_secrets_of(url))), default=0)
        self.has_secrets = self._longest > 0

    def text(self, text: str, length: int = 500) -> str:
        return self._redactor.shorten(text, length) + "…" * (len(text) > length)

    def url(self, url: object) -> str:
        return mask_url(self.text(str(url), 4096))

    def header(self, name: str, value: str) -> str:
        """A cookie or a session that was issued for a secret is as good as the secret."""
        derived = self.has_secrets and name.lower() in ("cookie", "mcp-session-id")
        if derived or self._owner.has(name) or name.lower() == "authorization":
            return MASK
        return self.text(value)

    def body(self, start: bytes) -> str:
        """The start of a body, in which JSON may have respelled a secret and the cut may have halved one."""
        text = start.decode(errors="replace")
        if self.has_secrets:
            text = _JSON_ESCAPE.sub(lambda match: chr(int(match[1], 16)) if match[1] else "/", text)
        if len(start) < EXCERPT_BYTES:
            return self._redactor.within(text) or ""
        return self._redactor.shorten(text, max(0, len(text) - self._longest)) + "…"
