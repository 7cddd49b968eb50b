"""Masks the secrets in a registry entry before the entry is stored and published.

Placeholders such as `{token}` are kept, so that a client can still be configured from the masked entry.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from muster_core.catalog.detector import is_credential
from muster_core.catalog.keys import looks_like_key
from muster_core.catalog.masking import MASK, secrets_in
from muster_core.catalog.spelling import SHORTEST_TELLING_SECRET

_URL = re.compile(r"((?<![a-z])[a-z]{2,12}://[^\s<>\"]*[^\s<>\".,;)])", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\$?\{[\w.:-]*\}|\{\{[\w .-]*\}\}")
_STAND_IN = re.compile(rf"{MASK}-0{{12}}(\d{{4}})")
_WORD = re.compile(r"(?<![\w{-])[\w-]{20,}", re.ASCII)
_ONLY_BLANKS = re.compile(
    rf"(?:[A-Za-z-]{{1,10}}[ =])?(?:(?:{_PLACEHOLDER.pattern})[ :]?)+|\W*"
)  # Bearer {token}
_VALUES = frozenset({"value", "default", "choices"})
# These fields normally hold hashes and ids, which look like keys but which clients need unchanged.
_IDENTIFIERS = frozenset({"name", "version", "identifier", "fileSha256", "id", "serverId", "versionId"})


class EntryMask:
    """Masks the secrets in the JSON of one registry entry."""

    def __init__(self, remotes: Iterable[tuple[str, str, str]], mask_url: Callable[[str], str]) -> None:
        """Take each of the entry's remote URLs in three forms: as written, normalised, and masked."""
        self._mask_url = mask_url
        self._remotes: dict[str, str] = {}
        secrets: set[str] = set()
        for written, url, masked in remotes:
            if not _PLACEHOLDER.search(written):
                self._remotes[written] = written if masked == url else masked
            secrets |= {secret for secret in secrets_in(url) if secret not in masked}
        telling = (secret for secret in secrets if len(secret) >= SHORTEST_TELLING_SECRET)
        self._secrets = sorted(telling, key=lambda secret: (-len(secret), secret))

    def of(self, value: Any, key: str = "", names: Sequence[object] = (), declared: bool = False) -> Any:
        """Return a copy of a JSON value with its secrets masked.

        `key` is the value's key in the enclosing object. If the value belongs to a setting, such as a header,
        `names` are the setting's names, and `declared` says whether the entry marks the setting as secret.
        """
        if isinstance(value, list):
            return [self.of(item, key, names, declared) for item in value]
        if isinstance(value, dict):
            setting = _names_of(key, value), bool(value.get("isSecret"))
            return {
                self._text(name, ""): self.of(item, name, *(setting if name in _VALUES else ([name], False)))
                for name, item in value.items()
            }
        if isinstance(value, bool) or value is None:
            return value
        secret = declared or any(isinstance(name, str) and is_credential(name, str(value)) for name in names)
        if secret and not _ONLY_BLANKS.fullmatch(str(value)):
            return MASK
        return self._text(value, key) if isinstance(value, str) else value

    def _text(self, text: str, key: str) -> str:
        if text in self._remotes:
            return self._remotes[text]
        parts = _URL.split(text)
        parts[1::2] = map(self._url, parts[1::2])
        if key not in _IDENTIFIERS:
            parts[::2] = (_WORD.sub(_unless_key, part) for part in parts[::2])
        text = "".join(parts)
        for secret in self._secrets:
            text = text.replace(secret, MASK)
        return text

    def _url(self, url: str) -> str:
        """Mask the secrets in a URL, but keep template placeholders such as `{token}`.

        Each placeholder is swapped for numbered text that masking leaves alone, and is put back afterwards.
        """
        blanks = _PLACEHOLDER.findall(url)
        numbers = iter(range(len(blanks)))
        masked = self._mask_url(_PLACEHOLDER.sub(lambda _: f"{MASK}-{next(numbers):016}", url))
        return _STAND_IN.sub(lambda one: blanks[int(one[1])] if int(one[1]) < len(blanks) else MASK, masked)


def _names_of(key: str, setting: dict[str, Any]) -> list[object]:
    """Return the names that may show a setting to be a secret.

    A variable's name is its key, while a header or an argument has a `name` or `valueHint` field. A setting
    that holds a choice, a number, a boolean or a file path cannot be a secret, so no names are returned for
    it.
    """
    if setting.get("choices") or setting.get("format") in ("number", "boolean", "filepath"):
        return []
    return [key, setting.get("name"), setting.get("valueHint")]


def _unless_key(word: re.Match[str]) -> str:
    return MASK if looks_like_key(word[0]) else word[0]
