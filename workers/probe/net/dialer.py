"""Opens the connections of a check.

Each host name is resolved once. Private addresses are filtered out unless they are allowed, and the
connection goes to exactly the addresses that remain. So a second DNS answer cannot lead the check to a
private address.
"""

import asyncio
import errno
import socket
import ssl
import time
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta

import msgspec

from muster_core.records.reasons import REASONS
from muster_core.runtime.setting_values import Network
from workers.probe.clients.official import NODE_CIPHERS
from workers.probe.net.chains import Chains, openssl_context
from workers.probe.net.connection import Connection, writable
from workers.probe.net.guard import is_allowed
from workers.probe.net.lookup import ADDRESSES_TRIED, Lookup, look_up
from workers.probe.net.resolver import Resolver
from workers.probe.net.tls import TlsConnection
from workers.probe.net.urls import Origin
from workers.probe.steps.failure import Failure, failure_of
from workers.probe.steps.step import Step

_STAGGER_SECONDS = 0.25
_PATIENCE_SECONDS = 1.5
"""OpenSSL takes over if rustls has not finished its handshake in this time.

Some servers never answer rustls's first message, which is long because it holds a post-quantum key.
"""
HTTP_1, _HTTP_2 = ("http/1.1",), ("h2", "http/1.1")
_NO_SHARED_CIPHER = ("alert handshake failure", "alert insufficient security")
_CLOCK_TOLERANCE = timedelta(minutes=1)


class ConnectionFacts(msgspec.Struct):
    """Holds the timings, IP address and certificate of a check's first connection.

    Each field is stored as a column of the check's row.
    """

    dns_ms: int | None = None
    connect_ms: int | None = None
    tls_ms: int | None = None
    address: str | None = None
    certificate_expires_at: datetime | None = None
    certificate_issuer: str | None = None
    tls_version: str | None = None
    cname: str | None = None
    ipv6: bool | None = None


