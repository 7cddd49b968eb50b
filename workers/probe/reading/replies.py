"""Reads a response body until the answer to a request is found.

The body may be JSON or an event stream. Its first bytes decide which, because Content-Type may be wrong.
"""

import asyncio
import codecs
import re
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from workers.probe.clients.official import PYTHON_2_EVENT_BYTES, label_quirks
from workers.probe.net.connection import SLICE_BYTES
from workers.probe.reading.answers import AnswerFinder, note_in_own_stream
from workers.probe.reading.body import Body
from workers.probe.reading.sse import EventParser, parse_event
from workers.probe.steps import limits
from workers.probe.steps.buffer import Buffer
from workers.probe.steps.clock import Clock
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import EXCERPT_BYTES, Step

Respond = Callable[[dict[str, Any]], Awaitable[object]]

_STREAM_START = re.compile(rb":|(?:data|event|id|retry):")
_PING_PATIENCE_SECONDS = 0.5
_ENDPOINT_PATIENCE_SECONDS = 1
_PAGE_SECONDS = 1


class ReplyReader:
    """Reads JSON-RPC answers from one response body, and stores each on the record of its request."""

    def __init__(self, body: Body, clock: Clock, finder: AnswerFinder) -> None:
        self.endpoint: str | None = None
        self.last_event_id: bytes | None = None
        self.retry_seconds = 0.0
        self._body = body
        self._clock = clock
        self._finder = finder
        self._splitter = EventParser()
        self._blocks: deque[Buffer] = deque()

    async def read_reply(self, step: Step, request_id: int, respond: Respond) -> None:
        """Read the reply to a POST, and store its result or error on the step.

        `respond` sends our response if the server makes a request of its own first.
        """
        held = await self._read_start(step)
        start = held.read(0, EXCERPT_BYTES).removeprefix(codecs.BOM_UTF8).lstrip()
        if start.startswith((b"{", b"[")):
            step.framing = "json"
            await self._read_json(held, step, request_id)
        elif _STREAM_START.match(start) or (start and "text/event-stream" in step.media_type):
            step.framing = "sse"
            self._blocks.extend(self._splitter.feed(held.read()))
            await self.read_answer(step, request_id, respond, direct=True)
        elif start:
            await self.read_page()
            raise Failure("not_mcp", "a web page" if start.startswith(b"<") else "neither JSON nor events")
        else:
            raise Failure("empty_response")
        if step.result:
            step.note(*label_quirks(step.headers.get("content-type", ""), events=step.framing == "sse"))
            if step.status == 202:
                step.note("answer_with_202")

    async def read_page(self) -> None:
        """Read the start of a body that is not an MCP answer, such as an error page.

        The bytes are kept with the request's record, where they help to tell who sent the reply.
        """
        size = 0
        with suppress(TimeoutError, Failure, OSError):
            async with asyncio.timeout(min(_PAGE_SECONDS, self._clock.remaining / 2)):
                while size < EXCERPT_BYTES and (data := await self._body.read()):
                    size += len(data)

    async def read_endpoint(self) -> str:
        """Read an HTTP+SSE stream up to its `endpoint` event, and return the URL in that event."""
        while self.endpoint is None:
            if not (self._blocks or await self._fill()):
                raise Failure("no_endpoint_event", "the stream ended")
            await self._take_event(Step(""), 0)
        return self.endpoint

    async def read_answer(
        self, step: Step, request_id: int, respond: Respond, *, direct: bool = False
    ) -> None:
        """Read events up to the answer to the request, and no further.

        `direct` means that the stream is the reply to the request's own POST.
        """
        while self._blocks or await self._fill_or_respond(respond):
            if await self._take_event(step, request_id):
                return
            if direct and self.endpoint is not None:
                # Some servers open an HTTP+SSE stream for any request. Others just begin each reply this way.
                try:
                    async with asyncio.timeout(_ENDPOINT_PATIENCE_SECONDS):
                        await self._fill()
                except TimeoutError:
                    raise Failure("not_mcp", "a POST opened an HTTP+SSE stream") from None
        self._blocks.append(self._splitter.unfinished)
        last_event_id = self.last_event_id
        if await self._take_event(step, request_id):
            step.note("unterminated_event")
        elif not step.result:
            self.last_event_id = last_event_id
            raise Failure("empty_response", "the stream ended without an answer")

    async def _read_start(self, step: Step) -> Buffer:
        """Skip leading white space, and read enough of the body to tell JSON from an event stream."""
        start = padding = b""
        while len(start) < 9 and (data := await self._body.read()):
            whole = start + data
            start = whole.lstrip()
            padding = whole[: len(whole) - len(start)][-1:] or padding
        if padding in (b" ", b"\t") and start.startswith(b"data"):
            step.note("padded_event")
        return Buffer(start)

    async def _read_json(self, held: Buffer, step: Step, request_id: int) -> None:
        while data := await self._body.read():
            held.write(data)
        if held.size > SLICE_BYTES:
            await self._clock.let_others_run()
        if not (self._finder.take(held.read(), step, request_id) or step.result):
            raise Failure("not_mcp", "JSON, but no JSON-RPC reply")

    async def _fill(self) -> bool:
        """Read until a whole event is waiting. Return False if the stream ends first."""
        while not self._blocks:
            if not (data := await self._body.read()):
                return False
            self._blocks.extend(self._splitter.feed(data))
        return True

    async def _fill_or_respond(self, respond: Respond) -> bool:
        """Read the next event. If the server pauses after a request of its own, send our response first."""
        while self._finder.owed:
            try:
                async with asyncio.timeout(_PING_PATIENCE_SECONDS):
                    return await self._fill()
            except TimeoutError:
                await respond(self._finder.owed.pop(0))
        return await self._fill()

    async def _take_event(self, step: Step, request_id: int) -> bool:
        """Handle the next waiting event, and return whether it was the answer."""
        if self._blocks[0].size > SLICE_BYTES:
            await self._clock.let_others_run()
        block = self._blocks.popleft().read()
        event = parse_event(block)
        if len(block) > PYTHON_2_EVENT_BYTES:
            step.note("long_event")
        if event.id is not None:
            self.last_event_id = event.id if re.fullmatch(rb"[ -~]{1,1024}", event.id) else None
        if event.retry_ms is not None:
            self.retry_seconds = event.retry_ms / 1000
        if event.name.strip() == b"endpoint" and self.endpoint is None:
            self.endpoint = event.data[: limits.CURSOR_LENGTH].decode(errors="replace")
        if event.name.strip() != b"message" or not event.data:
            return False
        if not event.data.lstrip().startswith((b"{", b"[")):
            note_in_own_stream(step, "stray_event")
            return False
        try:
            answered = self._finder.take(event.data, step, request_id)
        except Failure as failure:
            # Most clients skip an event that they cannot parse, and the answer may still follow.
            if failure.reason != "invalid_json":
                raise
            step.failure = Failure("invalid_json")
            note_in_own_stream(step, "stray_event")
            return False
        if answered and event.name != b"message":
            step.note("padded_event")
        if answered and block.startswith(codecs.BOM_UTF8 + b"data"):
            step.note("bom_before_data")
        return answered
