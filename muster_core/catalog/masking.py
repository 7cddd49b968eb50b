"""Finds the secrets in a URL and replaces them, so that the URL can be stored and published.

Many servers take a key in their URL. For example, `https://example.com/mcp?token=abc` is stored as
`https://example.com/mcp?token=masked-` followed by 16 hex digits. The digits are a keyed hash of the secret,
so two URLs that differ only in their secrets remain two endpoints.

User info and credentials in the query are always masked. Text that merely looks like a key is masked too,
whether it is in the host, the path or the query. Masking a masked URL changes nothing, so exported rows can
be imported again.
"""

import base64
import hmac
import html
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus, unquote, unquote_plus, unquote_to_bytes

from muster_core.catalog.detector import is_credential
from muster_core.catalog.keys import SHORTEST_HOST_KEY, SHORTEST_KEY, label_looks_like_key, looks_like_key

MASK = "masked"

_LONG = 8
_MASKED = re.compile(rf"{MASK}(-[0-9a-f]{{16}})?|opaque-[0-9a-f]{{16}}")
"""Matches a mask, or an opaque id from an export."""
_MASKED_PARAMETER = re.compile(rf"[?&;/]([^?&;/=:]+)[=:]{MASK}")
_USER_INFO = re.compile(r"[a-zA-Z]*:?//([^/?#]+)@")
_PARAMETER = re.compile(r"[?&;](?:([^=&;]*)=)?([^&]*?)(?=&|;[\w-]+=|$)")
_HOST_AND_PATH = re.compile(r"[a-zA-Z]*:?//(?:[^/?#]*@)?([^/?#:]*)[^/?#]*([^?#]*)")
_PATH_PART = re.compile(r"[/;](?:([^/;=:]*)[=:](?=[^/;=]))?([^/;]*)")
_LABEL = re.compile(r"[^.]+(?=\.[^.]+\.[^.])")
_KEY_FOLDER = r"/(?:api[-_]?|access[-_]?)?(?:key|token|secret|password|auth)s?/"
_ANNOUNCES_KEY = re.compile(rf"{_KEY_FOLDER}$", re.IGNORECASE)
_NO_ROOM_FOR_A_KEY = re.compile(
    rf"https?://(?:[\w-]{{1,{SHORTEST_HOST_KEY - 1}}}\.)*[\w-]+(?::\d+)?"
    rf"(?:(?!{_KEY_FOLDER})/[\w.~-]{{0,{SHORTEST_KEY - 1}}})*",
    re.IGNORECASE,
)
"""Matches a URL whose parts are all too short to be a key. Skipping such URLs speeds up a large import."""
_TOKEN_VALUE = re.compile(
    r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}"  # a long run of letters and digits
    r"|^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/=.~-]{24,}$"  # base64
    r"|[A-Za-z0-9]{32}"
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|^(?:sk|pk|rk|ghp|gho|xox[a-z])[-_][\w-]{6}"
    r"|://[^/]+@|[?&]\w*(?:[kK]ey|[tT]oken|[sS]ecret)="  # a URL with a secret of its own
    r'|(?i:key|token|secret|password)"\s*:'  # JSON with one
)


def mask_url(url: str, key: bytes | None = None, *, keys: bool = True) -> str:
    """Return the URL with each secret replaced by a mask, which is the word `masked`.

    With a `key`, each mask includes a keyed hash of its secret. With `keys=False`, definite credentials are
    masked but text that only looks like an API key is left alone, which is enough for a URL that is already
    public.
    """
    for start, end in reversed(_secret_spans(url, keys)):
        url = url[:start] + mask_of(url[start:end], key) + url[end:]
    return url


def is_masked(url: str) -> bool:
    """Return whether Muster hid a part of the URL behind a hash, so that the URL cannot be requested."""
    return any(found[0] != MASK for found in _MASKED.finditer(url))


def has_named_key(url: str) -> bool:
    """Return whether the URL certainly holds a credential: user info, or a parameter named like `api_key`."""
    parameters = _PARAMETER.finditer(url, url.index("?")) if "?" in url else ()
    named = (found[2] for found in parameters if is_credential(unquote(found[1] or ""), unquote(found[2])))
    return bool(basic_credentials(url)) or any(value and not _MASKED.fullmatch(value) for value in named)


def masks_a_setting(masked: str, real: str) -> bool:
    """Return whether the stored URL `masked` hides a parameter of the `real` URL that is not a secret.

    Releases up to 0.2.2 masked harmless settings such as `?auth=required`.
    """
    return not {*_MASKED_PARAMETER.findall(masked)} <= {*_MASKED_PARAMETER.findall(mask_url(real))}


def without_keys(masked: str) -> str:
    """Remove the hash from each `masked-<hash>`, so that URLs which differ only in secrets compare equal."""
    return re.sub(rf"{MASK}-[0-9a-f]{{16}}", MASK, masked)


def mask_of(secret: str, key: bytes | None) -> str:
    return f"{MASK}-{hmac.digest(key, secret.encode(), 'sha256')[:8].hex()}" if key else MASK


