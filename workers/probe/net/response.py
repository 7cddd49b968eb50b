"""Parses one HTTP/1.1 response, only as far as it is asked for."""

from collections.abc import AsyncIterator

import httptools
import httpx

from workers.probe import limits
from workers.probe.failure import Failure
from workers.probe.net.connection import Connection

_FIRST_WINS = {"location", "mcp-session-id", "retry-after"}


class RawResponse(httpx.AsyncByteStream):
    """One response as it arrives. Reading may be cancelled and taken up again without loss."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.status = 0
        self.headers: dict[str, str] = {}
        """By lower-case name, read as Latin-1."""
        self.cookies: list[bytes] = []
        self.complete = False
        self.reusable = False
        self._chunks: list[bytes] = []
        self._chunk_count = 0
        self._size = 0
        self._broken: str | None = None
        self.on_body = self._chunks.append
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )

    async def read_head(self) -> None:
        while not self.status:
            if self._size >= limits.HEADER_BYTES:
                raise Failure("too_large", "the headers")
            await self._advance()

    async def read(self) -> bytes:
        """The next part of the body, as sent; nothing at its end."""
        start = self._size
        while not (self._chunks or self.complete):
            if self._size - start > limits.HEADER_BYTES:
                raise Failure("too_large", "the trailers")
            await self._advance()
        self._chunk_count += len(self._chunks)
        data = b"".join(self._chunks)
        self._chunks.clear()
        if self._chunk_count > limits.PIECES:
            raise Failure("too_large", "too many HTTP chunks")
        return data

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self.read():
            yield data

    async def _advance(self) -> None:
        if self._broken:
            raise Failure("invalid_http", self._broken)
        data = await self.connection.receive()
        self._size += len(data)
        if self._size > 2 * limits.BODY_BYTES:
            raise Failure("too_large", "the reply")
        if not data:
            return self._end()
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.reusable = False
            self._broken = str(error) if isinstance(error, httptools.HttpParserError) else "an upgrade"
        return None

    def _end(self) -> None:
        if not self.status:
            raise Failure("connection_reset", "closed without a reply")
        if "content-length" in self.headers or "chunked" in self.headers.get("transfer-encoding", "").lower():
            raise Failure("connection_reset", "closed in the middle of the reply")
        self.complete = True

    def on_message_begin(self) -> None:
        if self.complete:
            raise ValueError("a second reply to one request")
        self.headers.clear()

    def on_header(self, raw_name: bytes, raw_value: bytes) -> None:
        if self.status:
            return
        name, value = raw_name.decode("latin-1").lower(), raw_value.strip().decode("latin-1")
        if name == "set-cookie":
            self.cookies.append(raw_value)
        elif name not in self.headers:
            self.headers[name] = value
        elif name not in _FIRST_WINS:
            self.headers[name] += f", {value}"

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status

    def on_message_complete(self) -> None:
        if self.status:
            self.complete = True
            self.reusable = self._parser.should_keep_alive()
