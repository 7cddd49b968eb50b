"""Takes the secrets out of a registry's entry, and leaves it usable: a `{placeholder}` is no secret."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from muster_core.catalog.keys import looks_like_key
from muster_core.catalog.masking import MASK, is_secret_name, secrets_in

_URL = re.compile(r"((?<![a-z])[a-z]{2,12}://[^\s<>\"]*[^\s<>\".,;)])", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\$?\{[\w.:-]*\}|\{\{[\w .-]*\}\}")
_STAND_IN = re.compile(rf"{MASK}-0{{12}}(\d{{4}})")
_WORD = re.compile(r"(?<![\w{-])[\w-]{20,}", re.ASCII)
_ONLY_BLANKS = re.compile(
    rf"(?:[A-Za-z-]{{1,10}}[ =])?(?:(?:{_PLACEHOLDER.pattern})[ :]?)+|\W*"
)  # Bearer {token}
_SETTING = re.compile(r"max.?tokens|timeout|expir|(?:[-_]ms|url|uri|endpoint)$", re.IGNORECASE)
_VALUES = frozenset({"value", "default", "choices"})
# These are hashes and ids by their nature, and clients need them as they are.
_IDENTIFIERS = frozenset({"name", "version", "identifier", "fileSha256", "id", "serverId", "versionId"})
_SHORTEST_TELLING_SECRET = 6


class EntryMask:
    def __init__(self, remotes: Iterable[tuple[str, str, str]], mask_url: Callable[[str], str]) -> None:
        """Each remote is its URL as written, its endpoint, and that as the catalog spells it."""
        self._mask_url = mask_url
        self._remotes: dict[str, str] = {}
        secrets: set[str] = set()
        for written, url, masked in remotes:
            if not _PLACEHOLDER.search(written):
                self._remotes[written] = written if masked == url else masked
            secrets |= {secret for secret in secrets_in(url) if secret not in masked}
        telling = (secret for secret in secrets if len(secret) >= _SHORTEST_TELLING_SECRET)
        self._secrets = sorted(telling, key=lambda secret: (-len(secret), secret))

    def of(self, value: Any, key: str = "", secret: bool = False) -> Any:
        """`key` is the value's own in its object. `secret` says that it is declared or named as one."""
        if isinstance(value, list):
            return [self.of(item, key, secret) for item in value]
        if isinstance(value, dict):
            holds_one = _holds_secret(key, value)
            return {
                self._text(name, ""): self.of(
                    item, name, holds_one if name in _VALUES else _suggests_secret(name)
                )
                for name, item in value.items()
            }
        if isinstance(value, bool) or value is None:
            return value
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
        """Placeholders stand aside as masks, which masking leaves alone."""
        blanks = _PLACEHOLDER.findall(url)
        numbers = iter(range(len(blanks)))
        masked = self._mask_url(_PLACEHOLDER.sub(lambda _: f"{MASK}-{next(numbers):016}", url))
        return _STAND_IN.sub(lambda one: blanks[int(one[1])] if int(one[1]) < len(blanks) else MASK, masked)


def _holds_secret(key: str, setting: dict[str, Any]) -> bool:
    """A variable is named by its key, and a header or an argument by a member."""
    is_free_text = not setting.get("choices") and setting.get("format") not in ("number", "boolean")
    names = (key, setting.get("name"), setting.get("valueHint"))
    return bool(setting.get("isSecret")) or (is_free_text and any(map(_suggests_secret, names)))


def _suggests_secret(name: object) -> bool:
    return (
        isinstance(name, str)
        and (is_secret_name(name) or name.lower() == "cookie")
        and not _SETTING.search(name)
    )


def _unless_key(word: re.Match[str]) -> str:
    return MASK if looks_like_key(word[0]) else word[0]
