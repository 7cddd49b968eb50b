"""Decides which TLS library makes a handshake.

OpenSSL, which the official clients use, judges every chain of certificates that is new for an endpoint.
rustls costs a fraction as much, but reads certificates differently, so rustls may only repeat a success on
exactly the same chain. The dispatcher remembers a fingerprint of each accepted chain, and passes it on to
whichever worker process checks the endpoint next.

rustls still verifies the name, the dates and the signature of the server's certificate, and that the server
holds the key. For that rustls needs the issuer's certificate, which each process takes from a handshake of
its own with OpenSSL. A few issuers serve most of the web, and no process relies on another's trusted roots.

Neither library resumes a session: OpenSSL is never handed one, and rtls gives each connection a session
store of its own.
"""

import ssl
import time
from functools import cache, lru_cache
from hashlib import sha256
from typing import NamedTuple

import certifi
import rtls

from muster_core.records.jobs import Job, KnownChains
from workers.probe.net.tls import TlsConnection, certificate_time
from workers.probe.steps.failure import Failure

MOST_CHAINS = 6
"""A CDN serves a few chains for one name."""
MOST_MISSES = 3
"""After rustls has given up in this many checks in a row, the endpoint stays with OpenSSL."""
_ISSUER_BYTES, _CHAIN_BYTES = 8, 16
"""A fingerprint is a hash of the certificates above the server's, followed by a hash of the handshake."""
_NO_CHECK_TIME = 0x200000  # X509_V_FLAG_NO_CHECK_TIME


class _Issuer(NamedTuple):
    certificate: str
    ends: float
    """When the first certificate between this one and its root expires."""


_issuers: dict[tuple[str, bytes], _Issuer] = {}
"""The issuers that OpenSSL has verified in this process, by CA file and by the start of a fingerprint."""


class Chains:
    """What one check knows of its endpoint's chains, and what the check adds to that."""

    def __init__(self, ca_file: str, job: Job) -> None:
        """OpenSSL makes a deep check's first handshake. The next check may try rustls again."""
        known = job.chains
        # A miss costs time, so a deep check or a confirmation does not risk another.
        self.may_use_rustls = known.misses < (1 if job.deep or job.attempt > 1 else MOST_MISSES)
        self._awaits_openssl = job.deep
        self.ca_file = ca_file
        self._fingerprints = known.fingerprints
        self._misses = min(known.misses, MOST_MISSES - 1) if job.deep else known.misses
        self._misses_before = known.misses

    @property
    def known(self) -> KnownChains:
        return KnownChains(self._fingerprints, self._misses)

    def rustls_context(self, protocols: tuple[str, ...]) -> ssl.SSLContext | None:
        """Return a context that trusts only this endpoint's issuers, or None if OpenSSL is to be used."""
        issuers = frozenset(self._repeatable().values())
        allowed = self.may_use_rustls and not self._awaits_openssl
        return _trusting_only(issuers, protocols) if issuers and allowed else None

    def repeats(self, connection: TlsConnection) -> bool:
        """Return whether OpenSSL has accepted the very chain that rustls was just shown."""
        if repeated := _hash_of(connection) in self._repeatable():
            self._misses = 0
        return repeated

    def give_up_rustls(self) -> None:
        self.may_use_rustls, self._misses = False, self._misses_before + 1

    def remember(self, connection: TlsConnection) -> None:
        """Note a chain that OpenSSL has just accepted."""
        self._awaits_openssl = False
        above = connection.issuers()
        key = sha256("".join(each.public_bytes() for each in above).encode()).digest()[:_ISSUER_BYTES]
        if (self.ca_file, key) not in _issuers:
            ends = min(certificate_time(each.get_info()["notAfter"]).timestamp() for each in above)
            _issuers[self.ca_file, key] = _Issuer(above[0].public_bytes(), ends)
        newest_first = dict.fromkeys([key + _hash_of(connection), *self._fingerprints])
        self._fingerprints = tuple(newest_first)[:MOST_CHAINS]

    def forget(self) -> None:
        """Leave the next check to OpenSSL alone, because a handshake has failed."""
        self._fingerprints = ()

    def _repeatable(self) -> dict[bytes, str]:
        """Map the hash of each chain to its issuer, where this process knows an issuer that is unexpired."""
        return {
            fingerprint[_ISSUER_BYTES:]: issuer.certificate
            for fingerprint in self._fingerprints
            if (issuer := _issuers.get((self.ca_file, fingerprint[:_ISSUER_BYTES])))
            and time.time() < issuer.ends
        }


@cache
def openssl_context(ca_file: str, check_dates: bool, protocols: tuple[str, ...]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= 0 if check_dates else _NO_CHECK_TIME
    context.set_alpn_protocols(protocols)
    try:
        for roots in filter(None, (certifi.where(), ca_file)):
            context.load_verify_locations(roots)
    except OSError:
        raise Failure("probe_error", "the trust roots cannot be read") from None
    return context


@lru_cache(maxsize=512)
def _trusting_only(issuers: frozenset[str], protocols: tuple[str, ...]) -> ssl.SSLContext:
    context = rtls.SSLContext(rtls.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(list(protocols))
    context.load_verify_locations(cadata="".join(issuers))
    return context


def _hash_of(connection: TlsConnection) -> bytes:
    """Hash the chain as it was sent, with the host and with the facts that a check records of a handshake.

    So OpenSSL also decides when the TLS version changes, or when rustls reads a fact differently.
    """
    facts = f"{connection.host} {connection.tls.version} {connection.tls.ends} {connection.tls.issuer!a}"
    return sha256(b"".join([facts.encode(), *connection.sent_chain()])).digest()[:_CHAIN_BYTES]
