"""The two TLS libraries, and which handshakes the quick one may settle.

OpenSSL, which the official clients use, is the judge. rustls costs a fraction as much, so it goes first, but
only its plain successes stand. Neither resumes a session: OpenSSL is never handed one, and rtls gives each
connection a configuration, and so a session store, of its own.
"""

import re
import ssl
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache, lru_cache
from typing import Any, NamedTuple

import certifi
import rtls

from workers.probe.failure import Failure

HELLO_BYTES = 256

_NO_CHECK_TIME = 0x200000  # X509_V_FLAG_NO_CHECK_TIME
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LAST_DATE = datetime(2299, 12, 31, 23, 59, 59, tzinfo=UTC)
"""The store's dates end here, and some certificates claim the year 9999."""

# What OpenSSL looks at and rustls does not, as it is spelled in DER. A match by chance only asks the judge.
_KEY_USAGE = re.compile(rb"\x06\x03\x55\x1d\x0f(?:(?:\x01\x01.)?\x04.\x03..(.))?", re.DOTALL)
_SERVES, _SIGNS_CERTIFICATES = 0xA8, 0x04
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


class Tls(NamedTuple):
    """What a handshake showed. The times are those of the verified certificate."""

    begins: datetime
    ends: datetime
    issuer: str | None
    version: str | None
    protocol: str | None


def facts_of(session: ssl.SSLObject) -> Tls:
    certificate: dict[str, Any] = session.getpeercert() or {}
    issuer = dict(part[0] for part in certificate.get("issuer", ()) if part)
    return Tls(
        _certificate_time(certificate["notBefore"]),
        _certificate_time(certificate["notAfter"]),
        issuer.get("organizationName") or issuer.get("commonName"),
        session.version(),
        session.selected_alpn_protocol(),
    )


def suits_rustls(host: str) -> bool:
    """OpenSSL lets no wildcard stand for an underscore."""
    return "_" not in host


def is_plain(session: rtls.SSLObject, tls: Tls, hello: bytes) -> bool:
    """Whether OpenSSL would also accept what rustls has. `hello` is the start of what the server sent."""
    leaf, *issuers = (certificate.public_bytes() for certificate in session.get_verified_chain() or ())
    return (
        (tls.version == "TLSv1.3" or _SAFE_RENEGOTIATION in hello)
        and tls.issuer != _UNREAD_NAME
        and _may(leaf, _SERVES)
        and all(_may(issuer, _SIGNS_CERTIFICATES) for issuer in issuers)
    )


@cache
def openssl_context(ca_file: str, check_dates: bool, protocols: Sequence[str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= 0 if check_dates else _NO_CHECK_TIME
    context.set_alpn_protocols(protocols)
    return _with_roots(context, ca_file)


def rustls_context(ca_file: str, protocols: Sequence[str]) -> ssl.SSLContext:
    return _rustls_context(ca_file, protocols, int(time.time() // 86_400))


@lru_cache(maxsize=8)
def _rustls_context(ca_file: str, protocols: Sequence[str], _day: int) -> ssl.SSLContext:
    """rustls takes any root at its word, so it gets only those that OpenSSL would accept all day."""
    context = rtls.SSLContext(rtls.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(list(protocols))
    now = datetime.now(UTC)
    # Given as PEM, the roots would be copied for each connection, which costs as much as its handshake.
    for der in _with_roots(rtls.SSLContext(rtls.PROTOCOL_TLS_CLIENT), ca_file).get_ca_certs(binary_form=True):
        with suppress(ValueError, ssl.SSLError):
            root = rtls.Certificate(der).get_info()
            begins, ends = _certificate_time(root["notBefore"]), _certificate_time(root["notAfter"])
            if (
                root["subject"] == root["issuer"]
                and begins <= now < ends - timedelta(days=1)
                and _ROOMY_AUTHORITY.search(der)
                and _EXTENDED_USAGE not in der
                and _may(der, _SIGNS_CERTIFICATES)
            ):
                context.load_verify_locations(cadata=der)
    return context


def _with_roots(context: ssl.SSLContext, ca_file: str) -> ssl.SSLContext:
    try:
        for roots in filter(None, (certifi.where(), ca_file)):
            context.load_verify_locations(roots)
    except OSError:
        raise Failure("probe_error", "the trust roots cannot be read") from None
    return context


def _may(certificate: bytes, uses: int) -> bool:
    allowed = all(bits and bits[0] & uses for bits in _KEY_USAGE.findall(certificate))
    return allowed and _NETSCAPE_TYPE not in certificate


def _certificate_time(text: str) -> datetime:
    # As in "Jan  5 09:34:43 2027 GMT". `ssl.cert_time_to_seconds` takes ten times as long.
    month, *numbers, _ = text.replace(":", " ").split()
    day, hour, minute, second, year = map(int, map(float, numbers))
    return min(datetime(year, _MONTHS.index(month) + 1, day, hour, minute, second, tzinfo=UTC), _LAST_DATE)
