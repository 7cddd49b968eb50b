"""Decides whether OpenSSL or rustls makes a TLS handshake.

OpenSSL, which the official MCP clients use, verifies every certificate chain that is new for a server. rustls
costs a fraction of the processor time, but reads certificates differently, so rustls is trusted only for
exactly the chain that OpenSSL has accepted before. The dispatcher, which schedules the checks, remembers a
fingerprint of each accepted chain and passes it to whichever worker process checks the server next.

rustls still verifies the name, the dates and the signature of the server's certificate, and that the server
holds the key. For that rustls needs the issuer's certificate, which each process takes from a handshake of
its own with OpenSSL. A few issuers serve most of the web, and no process relies on another's trusted roots.

Neither library resumes a session: OpenSSL is never handed one, and rtls (the Python binding of rustls) gives
each connection a session store of its own.
"""

import ssl
import time
from datetime import datetime
from functools import cache, lru_cache
from hashlib import sha256
from typing import NamedTuple

import certifi
import rtls

from muster_core.records.jobs import Job, KnownChains
from workers.probe.net.tls import TlsConnection
from workers.probe.steps.failure import Failure

MOST_CHAINS = 6
"""This many certificate chains are remembered for a server, because a CDN serves several for one name."""
MOST_MISSES = 3
"""After rustls has failed for a server in this many checks in a row, its handshakes are left to OpenSSL."""
_ISSUER_BYTES, _CHAIN_BYTES = 8, 16
"""The lengths of the two parts of a certificate chain's fingerprint.

The first part is a hash of the issuers' certificates, and the second a hash of what the server sent.
"""
_NO_CHECK_TIME = 0x200000  # X509_V_FLAG_NO_CHECK_TIME


class _Issuer(NamedTuple):
    certificate: str
    ends: datetime
    """At this time the issuer's certificate, or one of those above it up to the root, expires."""


_issuers: dict[tuple[str, bytes], _Issuer] = {}
"""The certificate issuers that OpenSSL has verified in this process.

The key is the path of the operator's CA file, with a hash of the certificates from the issuer to the root.
"""


class Chains:
    """Tracks, for one check, which certificate chains OpenSSL has accepted for the endpoint.

    The cheaper TLS library, rustls, is trusted only for those chains. The code that connects asks this object
    whether rustls may make a handshake, and whether a success with rustls counts.
    """

    def __init__(self, ca_file: str, job: Job) -> None:
        """Start from the certificate chains that OpenSSL accepted in earlier checks, as listed in `job`.

        The daily thorough check (`job.deep`) always makes its first handshake with OpenSSL. If rustls kept
        failing for this server, that check also lets the next ordinary check try rustls once more.
        """
        known = job.chains
        # A failed try with rustls costs time, so after one a deep check or a retry goes straight to OpenSSL.
        self.may_use_rustls = known.misses < (1 if job.deep or job.attempt > 1 else MOST_MISSES)
        self._awaits_openssl = job.deep
        self.ca_file = ca_file
        self._fingerprints = known.fingerprints
        self._misses = min(known.misses, MOST_MISSES - 1) if job.deep else known.misses
        self._misses_before = known.misses

    @property
    def known(self) -> KnownChains:
        """Return the accepted certificate chains and the count of rustls failures, for the next check."""
        return KnownChains(self._fingerprints, self._misses)

    def rustls_context(self, protocols: tuple[str, ...]) -> ssl.SSLContext | None:
        """Return a context that trusts only this endpoint's issuers, or None if OpenSSL is to be used."""
        issuers = frozenset(issuer.certificate for issuer in self._repeatable().values())
        allowed = self.may_use_rustls and not self._awaits_openssl
        return _trusting_only(issuers, protocols) if issuers and allowed else None

    def repeats(self, connection: TlsConnection) -> bool:
        """Return whether OpenSSL has accepted the very chain that rustls was just shown.

        If so, the connection is given that chain's expiry.
        """
        if issuer := self._repeatable().get(_hash_of(connection)):
            self._misses, connection.expires_at = 0, min(connection.tls.ends, issuer.ends)
        return issuer is not None

    def give_up_rustls(self) -> None:
        """Use OpenSSL for the rest of this check, and count one more check in which rustls had to give up."""
        self.may_use_rustls, self._misses = False, self._misses_before + 1

    def remember(self, connection: TlsConnection) -> None:
        """Remember the certificate chain that OpenSSL has just accepted, so that rustls can repeat it."""
        self._awaits_openssl = False
        above = connection.issuers()
        key = sha256("".join(each.public_bytes() for each in above).encode()).digest()[:_ISSUER_BYTES]
        if (self.ca_file, key) not in _issuers:
            _issuers[self.ca_file, key] = _Issuer(above[0].public_bytes(), connection.issuers_end())
        newest_first = dict.fromkeys([key + _hash_of(connection), *self._fingerprints])
        self._fingerprints = tuple(newest_first)[:MOST_CHAINS]

    def forget(self) -> None:
        """Forget the server's accepted certificate chains after a failed TLS handshake.

        The server's next check then uses OpenSSL, since rustls is trusted only for remembered chains.
        """
        self._fingerprints = ()

    def _repeatable(self) -> dict[bytes, _Issuer]:
        """Return the certificate chains for which rustls may be used, because OpenSSL has accepted them.

        The result maps each chain's hash to its issuer. A chain is left out if this process has not
        verified its issuer, or if the issuer has expired.
        """
        return {
            fingerprint[_ISSUER_BYTES:]: issuer
            for fingerprint in self._fingerprints
            if (issuer := _issuers.get((self.ca_file, fingerprint[:_ISSUER_BYTES])))
            and time.time() < issuer.ends.timestamp()
        }


@cache
def openssl_context(
    ca_file: str, check_dates: bool, protocols: tuple[str, ...], ciphers: str = ""
) -> ssl.SSLContext:
    """Return an OpenSSL context that trusts certifi's roots and the operator's `ca_file`, if there is one.

    It offers Python's default cipher suites, unless `ciphers` names others.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ciphers:
        context.set_ciphers(ciphers)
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
    """Return a rustls context that trusts these issuers' certificates and no others."""
    context = rtls.SSLContext(rtls.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.set_alpn_protocols(list(protocols))
    context.load_verify_locations(cadata="".join(issuers))
    return context


def _hash_of(connection: TlsConnection) -> bytes:
    """Hash the certificates that the server sent, with the host name, TLS version, expiry date and issuer.

    The hash differs if the TLS version changes, or if rustls reads a certificate differently from OpenSSL. In
    both cases the handshake is repeated with OpenSSL.
    """
    facts = f"{connection.host} {connection.tls.version} {connection.tls.ends} {connection.tls.issuer!a}"
    return sha256(b"".join([facts.encode(), *connection.sent_chain()])).digest()[:_CHAIN_BYTES]
