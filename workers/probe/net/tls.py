"""Adds TLS to a connection, with either OpenSSL or rustls.

`chains.py` decides which library is used: OpenSSL for a new certificate chain, and the cheaper rustls for a
chain that OpenSSL has accepted before.
"""

import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

import rtls

from workers.probe.net.connection import Connection
from workers.probe.steps.failure import Failure

_HEADER_BYTES = 5
_RECORD_BYTES = 16 * 2**10
_MOST_BYTES_WITHOUT_PLAINTEXT = 60_000
"""rustls is given at most this much data that yields no plaintext.

rustls buffers only 64 KiB of an unfinished message, and its Python binding, rtls, hangs if given more.
"""
_HANDSHAKE_RECORD, _ENCRYPTED_RECORD, _CERTIFICATE_MESSAGE = 22, 23, b"\x0b"
_FINISHED_BYTES = (53, 69)
"""These are the sizes of TLS 1.3's encrypted Finished message, with SHA-256 and with SHA-384."""
_MONTH_NAMES = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTHS = {name: f"{number:02}" for number, name in enumerate(_MONTH_NAMES, 1)}
_LAST_DATE = datetime(2299, 12, 31, 23, 59, 59, tzinfo=UTC)
"""Later dates are cut to this one, the last that ClickHouse stores. Some certificates claim the year 9999."""


class Undecided(ssl.SSLError):
    """Raised when rustls cannot go on. The server is not blamed, and the attempt is repeated with OpenSSL."""


class BeyondRustls(OSError):
    """Raised when the server renegotiates or sends a huge TLS message, which rustls cannot handle.

    If this happens in the middle of a reply, the check counts as failed through our own fault.
    """


class Tls(NamedTuple):
    """Holds what a TLS handshake showed. `begins` and `ends` are the dates of the server's certificate."""

    begins: datetime
    ends: datetime
    issuer: str | None
    version: str | None
    protocol: str | None


