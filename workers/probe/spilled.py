"""Finds a server's own credentials, which its error messages sometimes spill."""

import re

from muster_core.catalog.masking import MASK

_CREDENTIAL = re.compile(
    r"""(?ix)
    (?P<name>
        (?: token | secret | passw[a-z]{0,3} | passphrase | pwd | credentials? | signature | \bsig | key
            | authorization | cookie | session[_-]?id )
        ["']?\ ?(?:=>|[:=])\ ? (?P<quote>["'])? (?:(?:bearer|basic)\ )?
        | bearer\ (?!token)
    ) (?(quote) (?:(?!(?P=quote)).)+ | [^\ "'&,;]+ )
    | (?<=://) [^\ "/]+ @ [\w.-]+                       # a URL's user, password and host
    """
)


def without_credentials(text: str) -> str:
    return _CREDENTIAL.sub(lambda found: (found["name"] or "") + MASK, text)
