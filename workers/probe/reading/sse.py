"""Parses server-sent events from bytes. The events are the same however the stream is cut into chunks."""

import codecs
import re

import msgspec

from workers.probe.steps import limits
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.failure import Failure

_FIELD = re.compile(rb"^(data|event|id|retry)(?:: ?(.*))?$", re.MULTILINE)


class Event(msgspec.Struct):
    name: bytes = b"message"
    data: bytes = b""
    id: bytes | None = None
    retry_ms: int | None = None


class EventParser:
    """Splits a stream at its blank lines into blocks, each of which holds one event."""

    def __init__(self) -> None:
        self.unfinished = Buffer()
        self._after_cr = False
        self._after_newline = False
        self._lines = 0
        self._blocks = 0

    def feed(self, chunk: bytes) -> list[Buffer]:
        """Take the next chunk of the stream, and return the blocks that the chunk completes."""
        if not chunk:
            return []
        straddles = self._after_cr and chunk.startswith(b"\n")
        self._after_cr = chunk.endswith(b"\r")
        text = chunk[straddles:].replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if not text:
            return []
        self._lines += text.count(b"\n")
        # A final newline is held back, as the next chunk may make it half of a blank line.
        *ends, rest = (b"\n" + text if self._after_newline else text).split(b"\n\n")
        self._after_newline = rest.endswith(b"\n")
        self._blocks += len(ends)
        if self._lines > limits.PIECES or self._blocks > limits.EVENTS:
            raise Failure("too_large", "too many lines or events")
        blocks = []
        for end in ends:
            self.unfinished.write(end)
            blocks.append(self.unfinished)
            self.unfinished = Buffer()
        self.unfinished.write(rest.removesuffix(b"\n"))
        return blocks


def parse_event(block: bytes) -> Event:
    event = Event()
    data = []
    for field, value in _FIELD.findall(block.removeprefix(codecs.BOM_UTF8)):
        if field == b"data":
            data.append(value)
        elif field == b"event":
            event.name = value or b"message"
        elif field == b"id":
            event.id = value
        elif value.isdigit() and len(value) < 10:
            event.retry_ms = int(value)
    event.data = b"\n".join(data)
    return event
