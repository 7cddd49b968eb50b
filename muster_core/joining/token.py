"""The join token, which holds all that a worker needs to reach the centre and to trust it."""

import base64
import hashlib
import ssl
from pathlib import Path
from typing import Self

import msgspec

from muster_core.errors import BadInput

_PREFIX = "muster1_"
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
        return _PREFIX + base64.urlsafe_b64encode(msgspec.msgpack.encode(self)).decode().rstrip("=")

    @classmethod
    def read(cls, given: str) -> Self:
        """Return the token that `given` is, or that is in the file of that name. No error repeats `given`."""
        if not given.lstrip().startswith(_PREFIX):
            try:
                given = Path(given).expanduser().read_text("utf-8-sig", errors="replace")
            except OSError as error:
                raise BadInput(
                    f"The join token does not begin with {_PREFIX}, and cannot be read as the name of a "
                    f"file ({error.strerror}). {_WHERE_FROM}"
                ) from None
        # Mail and chat programs break long lines.
        packed = "".join(given.split()).removeprefix(_PREFIX)
        try:
            token = msgspec.msgpack.decode(base64.urlsafe_b64decode(packed + "=="), type=cls)
            ssl.create_default_context(cadata=token.certificate)
        except (ValueError, msgspec.DecodeError, ssl.SSLError):
            raise BadInput(f"The join token is cut short or damaged. {_WHERE_FROM}") from None
        return token


def hash_of(secret: str) -> str:
    """Return what the centre keeps of a token's secret. Redis takes a password's hash in the same form."""
    return hashlib.sha256(secret.encode()).hexdigest()