class TlsConnection(Connection):
    """Encrypts and decrypts the data of a connection.

    A reply is given to the TLS library one record at a time, because rtls discards the good records that it
    is given together with a bad one.
    """

    tls: Tls
    handshake_ms: int
    expires_at: datetime
    """The earliest expiry in the verified chain of certificates. It is set once the chain is accepted."""

    def __init__(
        self, sock: socket.socket, context: ssl.SSLContext, host: str, give_up_rustls: Callable[[], None]
    ) -> None:
        """Wrap a connected socket. `give_up_rustls` is called if rustls fails after the handshake."""
        super().__init__(sock)
        self.host = host.removesuffix(".")
        self._by_rustls = isinstance(context, rtls.SSLContext)
        self._context, self._give_up_rustls = context, give_up_rustls
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._session: Any = None
        self._unread = bytearray()
        self._last_flight = b""
        self._left_of_record = 0
        self._fed_since_plaintext = 0
        self._ended = False
        self._rekeyed = False
        self._withheld_certificate = False
        """Whether the server has asked for a client certificate, and has not yet gone on without one."""
        self._error: OSError | None = None

    async def shake_hands(self) -> None:
        """Make the TLS handshake, and close the connection if it fails.

        Our last message of the handshake is held back, and leaves with the first `send`.
        """
        started = time.perf_counter()
        try:
            self._session = self._context.wrap_bio(self._incoming, self._outgoing, server_hostname=self.host)
            while not self._has_shaken_hands():
                await self._write(self._next_flight())
                await self._readable()
                if (data := super()._read()) == b"":
                    raise Failure("connection_reset", "closed during the TLS handshake")
                self._unread += data or b""
            self.tls = _facts_of(self._session)
            # Leave it to OpenSSL if data came together with the server's last handshake messages, which
            # rustls would never deliver, or if rustls has refused to renegotiate.
            if self._by_rustls and (self._session.pending() or self._incoming.pending or self._has_refused()):
                raise Undecided
            self._withheld_certificate = False
            self._last_flight = self._next_flight()
        except BaseException as error:
            with suppress(OSError):
                self._sock.send(self._outgoing.read())  # the alert that tells the server why
            self.close()
            if isinstance(error, Failure | ssl.SSLError):
                self._raise_if_certificate_wanted(error)
            raise
        self.handshake_ms = round((time.perf_counter() - started) * 1000)

    def sent_chain(self) -> list[bytes]:
        """Return the certificates that the server sent, in DER."""
        # Python makes OpenSSL's chains public only from 3.13.
        sent = [each.public_bytes() for each in self._session._sslobj.get_unverified_chain()]
        return sent if self._by_rustls else [*map(ssl.PEM_cert_to_DER_cert, sent)]

    def issuers(self) -> list[Any]:
        """Return the certificates that OpenSSL verified, from the server's issuer up to the root."""
        verified: list[Any] = self._session._sslobj.get_verified_chain()
        return verified[1:] or verified

    def issuers_end(self) -> datetime:
        """Return the time at which the first of the certificates from `issuers` expires."""
        return min(certificate_time(each.get_info()["notAfter"]) for each in self.issuers())

    def cipher(self) -> str:
        """Return OpenSSL's name for the agreed cipher suite."""
        return str(self._session.cipher()[0])

    def close(self) -> None:
        super().close()
        # A session is large, and an unfinished response holds this connection until a collection.
        self._session = None

    def is_idle(self) -> bool:
        return super().is_idle() and not self._rekeyed

    async def send(self, data: bytes) -> None:
        sealed, self._last_flight = self._last_flight, b""
        while data and self._session and not self._ended:
            data = data[self._session.write(data[:_RECORD_BYTES]) :]
            sealed += self._outgoing.read()
        await super().send(sealed + self._outgoing.read())

    async def receive(self) -> bytes:
        if not self.first_byte_at and (early := self._decrypt()) is not None:
            self.first_byte_at = time.perf_counter() if early else None
            return early
        return await super().receive()

    def _next_flight(self) -> bytes:
        """Return our next handshake messages, and note whether they say that we have no certificate."""
        flight = self._outgoing.read()
        self._withheld_certificate |= _answers_certificate_request(flight)
        return flight

    def _raise_if_certificate_wanted(self, error: Exception | None) -> None:
        """Raise a `Failure` if the server has ended the connection because we gave it no certificate.

        `error` is what ended the connection, or None for a plain close. Servers refuse with various alerts,
        and some with none, so what counts is that the refusal is the next thing that the server did.
        """
        refused = not isinstance(error, ssl.SSLError) or "ALERT" in (getattr(error, "reason", None) or "")
        if self._withheld_certificate and refused:
            raise Failure("client_certificate_required", "the TLS handshake asks for a client certificate")

    def _has_shaken_hands(self) -> bool:
        """Give the library what has arrived, and return whether the handshake is complete."""
        while True:
            # rustls gets all the records at once. If it loses any that way, OpenSSL repeats the handshake.
            self._feed(all_records=self._by_rustls)
            try:
                self._session.do_handshake()
                return True
            except ssl.SSLWantReadError:
                if not (self._can_feed() or (self._by_rustls and self._incoming.pending)):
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
        """Return the plaintext that has arrived, None if there is none yet, or empty bytes at the end.

        A TLS error is raised only after all the plaintext that came before the error has been returned.
        """
        parts = []
        try:
            while self._unread and self._session and not (self._ended or self._error) and self._feed():
                if part := _plaintext(self._session):
                    parts.append(part)
                    self._fed_since_plaintext = 0
                elif self._has_refused():
                    raise BeyondRustls
                elif self._outgoing.pending:  # the server has asked for a new key or a new handshake
                    self._rekeyed = True
                    with suppress(OSError):
                        self._sock.send(self._outgoing.read())
                if not self._left_of_record:
                    self._withheld_certificate = False  # a whole record, such as a ticket, was no alert
        except ssl.SSLZeroReturnError:
            self._ended = True
        except OSError as error:
            self._error = error
            if self._by_rustls:
                self._give_up_rustls()
        if plain := b"".join(parts):
            return plain
        if self._error and self._by_rustls and not self.first_byte_at:
            raise Undecided
        if self._error or self._ended:
            self._raise_if_certificate_wanted(self._error)
        if self._error:
            raise self._error
        return b"" if self._ended else None

    def _has_refused(self) -> bool:
        """Return whether rustls has refused the server's request to renegotiate the TLS session.

        The sign is that rustls has data to send, because under TLS 1.2 it sends nothing else of its own
        accord.
        """
        return self._by_rustls and self._outgoing.pending > 0 and self.tls.version != "TLSv1.3"

    def _can_feed(self) -> bool:
        return len(self._unread) >= (1 if self._left_of_record else _HEADER_BYTES)

    def _feed(self, *, all_records: bool = False) -> bool:
        """Pass the next TLS record, or as much of it as has arrived, to the TLS library.

        Return False if no data is waiting.
        """
        if not self._can_feed():
            return False
        unread, end = self._unread, self._left_of_record
        while (all_records or not end) and end + _HEADER_BYTES <= len(unread):
            end += _HEADER_BYTES + (unread[end + 3] << 8) + unread[end + 4]
        fed = self._incoming.write(unread[:end])
        self._left_of_record = end - fed
        self._fed_since_plaintext += fed
        if self._by_rustls and self._fed_since_plaintext > _MOST_BYTES_WITHOUT_PLAINTEXT:
            raise BeyondRustls
        del unread[:end]
        return True


