"""Opens a check's connections: resolves a host once, vets its addresses, and connects to those very ones."""

import asyncio
import errno
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache

import certifi
import msgspec

from muster_core.records.reasons import REASONS
from muster_core.runtime.settings import Network
from workers.probe.failure import Failure, failure_of
from workers.probe.net.connection import Connection, Tls, writable
from workers.probe.net.guard import is_allowed
from workers.probe.net.lookup import ADDRESSES_TRIED, Lookup, look_up
from workers.probe.net.resolver import Resolver
from workers.probe.net.urls import Origin
from workers.probe.step import Step

_STAGGER_SECONDS = 0.25
_CLOCK_TOLERANCE = timedelta(minutes=1)
_NO_CHECK_TIME = 0x200000  # X509_V_FLAG_NO_CHECK_TIME
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_LAST_DATE = datetime(2299, 12, 31, 23, 59, 59, tzinfo=UTC)
"""The store's dates end here, and some certificates claim the year 9999."""


class ConnectionFacts(msgspec.Struct):
    """What the check's first connection showed."""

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
    def __init__(
        self,
        resolver: Resolver,
        networks: list[Network],
        ca_file: str,
        trusted: Origin | None,
        lookup: Lookup | None,
        clock_error: timedelta,
    ) -> None:
        """`trusted` may be reached whatever its address. The host of the `lookup` is not resolved again."""
        self.path = ConnectionFacts()
        self.cnames: list[str] = []
        """The CNAME chain of the first connection's host, as `Lookup` has it."""
        self.names_refused = True
        """False where that would show a stranger what an internal name resolves to."""
        self._resolver = resolver
        self._networks = networks
        self._ca_file = ca_file
        self._trusted = trusted
        self._lookup = lookup
        # OpenSSL holds a certificate against this machine's clock. Where that is wrong, we do it instead.
        self._true_time = datetime.now(UTC) - clock_error if abs(clock_error) > _CLOCK_TOLERANCE else None
        self._addresses: dict[str, list[str]] = {}
        self._dialled = False

    async def dial(self, origin: Origin, step: Step) -> Connection:
        scheme, host, port = origin
        path = ConnectionFacts() if self._dialled else self.path
        self._dialled = True
        context = _tls_context(self._ca_file, not self._true_time) if scheme == "https" else None

        step.waiting_for = "dns"
        addresses = await self._resolve(host, path)
        if not (self._trusted and self._trusted[1:] == (host, port)):
            addresses = [address for address in addresses if is_allowed(address, self._networks)]
        if not (addresses or self.names_refused):
            path.cname = path.ipv6 = None
            raise Failure("address_refused", "it does not lead to a public address")
        if not addresses:
            raise Failure("address_refused", f"{self._addresses[host][0]} is not a public address")

        step.waiting_for = "connect"
        elapsed = _stopwatch()
        address, sock = await _connect_any(addresses[:ADDRESSES_TRIED], port)
        path.address, path.connect_ms = address, elapsed()
        self._addresses[host].sort(key=lambda known: known != address)

        connection = Connection(sock)
        if context:
            step.waiting_for = "tls"
            elapsed = _stopwatch()
            tls = await _secure(connection, context, host, self._true_time)
            path.tls_ms, path.certificate_expires_at = elapsed(), _certificate_time(tls.ends)
            path.tls_version, path.certificate_issuer = tls.version, tls.issuer
        return connection

    async def agrees_to_http2(self, origin: Origin, until: float) -> bool | None:
        """Offers it in a TLS handshake of its own, at the first connection's address. No request follows."""
        if not (self.path.address and self.path.tls_version):
            return None
        context = _tls_context(self._ca_file, not self._true_time, ("h2", "http/1.1"))
        with suppress(Failure, OSError):
            async with asyncio.timeout_at(until):
                connection = Connection((await _connect(self.path.address, origin[2]))[1])
                tls = await _secure(connection, context, origin[1], self._true_time)
                connection.close()
                return tls.protocol == "h2"
        return None

    async def _resolve(self, host: str, path: ConnectionFacts) -> list[str]:
        if host not in self._addresses:
            lookup = self._lookup
            if not lookup or lookup.host != host:
                lookup = await look_up(self._resolver, host)
            if lookup.failure:
                raise failure_of(lookup.failure)
            self._addresses[host], path.dns_ms = list(lookup.addresses), lookup.dns_ms
            if path is self.path and lookup.dns_ms is not None:
                self.cnames, path.cname = lookup.cnames, lookup.cnames[-1] if lookup.cnames else None
                path.ipv6 = any(":" in address for address in lookup.addresses)
        return self._addresses[host]


@cache
def _tls_context(
    ca_file: str, check_dates: bool, protocols: tuple[str, ...] = ("http/1.1",)
) -> ssl.SSLContext:
    """Verifies chain and name. It resumes no session, since none is ever handed to a new connection."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= 0 if check_dates else _NO_CHECK_TIME
    context.set_alpn_protocols(protocols)
    try:
        for roots in filter(None, (certifi.where(), ca_file)):
            context.load_verify_locations(roots)
    except OSError:
        raise Failure("probe_error", "the trust roots cannot be read") from None
    return context


def _stopwatch() -> Callable[[], int]:
    started = time.perf_counter()
    return lambda: round((time.perf_counter() - started) * 1000)


async def _connect_any(addresses: list[str], port: int) -> tuple[str, socket.socket]:
    """The first address to accept. Each has a head start on the next, and none is given up early."""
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
    # Having no route for one family is common, and must not hide what the other family said.
    raise min(failures, key=lambda f: (f.reason == "no_route", REASONS[f.reason].outcome != "unmeasured"))


async def _connect(address: str, port: int) -> tuple[str, socket.socket]:
    sock = socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET)
    try:
        sock.setblocking(False)
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # An error that needs no packet comes from this machine's own routing table.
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


async def _secure(
    connection: Connection, context: ssl.SSLContext, host: str, true_time: datetime | None
) -> Tls:
    try:
        tls = await connection.start_tls(context, host.removesuffix("."))
        if true_time and true_time < _certificate_time(tls.begins):
            raise Failure("certificate_not_yet_valid", "certificate is not yet valid")
        if true_time and true_time > _certificate_time(tls.ends):
            raise Failure("certificate_expired", "certificate has expired")
    except BaseException:
        connection.close()
        raise
    return tls


def _certificate_time(text: str) -> datetime:
    # As in "Jan  5 09:34:43 2027 GMT". `ssl.cert_time_to_seconds` takes ten times as long.
    month, *numbers, _ = text.replace(":", " ").split()
    day, hour, minute, second, year = (int(float(number)) for number in numbers)
    return min(datetime(year, _MONTHS.index(month) + 1, day, hour, minute, second, tzinfo=UTC), _LAST_DATE)