def secrets_in(url: str, *, keys: bool = True) -> list[str]:
    """Return the URL's secrets in every encoding in which a server might repeat them, longest first."""
    if not (spans := _secret_spans(url, keys)):
        return []
    found = {url[start:end] for start, end in spans}
    if credentials := basic_credentials(url):
        user, _, password = url[slice(*next(_credential_spans(url)))].partition(":")
        # A long user name is often the token itself, beside a fixed password.
        found |= {password or user, user if len(user) >= _LONG else "", credentials.rstrip("=")}
    plain = {read(secret) for secret in found for read in (str, unquote, unquote_plus)}
    found |= {spell(secret) for secret in plain for spell in (str, quote, quote_plus, html.escape)}
    return sorted(filter(str.strip, found), key=lambda secret: (-len(secret), secret))


def basic_credentials(url: str) -> str | None:
    """Return the URL's user info encoded for HTTP Basic authentication, or None if there is none."""
    user_info = _USER_INFO.match(url)
    if not user_info or _MASKED.fullmatch(user_info[1]):
        return None
    user, _, password = user_info[1].partition(":")
    return base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()


class Redactor:
    """Removes one URL's secrets from its server's replies, since an error message may repeat the URL."""

    def __init__(self, url: str) -> None:
        secrets = secrets_in(url)
        self._longest = len(secrets[0]) * len(r"\u0000") if secrets else 0
        self._pattern = re.compile("|".join(map(_echo_pattern, secrets)), re.IGNORECASE) if secrets else None

    def shorten(self, text: str, length: int) -> str:
        """Return the first `length` characters of the text with secrets masked, even a secret at the cut."""
        if self._pattern is None:
            return text[:length]
        for echo in self._pattern.finditer(text, 0, length + self._longest):
            if echo.start() < length < echo.end():
                return self._pattern.sub(MASK, text[: echo.end()])[:length]
        return self._pattern.sub(MASK, text[:length])[:length]

    def within(self, value: Any) -> Any:
        """Return a copy of a JSON value with the secrets masked in every string and key."""
        if self._pattern is None:
            return value
        if isinstance(value, str):
            return self._pattern.sub(MASK, value)
        if isinstance(value, list):
            return [self.within(item) for item in value]
        if isinstance(value, dict):
            return {self.within(key): self.within(item) for key, item in value.items()}
        return value


def _echo_pattern(secret: str) -> str:
    """Return a regular expression that finds the secret in a server's reply.

    A short secret could occur by chance, so it must match a whole word. One of one or two characters must
    follow "=".
    """
    if len(secret) >= _LONG:
        return "".join(sign if sign.isalnum() else _in_json(sign) for sign in secret)
    before = "(?<![a-z0-9])" if len(secret) > 2 else "(?<==)"
    return f"{before}{re.escape(secret)}(?![a-z0-9])"


def _in_json(sign: str) -> str:
    """Return a pattern that matches a punctuation mark, including the escapes that JSON allows for it."""
    return rf"(?:\\?{re.escape(sign)}|\\u{ord(sign):04x})" if sign in "/+=&'<>" else re.escape(sign)


def _secret_spans(url: str, keys: bool) -> list[tuple[int, int]]:
    if _NO_ROOM_FOR_A_KEY.fullmatch(url):
        return []
    return sorted({*_credential_spans(url), *(_key_spans(url) if keys else ())})


def _key_spans(url: str) -> Iterator[tuple[int, int]]:
    """Yield the positions of the parts of the host, the path and the query that look like keys."""
    if not (parts := _HOST_AND_PATH.match(url)):
        return
    for label in _LABEL.finditer(url, *parts.span(1)):
        if label_looks_like_key(label[0]):
            yield label.span()
    for part in _PATH_PART.finditer(url, *parts.span(2)):
        name, value = unquote(part[1] or ""), unquote(part[2])
        if name and looks_like_key(name):
            yield part.start(1), part.end(2)
        elif value and not _MASKED.fullmatch(value):
            announced = len(value) >= _LONG and _ANNOUNCES_KEY.search(url, parts.start(2), part.start(2))
            named = is_credential(name, value) or (announced and re.search(r"\d", value))
            if named or looks_like_key(value):
                yield part.span(2)
    for parameter in _PARAMETER.finditer(url, parts.end()) if url.startswith("?", parts.end()) else ():
        for group in (1, 2):
            text = parameter[group] or ""
            if not _MASKED.fullmatch(text) and looks_like_key(unquote(text)):
                yield parameter.span(group)


def _credential_spans(url: str) -> Iterator[tuple[int, int]]:
    """Yield the positions of the user info and of the query values that are credentials."""
    if (user_info := _USER_INFO.match(url)) and not _MASKED.fullmatch(user_info[1]):
        yield user_info.span(1)
    if "?" not in url:
        return
    for parameter in _PARAMETER.finditer(url, url.index("?")):
        name, value = unquote(parameter[1] or ""), unquote(parameter[2])
        if (
            value
            and not _MASKED.fullmatch(value)
            and (is_credential(name, value) or _TOKEN_VALUE.search(value))
        ):
            yield parameter.span(2)
