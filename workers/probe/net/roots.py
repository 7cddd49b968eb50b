"""The trusted roots, as a context for either TLS library."""

import ssl
import time
from collections import defaultdict
from collections.abc import Hashable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache, lru_cache

import certifi
import rtls

from workers.probe.failure import Failure
from workers.probe.net.trust import RustlsContext, is_plain_root, key_ids

LEARNING_HANDSHAKES = 100
_NO_CHECK_TIME = 0x200000  # X509_V_FLAG_NO_CHECK_TIME


@cache
def openssl_context(ca_file: str, check_dates: bool, protocols: Sequence[str]) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= 0 if check_dates else _NO_CHECK_TIME
    context.set_alpn_protocols(protocols)
    return _with_roots(context, ca_file)


class RustlsRoots:
    """rtls copies its roots for each connection, and the whole list costs half as much as a handshake.

    So after its first handshakes a process gives it only those that chains have led to. A chain under
    another root goes to OpenSSL, like all that rustls refuses, and its root then joins them.
    """

    def __init__(self, ca_file: str) -> None:
        self._by_name: defaultdict[Hashable, list[bytes]] = defaultdict(list)
        self._met: set[Hashable] = set()
        self._learning = LEARNING_HANDSHAKES
        self._contexts: dict[Sequence[str], ssl.SSLContext] = {}
        now = datetime.now(UTC)
        for der in _with_roots(rtls.SSLContext(rtls.PROTOCOL_TLS_CLIENT), ca_file).get_ca_certs(True):
            with suppress(ValueError, ssl.SSLError):
                if is_plain_root(der, now):
                    self._by_name[_issuer(der)].append(der)
        self._keys = key_ids(der for named in self._by_name.values() for der in named)

    def context(self, protocols: Sequence[str]) -> ssl.SSLContext:
        if protocols not in self._contexts:
            context = RustlsContext(rtls.PROTOCOL_TLS_CLIENT)
            context.root_keys = self._keys
            context.set_alpn_protocols(list(protocols))
            for name in self._by_name if self._learning or not self._met else self._met:
                # Given as PEM, a root would be copied in full.
                for der in self._by_name[name]:
                    with suppress(ValueError, ssl.SSLError):
                        context.load_verify_locations(cadata=der)
            self._contexts[protocols] = context
        return self._contexts[protocols]

    def learn(self, chain: Sequence[bytes]) -> None:
        """From a chain that either library has accepted."""
        for name in map(_issuer, chain[1:] or chain):
            if name not in self._met and name in self._by_name:
                self._met.add(name)
                if not self._learning:
                    self._contexts.clear()
        if self._learning:
            self._learning -= 1
            if not self._learning:
                self._contexts.clear()


def rustls_roots(ca_file: str) -> RustlsRoots:
    return _roots_of_the_day(ca_file, int(time.time() // 86_400))


@lru_cache(maxsize=4)
def _roots_of_the_day(ca_file: str, _day: int) -> RustlsRoots:
    return RustlsRoots(ca_file)


@lru_cache(maxsize=256)
def _issuer(certificate: bytes) -> Hashable:
    try:
        return tuple(rtls.Certificate(certificate).get_info()["issuer"])
    except (ValueError, ssl.SSLError):
        return None


def _with_roots(context: ssl.SSLContext, ca_file: str) -> ssl.SSLContext:
    try:
        for roots in filter(None, (certifi.where(), ca_file)):
            context.load_verify_locations(roots)
    except OSError:
        raise Failure("probe_error", "the trust roots cannot be read") from None
    return context
