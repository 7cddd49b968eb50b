"""Parses one HTTP/1.1 response, reading no further than the caller asks.

The parser accepts whatever at least one official MCP client accepts. It notes each oddity as a quirk, so that
the check can say which clients would have failed.
"""

import re

import httptools
import httpx

from workers.probe.clients.official import NODE_HEADER_BYTES
from workers.probe.net.connection import Connection
from workers.probe.steps import limits
from workers.probe.steps.failure import Failure

_FIRST_WINS = {"location", "mcp-session-id", "retry-after"}
_HEAD = re.compile(rb"(?:HTTP/1\.1 1.*?\n\r?\n)*+.*?\n\r?\n", re.DOTALL)
_ODD_HEADS = {
    "bare_lf": re.compile(rb"[^\r]\n"),
    "control_character": re.compile(rb"[\x01-\x08\x0b\x0c\x0e-\x1f\x7f]"),
    "nul": re.compile(rb"\x00"),
    "continue": re.compile(rb"\AHTTP/1\.1 100"),
}
_ODD_CHUNKS = {
    "padded_chunk_size": re.compile(rb"[0-9a-fA-F]+ +\r\n"),
    "bare_lf_in_chunks": re.compile(rb"[0-9a-fA-F]+ *\n"),
}
_SPACED_NAME = re.compile(rb"\n[\w-]+ [\w -]*:")
_LENGTH = re.compile(rb"(?<=\n)content-length: *([0-9]+) *\r?\n", re.IGNORECASE)


class RawResponse(httpx.AsyncByteStream):
    """Reads one response as it arrives. A read may be cancelled and called again without losing data.

    httpx only hands this object to the caller, who reads the body with `read`. The `on_` methods are
    callbacks for the httptools parser.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.status = 0
        self.headers: dict[str, str] = {}
        """The keys are header names in lower case, and the values are decoded as Latin-1."""
        self.cookies: list[bytes] = []
        self.quirks: list[str] = []
        """These name the oddities in the response that we accept but some official client does not."""
        self.complete = False
        self.reusable = False
        self._chunks: list[bytes] = []
        self._chunk_count = 0
        self._size = 0
        self._broken: str | None = None
        self.on_body = self._chunks.append
        self._start = bytearray()
        self._before_first_chunk = False
        self._parser = self._new_parser()

    def _new_parser(self) -> httptools.HttpResponseParser:
        parser = httptools.HttpResponseParser(self)
        parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        return parser

    async def read_head(self) -> None:
        while not self.status:
            if self._size >= limits.HEADER_BYTES:
                raise Failure("too_large", "the headers")
            await self._advance()

    async def read(self) -> bytes:
        """Return the next part of the body, still compressed if it was sent so, or empty bytes at its end."""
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

    async def _advance(self) -> None:
        """Receive more bytes and give them to the parser."""
        if self._broken:
            raise Failure("invalid_http", self._broken)
        data = await self.connection.receive()
        self._size += len(data)
        if self._size > 2 * limits.BODY_BYTES:
            raise Failure("too_large", "the reply")
        if not data:
            return self._end()
        if self.status:
            self._note_chunk(data)
            return self._feed(data)
        self._start += data
        self._feed(data)
        if not self.status:
            self._mend_head()
        if self.status:
            self._note_head()
        return None

    def _feed(self, data: bytes | bytearray) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self.reusable = False
            self._broken = str(error) if isinstance(error, httptools.HttpParserError) else "an upgrade"
        if self.complete:
            # The parser refers back to this object, and that cycle would keep the buffers in memory.
            del self._parser

    def _mend_head(self) -> None:
        """Repair and parse again a header block that our parser rejected but some official client accepts.

        The two repairs are for a space in a header's name and for a Content-Length that is sent twice.
        """
        if not (self._broken and (whole := _HEAD.match(self._start))):
            return
        head = _SPACED_NAME.sub(lambda name: name[0].replace(b" ", b""), whole[0])
        if head != whole[0]:
            self.quirks.append("space_in_name")
        if len(lengths := _LENGTH.findall(head)) == 2 and lengths[0] == lengths[1]:
            head = _LENGTH.sub(b"", head, count=1)
            self.quirks.append("length_twice")
        if self.quirks:
            self._broken, self._parser, self.cookies = None, self._new_parser(), []
            self._feed(head + self._start[whole.end() :])

    def _note_head(self) -> None:
        """Note the quirks of the status line and the headers, once they are complete."""
        start, self._start = self._start, bytearray()
        if head := _HEAD.match(start):
            self.quirks += [name for name, sign in _ODD_HEADS.items() if sign.search(head[0])]
        end = head.end() if head else len(start)
        if end > NODE_HEADER_BYTES:
            self.quirks.append("long_head")
        if coding := self.headers.get("transfer-encoding"):
            self.quirks += ["length_and_chunks"] * ("content-length" in self.headers)
            self.quirks += ["transfer_coding"] * (coding.lower() != "chunked")
            self._before_first_chunk = "chunked" in coding.lower()
            self._note_chunk(bytes(start[end : end + 32]))

    def _note_chunk(self, data: bytes) -> None:
        """Note the quirks of a chunked body's first chunk. A server frames all its chunks in the same way."""
        if self._before_first_chunk and data:
            self._before_first_chunk = False
            self.quirks += [name for name, sign in _ODD_CHUNKS.items() if sign.match(data)]

    def _end(self) -> None:
        """Handle a closed connection, which is a failure unless closing is how this body marks its end."""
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
