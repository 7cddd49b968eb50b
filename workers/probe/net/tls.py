"""A connection under TLS, by either library, and the handshake that decides which of them it is."""

import asyncio
import socket
import ssl
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from math import inf

import rtls

from workers.probe.deadline import after
from workers.probe.failure import Failure
from workers.probe.net.connection import Connection
from workers.probe.net.trust import HELLO_BYTES, RustlsContext, Tls, Undecided, chain_of, facts_of, is_plain

_HEADER_BYTES = 5
_RECORD_BYTES = 16 * 2**10
_PATIENCE_SECONDS = 1.5
"""Some servers never answer a hello as long as rustls's, which holds a post-quantum key."""
_FRUITLESS_BYTES = 60_000
"""rustls holds 64 KiB of records for an unfinished message. Given more, rtls loops for ever."""


class RenegotiationRefused(OSError):
    """No `SSLError`: in the middle of a reply it is too late for OpenSSL, and the fault is ours."""


class MessageTooLong(OSError):
    """No `SSLError` either."""


class TlsConnection(Connection):
    """A reply goes to the library one record at a time: rtls drops all that it is given with a bad one."""

    tls: Tls
    chain: list[bytes]
    handshake_ms: int

    def __init__(self, sock: socket.socket, context: ssl.SSLContext, host: str) -> None:
        super().__init__(sock)
        self.by_rustls = isinstance(context, RustlsContext)
        self._started = time.perf_counter()
        self._context, self._host = context, host.removesuffix(".")
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session: ssl.SSLObject | None = None
        self._hello = b""
        self._unread = bytearray()
        self._left_of_record = 0
        self._fed_since_plaintext = 0
        self._ended = False
        self._rekeyed = False
        self._error: OSError | None = None

    async def shake_hands(self) -> "TlsConnection":
        """May be cancelled and taken up again. Its last message leaves with the first that is sent."""
        try:
            session = self._session = self._session or self._context.wrap_bio(
                self._incoming, self._outgoing, server_hostname=self._host
            )
            while not self._has_shaken_hands(session):
                await self._write(self._outgoing.read())
                await self._readable()
                if (data := super()._read()) == b"":
                    raise Failure("connection_reset", "closed during the TLS handshake")
                self._unread += data or b""
                self._hello += (data or b"")[: HELLO_BYTES - len(self._hello)]
            self.tls, self.chain = facts_of(session), chain_of(session)
            if self._needs_judge(session):
                raise Undecided
        except (Failure, ssl.SSLError, ValueError):
            with suppress(OSError):
                self._sock.send(self._outgoing.read())  # the alert that tells the server why
            self.close()
            if self.by_rustls:
                raise Undecided from None
            raise
        self.handshake_ms = round((time.perf_counter() - self._started) * 1000)
        return self

    def close(self) -> None:
        super().close()
        # A session holds a copy of the roots, and an unfinished response holds us until a collection.
        self._session = None

    def is_idle(self) -> bool:
        return super().is_idle() and not self._rekeyed

    async def send(self, data: bytes) -> None:
        sealed = b""
        while data and self._session and not self._ended:
            data = data[self._session.write(data[:_RECORD_BYTES]) :]
            sealed += self._outgoing.read()
        await super().send(sealed + self._outgoing.read())

    async def receive(self) -> bytes:
        if not self.first_byte_at and (early := self._decrypt()) is not None:
            self.first_byte_at = time.perf_counter() if early else None
            return early
        return await super().receive()

    def _needs_judge(self, session: ssl.SSLObject) -> bool:
        if not isinstance(self._context, RustlsContext):
            return False
        # What came along with rustls's last flight would never be read, or it has refused to renegotiate.
        unread = session.pending() or self._incoming.pending
        refused = self._outgoing.pending and self.tls.version != "TLSv1.3"
        return bool(unread or refused) or not is_plain(
            self.chain, self.tls, self._hello, self._context.root_keys
        )

    def _has_shaken_hands(self, session: ssl.SSLObject) -> bool:
        if self.by_rustls and not self._hello:
            return False  # its hello is written with the session
        while True:
            # Whatever rustls would lose by taking a whole flight at once, OpenSSL tries again.
            self._feed(all_records=self.by_rustls)
            if self._is_overfed():
                raise Undecided
            try:
                session.do_handshake()
                return True
            except ssl.SSLWantReadError:
                if not (self._can_feed() or (self.by_rustls and self._incoming.pending)):
                    return False
            except ssl.SSLZeroReturnError:
                raise Failure("connection_reset", "closed during the TLS handshake") from None

    def _read(self) -> bytes | None:
        if (plain := self._decrypt()) is None and (data := super()._read()) is not None:
            self._unread += data
            self._ended = not data
            return self._decrypt()
        return plain

    def _decrypt(self) -> bytes | None:
        """All that has come before the end, or before an error. That is raised once nothing else is left."""
        parts = []
        while self._unread and self._session and not (self._ended or self._error) and self._feed():
            if self._is_overfed():
                self._error = MessageTooLong()
                break
            try:
                if part := _plaintext(self._session):
                    parts.append(part)
                    self._fed_since_plaintext = 0
                else:
                    self._answer_peer()
            except ssl.SSLZeroReturnError:
                self._ended = True
            except ssl.SSLError as error:
                self._error = error
        if plain := b"".join(parts):
            return plain
        if self._error:
            raise Undecided if self.by_rustls and not self.first_byte_at else self._error
        return b"" if self._ended else None

    def _answer_peer(self) -> None:
        """A new key or handshake that it asks for. rustls's one answer under TLS 1.2 is a refusal."""
        if not self._outgoing.pending:
            return
        self._rekeyed = True
        if self.by_rustls and self.tls.version != "TLSv1.3":
            self._error = RenegotiationRefused()
            return
        with suppress(OSError):
            self._sock.send(self._outgoing.read())

    def _is_overfed(self) -> bool:
        return self.by_rustls and self._fed_since_plaintext > _FRUITLESS_BYTES

    def _can_feed(self) -> bool:
        return len(self._unread) >= (1 if self._left_of_record else _HEADER_BYTES)

    def _feed(self, *, all_records: bool = False) -> bool:
        """Give the library the next record, or as much of it as has come."""
        if not self._can_feed():
            return False
        unread, end = self._unread, self._left_of_record
        while (all_records or not end) and end + _HEADER_BYTES <= len(unread):
            end += _HEADER_BYTES + (unread[end + 3] << 8) + unread[end + 4]
        fed = self._incoming.write(unread[:end])
        self._left_of_record = end - fed
        self._fed_since_plaintext += fed
        del unread[:end]
        return True


