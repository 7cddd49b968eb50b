"""Finds the secrets in a URL and replaces them: user info, and query values that look like tokens.

Masking a masked URL changes nothing, so exported rows can be imported again.
"""

import hmac
import re
from collections.abc import Iterator
from urllib.parse import unquote

MASK = "masked"

_MASKED = re.compile(rf"{MASK}(-[0-9a-f]{{16}})?")
_USER_INFO = re.compile(r"[a-zA-Z]*:?//([^/?#]+)@")
_PARAMETER = re.compile(r"[?&;](?:([^=&;]*)=)?([^&]*?)(?=&|;[\w-]+=|$)")
_SECRET_NAME = re.compile(
    r"token|secret|passw|passphrase|credential|signature|bearer|jwt|authoriz|session"
    r"|key(?!word)|(?<![a-z])(?:auth|sig|pwd|pass|pw|code|pat|sid)(?![a-z])",
    re.IGNORECASE,
)
_TOKEN_VALUE = re.compile(
    r"(?<![A-Za-z0-9])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}"  # a long run of letters and digits
    r"|^(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[\w+/=.~-]{24,}$"  # base64
    r"|[A-Za-z0-9]{32}"
    r"|[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
    r"|^(?:sk|pk|rk|ghp|gho|xox[a-z])[-_][\w-]{6}"
    r"|://[^/]+@|[?&]\w*(?:[kK]ey|[tT]oken|[sS]ecret)="  # a URL with a secret of its own
)


def mask_url(url: str, key: bytes | None = None) -> str:
    """Replace each secret. With a key, URLs that differ only in a secret stay different."""
    for start, end in reversed(list(_secret_spans(url))):
        digest = "-" + hmac.digest(key, url[start:end].encode(), "sha256")[:8].hex() if key else ""
        url = f"{url[:start]}{MASK}{digest}{url[end:]}"
    return url


def secrets_in(url: str) -> list[str]:
    """The URL's secrets in each spelling that a server might echo, longest first."""
    found = {url[start:end] for start, end in _secret_spans(url)}
    if (user_info := _USER_INFO.match(url)) and user_info[1] in found:
        user, _, password = user_info[1].partition(":")
        found.add(password or user)
    found |= {unquote(secret) for secret in found}
    return sorted(found, key=lambda secret: (-len(secret), secret))


def _secret_spans(url: str) -> Iterator[tuple[int, int]]:
    if (user_info := _USER_INFO.match(url)) and not _MASKED.fullmatch(user_info[1]):
        yield user_info.span(1)
    if "?" not in url:
        return
    for parameter in _PARAMETER.finditer(url, url.index("?")):
        name, value = unquote(parameter[1] or ""), unquote(parameter[2])
        if (
            value
            and not _MASKED.fullmatch(value)
            and (_SECRET_NAME.search(name) or _TOKEN_VALUE.search(value))
        ):
            yield parameter.span(2)