def _answers_certificate_request(flight: bytes) -> bool:
    """Return whether our handshake messages include the empty certificate that a server has asked for.

    Neither TLS library reports such a request. In TLS 1.2 our answer can be read on the wire. In TLS 1.3 it
    is encrypted, but makes our last messages longer than the Finished message alone.
    """
    if flight[:1] == bytes([_HANDSHAKE_RECORD]):
        return flight[_HEADER_BYTES:].startswith(_CERTIFICATE_MESSAGE)
    encrypted = 0
    while flight:
        size = int.from_bytes(flight[3:_HEADER_BYTES])
        encrypted += size if flight[0] == _ENCRYPTED_RECORD else 0
        flight = flight[_HEADER_BYTES + size :]
    return encrypted not in (0, *_FINISHED_BYTES)


def _plaintext(session: ssl.SSLObject) -> bytes:
    """Decrypt one record. Return empty bytes if the record is incomplete or holds no application data."""
    if isinstance(session, rtls.SSLObject):
        return session.feed_decrypt(b"", _RECORD_BYTES)  # `read` raises for each ticket, which costs more
    try:
        if plain := session.read(_RECORD_BYTES):
            return plain
    except ssl.SSLWantReadError:
        return b""
    raise ssl.SSLZeroReturnError


def _facts_of(session: ssl.SSLObject) -> Tls:
    """Read the certificate's dates and issuer, the TLS version and the agreed protocol from a session."""
    certificate: dict[str, Any] = session.getpeercert() or {}
    issuer = dict(part[0] for part in certificate.get("issuer", ()) if part)
    return Tls(
        certificate_time(certificate["notBefore"]),
        certificate_time(certificate["notAfter"]),
        issuer.get("organizationName") or issuer.get("commonName"),
        session.version(),
        session.selected_alpn_protocol(),
    )


def certificate_time(text: str) -> datetime:
    """Parse a certificate's date, such as "Jan  5 09:34:43 2027 GMT"."""
    # `ssl.cert_time_to_seconds` is slower, and refuses some odd dates.
    month, day, time, year, _ = text.split()
    return min(datetime.fromisoformat(f"{year:0>4}-{_MONTHS[month]}-{day:0>2}T{time[:8]}Z"), _LAST_DATE)
