"""Holds the secret headers with which an owner checks their own server, and keeps them out of all output."""

import base64
import binascii
import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from urllib.parse import quote

from muster_core.catalog.access import HEADER_NAME, HEADER_VALUE, SET_BY_THE_PROBE
from muster_core.catalog.detector import is_plain, is_secret
from muster_core.catalog.masking import Redactor
from muster_core.errors import BadInput
from muster_core.records.jobs import Job

_PART = re.compile(r'[^\s,;="]{8,}')


class OwnerHeaders:
    """Holds the extra headers, such as an API key, that an owner has given for their server.

    Each value is masked wherever the server echoes it, unless the value is a plain setting such as `eu`.
    """

    def __init__(self, lines: Iterable[str]) -> None:
        """Parse lines of the form `Name: value`, or raise `BadInput`.

        The error never quotes a malformed line, because any part of the line may be the secret.
        """
        self.headers: dict[str, str] = {}
        for line in lines:
            name, colon, value = (part.strip() for part in line.partition(":"))
            if not (colon and HEADER_NAME.fullmatch(name)):
                raise BadInput("Write each --header as 'Name: value'.")
            if not value:
                raise BadInput("A --header has no value. Is a shell variable unset?")
            if not HEADER_VALUE.fullmatch(value):
                raise BadInput("A --header value holds a line break, or a character that is not ASCII.")
            if name.lower() in SET_BY_THE_PROBE:
                raise BadInput(f"--header cannot set {name}: the probe decides that header.")
            if self.has(name):
                raise BadInput("Two --header options have the same name. Join their values in one.")
            self.headers[name] = value

    def has(self, name: str) -> bool:
        return name.lower() in map(str.lower, self.headers)

    def as_secrets_of(self, url: str) -> str:
        """Return the URL with each secret header value added to its query as a token.

        The masking code takes its secrets from a URL, so this is how it learns of the headers. The result is
        never requested.
        """
        values = (
            value for name, value in self.headers.items() if is_secret(name, value) or not is_plain(value)
        )
        secrets = {secret for value in values for secret in _spellings(value)}
        tokens = "&".join(f"token={quote(secret, safe='')}" for secret in sorted(secrets))
        return f"{url}{'&' if '?' in url else '?'}{tokens}" if tokens else url

    def redactor(self, url: str) -> Redactor:
        """Return a `Redactor` that masks the secrets of both the URL and these headers."""
        return Redactor(self.as_secrets_of(url))


def _spellings(value: str) -> Iterator[str]:
    """Yield the forms in which a server might echo a header's value.

    Examples are a token without "Bearer", one cookie out of several, and a decoded Basic password.
    """
    scheme, _, token = value.partition(" ")
    yield from (value, json.dumps(value)[1:-1], token.strip() or value, *_PART.findall(value))
    if scheme.lower() == "basic":
        with suppress(binascii.Error, UnicodeDecodeError):
            user, _, password = base64.b64decode(token).decode().partition(":")
            yield password or user or value


def owner_of(job: Job) -> OwnerHeaders | None:
    """Return the headers of the job's login, including its OAuth token, or None if the job has no login."""
    if not job.login:
        return None
    bearer = {"Authorization": f"Bearer {job.token.value}"} if job.token else {}
    return OwnerHeaders(f"{name}: {value}" for name, value in (job.login.headers | bearer).items())
