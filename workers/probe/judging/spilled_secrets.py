"""Masks a server's own credentials, which sometimes leak into its error messages."""

import re

from muster_core.catalog.detector import is_secret
from muster_core.catalog.masking import MASK

_CREDENTIAL = re.compile(
    r"""(?ix)
    (?P<name>
        (?P<word> token | secret | passw[a-z]{0,3} | passphrase | pwd | credentials? | signature | \bsig | key
            | authorization | cookie | session[_-]?id )
        ["']?\ ?(?:=>|[:=])\ ? (?P<quote>["'])? (?:(?:bearer|basic)\ )?
        | bearer\ (?!token)
    ) (?(quote) (?:(?!(?P=quote)).)+ | [^\ "'&,;]+ )
    | (?<=://) [^\ "/]+ @ [\w.-]+                       # a URL's user, password and host
    """
)
_NAME_START = re.compile(r"[\w-]+\Z")
_LONGEST_NAME = 40


def without_credentials(text: str) -> str:
    """Mask anything in the text that looks like a credential, such as the value in `token=abc123`."""
    return _CREDENTIAL.sub(_masked, text)


def _masked(found: re.Match[str]) -> str:
    """Return the replacement for one match, which is unchanged if the name does not stand for a secret.

    The pattern matches only the end of a name. The letters before the match tell `sort_key` from `api_key`.
    """
    label = found["name"] or ""
    if found["word"]:
        start = _NAME_START.search(found.string, max(0, found.start() - _LONGEST_NAME), found.start())
        if not is_secret((start[0] if start else "") + found["word"], found[0].removeprefix(label)):
            return found[0]
    return label + MASK