class Dialer:
    """Resolves names, connects and makes TLS handshakes for one check."""

    def __init__(
        self,
        resolver: Resolver,
        networks: list[Network],
        chains: Chains,
        trusted: Origin | None,
        lookup: Lookup | None,
        clock_error: timedelta,
        public_only: bool,
    ) -> None:
        """Create a dialer that reaches public addresses, those in `networks`, and the `trusted` origin.

        If a `lookup` is given, its host is not resolved again. With `public_only`, an error does not name a
        refused address, because that would show a stranger what an internal name resolves to.
        """
        self.facts = ConnectionFacts()
        self.cnames: list[str] = []
        """These are the CNAME records that the first connection's host name led through."""
        self._public_only = public_only
        self._resolver = resolver
        self._networks = networks
        self.chains = chains
        self._trusted = trusted
        self._lookup = lookup
        # OpenSSL compares a certificate's dates with this machine's clock. If that clock is wrong, `_secure`
        # compares them with the dispatcher's time instead.
        self._true_time = datetime.now(UTC) - clock_error if abs(clock_error) > _CLOCK_TOLERANCE else None
        self._addresses: dict[str, list[str]] = {}
        self._dialled = False
        self.outdated_ciphers: set[Origin] = set()
        """These origins share a cipher suite with Node, but none with Python."""

    def addresses_of(self, origin: Origin) -> list[str]:
        """Return the origin's addresses that the check may use, beginning with the one in use."""
        _, host, port = origin
        trusted = self._trusted and self._trusted[1:] == (host, port)
        known = self._addresses.get(host, [])
        allowed = [address for address in known if trusted or is_allowed(address, self._networks)]
        return allowed[:ADDRESSES_TRIED]

    def addresses_for_replicas(self, origin: Origin) -> list[str]:
        """Return the addresses at which a client might go on with its session, with the one in use last.

        They are all of one IP version. Over the other version we would have another address ourselves, and a
        balancer that keeps each client with one replica would take us for another client.
        """
        known = self.addresses_of(origin)
        return [address for address in known[1:] if (":" in address) == (":" in known[0])] + known[:1]

    async def dial(self, origin: Origin, step: Step, only: str | None = None) -> Connection:
        """Return a new connection to the origin, with TLS if it is https.

        `step.waiting_for` follows the progress, so that a timeout can be put down to DNS, connecting or TLS.
        `only` picks one of the host's addresses, and otherwise the first that accepts is used.
        """
        scheme, host, port = origin
        facts = ConnectionFacts() if self._dialled else self.facts
        self._dialled = True
        if scheme == "https":
            self._openssl(HTTP_1)  # Unreadable roots are our fault, and must show before any of the server's.

        step.waiting_for = "dns"
        await self._resolve(host, facts)
        addresses = [address for address in self.addresses_of(origin) if only in (None, address)]
        if not addresses and self._public_only:
            facts.cname = facts.ipv6 = None
            raise Failure("address_refused", "it does not lead to a public address")
        if not addresses:
            raise Failure("address_refused", f"{self._addresses[host][0]} is not a public address")

        step.waiting_for = "connect"
        # A dead server's address is kept too, since it tells whether the server is an internal one.
        facts.address, started = addresses[0], time.perf_counter()
        address, sock = await connect_any(addresses, port)
        facts.address, facts.connect_ms = address, round((time.perf_counter() - started) * 1000)
        if not only:
            self._addresses[host].sort(key=lambda known: known != address)

        if scheme != "https":
            return Connection(sock)
        step.waiting_for = "tls"
        try:
            connection = await self._secure(sock, origin, address, HTTP_1)
        except BaseException:
            self.chains.forget()
            raise
        facts.tls_ms, facts.certificate_expires_at = connection.handshake_ms, connection.expires_at
        facts.tls_version, facts.certificate_issuer = connection.tls.version, connection.tls.issuer
        return connection

    async def agrees_to_http2(self, origin: Origin, until: float) -> bool | None:
        """Return whether the server accepts HTTP/2, or None if that could not be learned by `until`.

        This makes one more TLS handshake with the first connection's address, and sends no request.
        """
        if not ((address := self.facts.address) and self.facts.tls_version):
            return None
        with suppress(Failure, OSError):
            async with asyncio.timeout_at(until):
                _, sock = await _connect(address, origin[2])
                with closing(await self._secure(sock, origin, address, _HTTP_2)) as connection:
                    await connection.send(b"")
                    return connection.tls.protocol == "h2"
        return None

    async def _secure(
        self, sock: socket.socket, origin: Origin, address: str, protocols: tuple[str, ...]
    ) -> TlsConnection:
        """Make the TLS handshake on a connected socket.

        The cheaper library, rustls, goes first if OpenSSL has accepted a certificate chain for this server
        before. If rustls fails or is shown another chain, the handshake is repeated with OpenSSL over a new
        connection.
        """
        _, host, port = origin
        outdated = origin in self.outdated_ciphers
        if not (self._true_time or outdated) and (rustls := self.chains.rustls_context(protocols)):
            with suppress(Failure, OSError, ValueError):
                async with asyncio.timeout(_PATIENCE_SECONDS):
                    connection = await self._shake_hands(sock, rustls, host)
                if self.chains.repeats(connection):
                    return connection
                connection.close()
            self.chains.give_up_rustls()
            _, sock = await _connect(address, port)
        connection = await self._shake_hands_with_openssl(sock, origin, address, protocols)
        connection.expires_at = min(connection.tls.ends, connection.issuers_end())
        if origin in self.outdated_ciphers:
            connection.quirks = ("outdated_ciphers",)
        elif not self._true_time:
            self.chains.remember(connection)
        if self._true_time and not connection.tls.begins <= self._true_time <= connection.expires_at:
            connection.close()
            if self._true_time < connection.tls.begins:
                raise Failure("certificate_not_yet_valid", "certificate is not yet valid")
            raise Failure("certificate_expired", "certificate has expired")
        return connection

    async def _shake_hands_with_openssl(
        self, sock: socket.socket, origin: Origin, address: str, protocols: tuple[str, ...]
    ) -> TlsConnection:
        """Make the handshake with Python's cipher suites, and if the server refuses those, with Node's."""
        _, host, port = origin
        if origin in self.outdated_ciphers:
            return await self._shake_hands(sock, self._openssl(protocols, NODE_CIPHERS), host)
        try:
            return await self._shake_hands(sock, self._openssl(protocols), host)
        except (Failure, ssl.SSLError) as error:
            refusal = failure_of(error)
        # Some servers close the connection instead of sending an alert.
        if refusal.reason != "connection_reset" and not refusal.detail.endswith(_NO_SHARED_CIPHER):
            raise refusal
        _, sock = await _connect(address, port)
        connection = await self._shake_hands(sock, self._openssl(protocols, NODE_CIPHERS), host)
        if any(suite["name"] == connection.cipher() for suite in self._openssl(protocols).get_ciphers()):
            connection.close()
            raise refusal  # Python has this suite too, so the first handshake failed for another reason.
        self.outdated_ciphers.add(origin)
        return connection

    def _openssl(self, protocols: tuple[str, ...], *ciphers: str) -> ssl.SSLContext:
        return openssl_context(self.chains.ca_file, not self._true_time, protocols, *ciphers)

    async def _shake_hands(self, sock: socket.socket, context: ssl.SSLContext, host: str) -> TlsConnection:
        connection = TlsConnection(sock, context, host, self.chains.give_up_rustls)
        await connection.shake_hands()
        return connection

    async def _resolve(self, host: str, facts: ConnectionFacts) -> None:
        if host not in self._addresses:
            lookup = self._lookup
            if not lookup or lookup.host != host:
                lookup = await look_up(self._resolver, host)
            if lookup.failure:
                raise failure_of(lookup.failure)
            self._addresses[host], facts.dns_ms = list(lookup.addresses), lookup.dns_ms
            if facts is self.facts and lookup.dns_ms is not None:
                self.cnames, facts.cname = lookup.cnames, lookup.cnames[-1] if lookup.cnames else None
                facts.ipv6 = any(":" in address for address in lookup.addresses)


