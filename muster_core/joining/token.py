"""The join token, which holds all that a worker needs to reach the centre and to trust it."""

import base64
import hashlib
import os
import re
import ssl
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Self

import msgspec

from muster_core.errors import BadInput

_PREFIX = "muster1_"
_CHECKSUM_LENGTH = 8
_MOST_CHARACTERS = 8000
_WHERE_FROM = "Run `muster regions add NAME` at the centre, and copy the whole line that it prints."


class JoinToken(msgspec.Struct, array_like=True, frozen=True):
    region: str
    host: str
    port: int
    secret: str
    certificate: bytes
    """The gateway's certificate as DER. The worker trusts this certificate and no other."""

    def __repr__(self) -> str:
        return f"JoinToken({self.region!r}, …)"

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def certificate_pem(self) -> str:
        return ssl.DER_cert_to_PEM_cert(self.certificate)

    def as_text(self) -> str:
        packed = base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode().rstrip("=")
        return _PREFIX + packed + _checksum(packed)

    @classmethod
    def read(cls, given: str) -> Self:
        """Parse a join token from `given`, which is either the token's text or the name of a file with it.

        Quotes and other text may surround the token, and a mail program may have broken it into lines. No
        error message quotes `given`, because the token is a secret.
        """
        if _PREFIX not in given or os.path.isfile(given):  # noqa: PTH113 (Path raises for so long a name)
            given = _text_of(given)
        if given.count(_PREFIX) != 1:
            found = "more than one join token" if _PREFIX in given else "no join token"
            raise BadInput(f"What was given to --join holds {found}. {_WHERE_FROM}")
        pieces = re.findall(r"[A-Za-z0-9_-]+", given.partition(_PREFIX)[2][:_MOST_CHARACTERS])
        for text in accumulate(pieces):
            packed = text[:-_CHECKSUM_LENGTH]
            if packed + _checksum(packed) == text:
                with suppress(ValueError, msgspec.DecodeError):
                    return msgspec.msgpack.decode(base64.urlsafe_b64decode(packed + "=="), type=cls)
        raise BadInput(f"The join token is cut short or damaged. {_WHERE_FROM}")


def _checksum(packed: str) -> str:
    """Return the checksum that ends a token. Without it, a mistyped token would look like a revoked one."""
    return hash_of(packed)[:_CHECKSUM_LENGTH]


def _text_of(name: str) -> str:
    try:
        # A token is ASCII, so dropping the zero bytes is all that a file in UTF-16 needs.
        return Path(name).expanduser().read_text("ascii", errors="ignore").replace("\0", "")
    except (OSError, RuntimeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "No such home folder"
        raise BadInput(
            f"The join token does not begin with {_PREFIX}, and cannot be read as the name of a "
            f"file ({cause}). {_WHERE_FROM}"
        ) from None


def hash_of(secret: str) -> str:
    """Return the SHA-256 of a token's secret, which is stored in its place and given to Redis's ACL."""
    return hashlib.sha256(secret.encode()).hexdigest()