def _plaintext(session: ssl.SSLObject) -> bytes:
    """Nothing for a record that is unfinished, or holds none."""
    if isinstance(session, rtls.SSLObject):
        return session.feed_decrypt(b"", _RECORD_BYTES)  # `read` raises for each ticket, which costs more
    try:
        if plain := session.read(_RECORD_BYTES):
            return plain
    except ssl.SSLWantReadError:
        return b""
    raise ssl.SSLZeroReturnError


async def settle(first: TlsConnection, by_openssl: Callable[[], Awaitable[TlsConnection]]) -> TlsConnection:
    """`first` if it succeeds. If rustls fails or is slow, OpenSSL tries too, on a connection of its own."""
    try:
        with after(_PATIENCE_SECONDS if first.by_rustls else inf):
            return await first.shake_hands()
    except Undecided:
        return await settle(await by_openssl(), by_openssl)
    except TimeoutError:
        return await _race(first, by_openssl)
    except BaseException:
        first.close()
        raise


async def _race(first: TlsConnection, by_openssl: Callable[[], Awaitable[TlsConnection]]) -> TlsConnection:
    """A server that is merely slow loses no time, and is not blamed for refusing a second connection."""

    async def second() -> TlsConnection:
        try:
            return await settle(await by_openssl(), by_openssl)
        except ssl.SSLError:
            raise
        except (Failure, OSError):
            await asyncio.wait([slow])
            raise

    slow, judge = asyncio.create_task(first.shake_hands()), asyncio.create_task(second())
    winner = None
    try:
        await asyncio.wait([slow, judge], return_when=asyncio.FIRST_COMPLETED)
        winner = slow.result() if slow.done() and not slow.exception() else await judge
        return winner
    finally:
        for task in (slow, judge):
            if not (task.cancel() or task.cancelled() or task.exception() or task.result() is winner):
                task.result().close()
        if winner is not first:
            first.close()