async def connect_any(addresses: list[str], port: int) -> tuple[str, socket.socket]:
    """Connect to the first of the addresses that accepts, and return the address and the socket.

    Each attempt gets a short head start before the next one begins, and keeps running alongside it.
    """
    if len(addresses) == 1:
        return await _connect(addresses[0], port)
    waiting = list(addresses)
    running: set[asyncio.Task[tuple[str, socket.socket]]] = set()
    failures: list[Failure] = []
    try:
        while waiting or running:
            if waiting:
                running.add(asyncio.create_task(_connect(waiting.pop(0), port)))
            done, _ = await asyncio.wait(
                running, timeout=_STAGGER_SECONDS if waiting else None, return_when=asyncio.FIRST_COMPLETED
            )
            for task in done:
                running.remove(task)
                try:
                    return task.result()
                except (Failure, OSError) as error:
                    failures.append(failure_of(error))
    finally:
        for task in running:
            if not task.cancel() and not task.exception():
                task.result()[1].close()
    # A machine often has no route for IPv6, or for IPv4. That error must not hide the other family's.
    raise min(failures, key=lambda f: (f.reason == "no_route", REASONS[f.reason].outcome != "unmeasured"))


async def _connect(address: str, port: int) -> tuple[str, socket.socket]:
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # An error that comes at once, before any packet is sent, is from this machine's own routing table.
        error = sock.connect_ex((address, port))
        if error == errno.EHOSTUNREACH:
            raise Failure("no_route", "No route to host")
        if error == errno.EINPROGRESS:
            await writable(sock)
            error = sock.getsockopt(socket.SOL_SOCKET, socket.SO_ERROR)
        if error:
            raise OSError(error, "connect")
    except BaseException:
        sock.close()
        raise
    return address, sock
