"""Decides whether a named value is a secret: a URL's parameter, a header, a variable or an argument.

The name and the value both count. `password=hunter2` is a secret because of its name, and `id=sk-Zq8xT3vB9k`
because of its value. `auth=required`, `maxTokenBudget=2000` and `country_code=us` are settings, although
their names hold the same words as the names of secrets do.
"""

import re

from muster_core.catalog.keys import looks_like_key

_WORD_BREAK = re.compile(r"[^A-Za-z0-9]+|(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")

# These patterns read a name as lower-case words with underscores between them, such as max_token_budget.
_MENTIONS_SECRET = re.compile(
    r"token|secret|passw|passphrase|credential|signature|bearer|jwt|authoriz|session|cookie"
    r"|key(?!word)|auth(?![a-z])|(?<![a-z])(?:sig|pwd|pass|pw|code|pat|sid)(?![a-z])"
)
_NAMES_SETTING = re.compile(
    r"_(?:type|kind|mode|method|scheme|flow|provider|format|style|alg|algorithm|version|region|scopes?"
    r"|budget|limit|count|size|length|usage|ttl|timeout|expiry|expires(?:_in|_at)?|expiration|ms|seconds"
    r"|dir|directory|folder|path|file|url|uri|endpoint|host|domain|issuer|audience|name|symbol|prefix"
    r"|storage|enabled|required)$"
    r"|(?:^|_)(?:sort|order|group|partition|primary|foreign|cache|project|space|issue|field|hot)_?key$"
    r"|(?:^|_)(?:country|region|state|city|area|zip|postal|lang|language|locale|currency|airport|status"
    r"|error|product|stock)_code$"
    r"|(?:^|_)(?:mon|tur|hoc|don|whis)key$|^tokenizer"
)
_NAMES_AMOUNT = re.compile(r"(?:max|min|num|use|enable|disable|require|include|allow|show|skip|is|has)_")
_SECRET_WORD = (
    r"(?:token|secret|passw(?:or)?d|passphrase|credentials?|signature|jwt|cookie"
    r"|(?:api|access|private)_?key|(?<![a-z])(?:sig|pwd|pass|pw|pat))"
)
_NAMES_SECRET = re.compile(
    rf"(?:{_SECRET_WORD}|key|(?:access|auth|invite|pass|security|login)_code)(?:_?\d+|_value)?$"
)
_QUALIFIES_SECRET = re.compile(rf"{_SECRET_WORD}_")
_NAMES_LOGIN = re.compile(r"(?:auth|authorization|bearer|session|session_?id|(?<![a-z])sid|^code)$")

_SWITCH = re.compile(
    r"true|false|yes|no|on|off|none|null|required?|mandatory|needed|forced?|strict|optional|enabled|disabled"
    r"|auto|manual|prompt|interactive",
    re.IGNORECASE,
)
_WAY_TO_LOG_IN = re.compile(
    r"\d|[a-z]{2}|o?auth[\d.]*|oidc|sso|saml|pkce|dcr|jwt|bearer|basic|token|(?:api[-_]?)?key|header|query"
    r"|cookie|session|login|user|client[-_]credentials|anonymous|guest|public|private|open|default|always"
    r"|never|new|stateless|stateful|persistent|shared|google|github|microsoft|entra|okta",
    re.IGNORECASE,
)
_NUMBER = re.compile(r"\d{1,7}(?:\.\d{1,4}){0,2}|\d{4}-\d\d-\d\d")
_WORDS = re.compile(r"(?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15})(?:[-_, ](?:[A-Z]?[a-z]{1,15}|[A-Z]{1,15})){0,3}")


def is_credential(name: str, value: str) -> bool:
    """Return whether the name shows that the value is a secret, as in `api_key=abc`.

    If a server asks for a login although such a value was sent, the server has refused a real credential.
    """
    words = _WORD_BREAK.sub("_", name).strip("_").lower()
    if not _MENTIONS_SECRET.search(words) or _NAMES_SETTING.search(words) or _SWITCH.fullmatch(value):
        return False
    if _NAMES_AMOUNT.match(words) and _NUMBER.fullmatch(value):  # max_token=2000, use_key=1
        return False
    if _NAMES_SECRET.search(words):  # password, api_key
        return True
    if _QUALIFIES_SECRET.search(words):  # api_key_prod=opensesame, but not token_window=2000
        return not _NUMBER.fullmatch(value)
    if _NAMES_LOGIN.search(words):  # auth=opensesame, but not auth=oauth2
        return not _WAY_TO_LOG_IN.fullmatch(value)
    return bool(value) and not is_plain(value)


def is_secret(name: str, value: str) -> bool:
    """Return whether the value is a credential by its name, or merely looks like a key and may be an id."""
    return is_credential(name, value) or looks_like_key(value)


def is_plain(value: str) -> bool:
    """Whether the value reads as a small number, a version, a date or a few words."""
    reads_plain = any(pattern.fullmatch(value) for pattern in (_NUMBER, _WORDS, _WAY_TO_LOG_IN))
    return reads_plain and not looks_like_key(value)
