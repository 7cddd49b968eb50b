"""The two TLS libraries, and which handshakes the quick one may settle.

OpenSSL, which the official clients use, is the judge. rustls costs a fraction as much, so it goes first, but
only its plain successes stand. Neither resumes a session: OpenSSL is never handed one, and rtls gives each
connection a configuration, and so a session store, of its own.
"""

import re
import ssl
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any, NamedTuple

import rtls

HELLO_BYTES = 256

_MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTHS = {name: f"{number:02}" for number, name in enumerate(_MONTH_NAMES, 1)}
_LAST_DATE = datetime(2299, 12, 31, 23, 59, 59, tzinfo=UTC)
"""The store's dates end here, and some certificates claim the year 9999."""

# What OpenSSL looks at and rustls does not, as it is spelled in DER. A match by chance only asks the judge.
_KEY_USAGE = re.compile(rb"\x06\x03\x55\x1d\x0f(?:(?:\x01\x01.)?\x04.\x03..(.))?", re.DOTALL)
_SIGNS, _SIGNS_CERTIFICATES = 0x80, 0x04
_OWN_KEY = re.compile(rb"\x06\x03\x55\x1d\x0e\x04\x16\x04\x14(.{20})", re.DOTALL)
_ISSUER_KEY = re.compile(rb"\x06\x03\x55\x1d\x23\x04\x18\x30\x16\x80\x14(.{20})", re.DOTALL)
_NETSCAPE_TYPE = bytes.fromhex("06096086480186f8420101")
_EXTENDED_USAGE = bytes.fromhex("0603551d25")
_ROOMY_AUTHORITY = re.compile(
    rb"\x06\x03\x55\x1d\x13(?:\x01\x01\xff)?\x04(?:\x05\x30\x03\x01\x01\xff|\x08\x30\x06\x01\x01\xff\x02\x01[\x06-\x7f])"
)
"""A CA that allows as long a path as rustls follows."""
_SAFE_RENEGOTIATION = bytes.fromhex("ff01000100")
_UNREAD_NAME = "<binary>"


class Undecided(ssl.SSLError):
    """rustls could not go on, which says nothing of the server until OpenSSL has tried."""


class RustlsContext(rtls.SSLContext):
    root_keys: frozenset[bytes]


class Tls(NamedTuple):
    """What a handshake showed. The times are those of the verified certificate."""

    begins: datetime
    ends: datetime
    issuer: str | None
    version: str | None
    protocol: str | None
    self_issued: bool


def facts_of(session: ssl.SSLObject) -> Tls:
    certificate: dict[str, Any] = session.getpeercert() or {}
    issuer = dict(part[0] for part in certificate.get("issuer", ()) if part)
    return Tls(
        _certificate_time(certificate["notBefore"]),
        _certificate_time(certificate["notAfter"]),
        issuer.get("organizationName") or issuer.get("commonName"),
        session.version(),
        session.selected_alpn_protocol(),
        certificate.get("subject") == certificate.get("issuer"),
    )


def chain_of(session: ssl.SSLObject) -> list[bytes]:
    """In DER, from the leaf on. rustls gives what the server sent, and OpenSSL what it verified."""
    if isinstance(session, rtls.SSLObject):
        return [certificate.public_bytes() for certificate in session.get_verified_chain() or ()]
    # Public only from Python 3.13.
    verified = session._sslobj.get_verified_chain()  # type: ignore[attr-defined]
    return [ssl.PEM_cert_to_DER_cert(certificate.public_bytes()) for certificate in verified]


def suits_rustls(host: str) -> bool:
    """OpenSSL lets no wildcard stand for an underscore."""
    return "_" not in host


def is_plain(chain: Sequence[bytes], tls: Tls, hello: bytes, root_keys: frozenset[bytes]) -> bool:
    """Whether OpenSSL would also accept what rustls has. `hello` is the start of what the server sent."""
    return (
        (tls.version == "TLSv1.3" or _SAFE_RENEGOTIATION in hello)
        and tls.issuer != _UNREAD_NAME
        and not tls.self_issued
        and _may(chain[0], _SIGNS)
        and _is_plain_path(_key(_ISSUER_KEY, chain[0]), frozenset(chain[1:]), root_keys)
    )


def is_plain_root(der: bytes, now: datetime) -> bool:
    """rustls takes any root at its word, so it gets only those that OpenSSL would accept all day."""
    root = rtls.Certificate(der).get_info()
    begins, ends = _certificate_time(root["notBefore"]), _certificate_time(root["notAfter"])
    return bool(
        root["subject"] == root["issuer"]
        and begins <= now < ends - timedelta(days=1)
        and _ROOMY_AUTHORITY.search(der)
        and _EXTENDED_USAGE not in der
        and _may(der, _SIGNS_CERTIFICATES)
    )


def key_ids(certificates: Iterable[bytes]) -> frozenset[bytes]:
    return frozenset(filter(None, (_key(_OWN_KEY, certificate) for certificate in certificates)))


@lru_cache(maxsize=256)  # few intermediates serve the whole web
def _is_plain_path(key: bytes | None, issuers: frozenset[bytes], root_keys: frozenset[bytes]) -> bool:
    """rustls tries every path by name. OpenSSL tries only one, and its key ids must fit too."""
    names = {tuple(rtls.Certificate(issuer).get_info()["subject"]) for issuer in issuers}
    above = {_key(_OWN_KEY, issuer): _key(_ISSUER_KEY, issuer) for issuer in issuers}
    while key and key not in root_keys:
        key = above.pop(key, None)
    may_sign = all(_may(issuer, _SIGNS_CERTIFICATES) for issuer in issuers)
    return bool(key) and may_sign and len(names) == len(issuers)


def _key(extension: re.Pattern[bytes], certificate: bytes) -> bytes | None:
    return found[1] if (found := extension.search(certificate)) else None


def _may(certificate: bytes, uses: int) -> bool:
    allowed = all(bits and bits[0] & uses for bits in _KEY_USAGE.findall(certificate))
    return allowed and _NETSCAPE_TYPE not in certificate


def _certificate_time(text: str) -> datetime:
    # As in "Jan  5 09:34:43 2027 GMT". `ssl.cert_time_to_seconds` takes ten times as long.
    month, day, time, year, _ = text.split()
    return min(datetime.fromisoformat(f"{year:0>4}-{_MONTHS[month]}-{day:0>2}T{time[:8]}Z"), _LAST_DATE)
