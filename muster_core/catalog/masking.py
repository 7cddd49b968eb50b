"""Finds the secrets in a URL and replaces them: user info, tokens in the query, and keys anywhere else.

Masking a masked URL changes nothing, so exported rows can be imported again.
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
_MASKED = re.compile(rf"{MASK}(-[0-9a-f]{{16}})?|opaque-[0-9a-f]{{16}}")  # the export's ids too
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
"""A URL whose parts are all too short to be a key. Most are, and searching them slows a large import."""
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
    """Replace each secret. With a key, URLs that differ only in a secret stay different.

    Without `keys`, only user info and tokens in the query are replaced: enough for a URL that is public.
    """
    for start, end in reversed(_secret_spans(url, keys)):
        url = url[:start] + mask_of(url[start:end], key) + url[end:]
    return url


def is_masked(url: str) -> bool:
    """Whether it has a stand-in that a store or an export made, and so leads nowhere as it is."""
    return any(found[0] != MASK for found in _MASKED.finditer(url))


def has_named_key(url: str) -> bool:
    """Whether it has user info, or a parameter that is a credential. What looks like a key may be an id."""
    parameters = _PARAMETER.finditer(url, url.index("?")) if "?" in url else ()
    named = (found[2] for found in parameters if is_credential(unquote(found[1] or ""), unquote(found[2])))
    return bool(basic_credentials(url)) or any(value and not _MASKED.fullmatch(value) for value in named)


def masks_a_setting(masked: str, real: str) -> bool:
    """Whether `masked` hides a parameter of `real` that is no secret, as releases up to 0.2.2 did."""
    return not {*_MASKED_PARAMETER.findall(masked)} <= {*_MASKED_PARAMETER.findall(mask_url(real))}


def without_keys(masked: str) -> str:
    """The same for masked URLs that differ only in their secrets."""
    return re.sub(rf"{MASK}-[0-9a-f]{{16}}", MASK, masked)


def mask_of(secret: str, key: bytes | None) -> str:
    return f"{MASK}-{hmac.digest(key, secret.encode(), 'sha256')[:8].hex()}" if key else MASK


def secrets_in(url: str, *, keys: bool = True) -> list[str]:
    """The URL's secrets in each spelling that a server might echo, longest first."""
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
    """The URL's user info as HTTP Basic authentication sends it."""
    user_info = _USER_INFO.match(url)
    if not user_info or _MASKED.fullmatch(user_info[1]):
        return None
    user, _, password = user_info[1].partition(":")
    return base64.b64encode(unquote_to_bytes(f"{user}:{password}")).decode()


class Redactor:
    """Takes one URL's secrets out of what its server says."""

    def __init__(self, url: str) -> None:
        secrets = secrets_in(url)
        self._longest = len(secrets[0]) * len(r"\u0000") if secrets else 0
        self._pattern = re.compile("|".join(map(_echo_pattern, secrets)), re.IGNORECASE) if secrets else None

    def shorten(self, text: str, length: int) -> str:
        """The start of the text. The cut never leaves half of a secret behind."""
        if self._pattern is None:
            return text[:length]
        for echo in self._pattern.finditer(text, 0, length + self._longest):
            if echo.start() < length < echo.end():
                return self._pattern.sub(MASK, text[: echo.end()])[:length]
        return self._pattern.sub(MASK, text[:length])[:length]

    def within(self, value: Any) -> Any:
        """The same JSON value, with every string and key redacted."""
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
    """A short secret also occurs by chance, so it counts only as a whole word, or as a value if tiny."""
    if len(secret) >= _LONG:
        return "".join(sign if sign.isalnum() else _in_json(sign) for sign in secret)
    before = "(?<![a-z0-9])" if len(secret) > 2 else "(?<==)"
    return f"{before}{re.escape(secret)}(?![a-z0-9])"


def _in_json(sign: str) -> str:
    """Some encoders respell the signs of base64."""
    return rf"(?:\\?{re.escape(sign)}|\\u{ord(sign):04x})" if sign in "/+=&'<>" else re.escape(sign)


def _secret_spans(url: str, keys: bool) -> list[tuple[int, int]]:
    if _NO_ROOM_FOR_A_KEY.fullmatch(url):
        return []
    return sorted({*_credential_spans(url), *(_key_spans(url) if keys else ())})


def _key_spans(url: str) -> Iterator[tuple[int, int]]:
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
