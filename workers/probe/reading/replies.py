"""Finds the answer to a request in a body, whether that is JSON or an event stream, whatever its label."""

import asyncio
import codecs
import re
from collections import deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from muster_core.catalog.masking import Redactor
from workers.probe import limits
from workers.probe.answer import RpcResult
from workers.probe.buffer import Buffer
from workers.probe.clients.official import PYTHON_2_EVENT_BYTES, QUIRKS, label_quirks
from workers.probe.clock import Clock
from workers.probe.failure import Failure
from workers.probe.net.connection import SLICE_BYTES
from workers.probe.reading.body import Body
from workers.probe.reading.json_text import decode
from workers.probe.reading.messages import read_error, read_result
from workers.probe.reading.seal import Seals
from workers.probe.reading.sse import EventParser, parse_event
from workers.probe.step import EXCERPT_BYTES, Step

Respond = Callable[[dict[str, Any]], Awaitable[object]]
OnProgress = Callable[[dict[str, Any]], object]
"""Takes the parameters of a progress notification, as they were sent."""

_STREAM_START = re.compile(rb":|(?:data|event|id|retry):")
_PING_PATIENCE_SECONDS = 0.5
_ENDPOINT_PATIENCE_SECONDS = 1
_PAGE_SECONDS = 1
_REQUESTS_ANSWERED = 3


class ReplyReader:
    def __init__(
        self,
        body: Body,
        clock: Clock,
        redactor: Redactor,
        on_progress: OnProgress | None = None,
        seals: Seals | None = None,
    ) -> None:
        self._on_progress = on_progress
        self._seals = seals
        self.endpoint: str | None = None
        self.last_event_id: bytes | None = None
        self.retry_seconds = 0.0
        self._body = body
        self._clock = clock
        self._redactor = redactor
        self._splitter = EventParser()
        self._blocks: deque[Buffer] = deque()
        self._owed: list[dict[str, Any]] = []
        self._requests = 0

    async def read_reply(self, step: Step, request_id: int, respond: Respond) -> None:
        """Fill in the step from the direct reply to a POST."""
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
        """Read on in a body that holds no answer, until the step's excerpt can show who sent it."""
        size = 0
        with suppress(TimeoutError, Failure, OSError):
            async with asyncio.timeout(min(_PAGE_SECONDS, self._clock.remaining / 2)):
                while size < EXCERPT_BYTES and (data := await self._body.read()):
                    size += len(data)

    async def read_endpoint(self) -> str:
        while self.endpoint is None:
            if not (self._blocks or await self._fill()):
                raise Failure("no_endpoint_event", "the stream ended")
            await self._take_event(Step(""), 0)
        return self.endpoint

    async def read_answer(
        self, step: Step, request_id: int, respond: Respond, *, direct: bool = False
    ) -> None:
        """Read events until the answer, and no further."""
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
        """Enough to tell the framing by, after any padding."""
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
            await self._clock.take_turn()
        if not (self._take(held.read(), step, request_id) or step.result):
            raise Failure("not_mcp", "JSON, but no JSON-RPC reply")

    async def _fill(self) -> bool:
        while not self._blocks:
            if not (data := await self._body.read()):
                return False
            self._blocks.extend(self._splitter.feed(data))
        return True

    async def _fill_or_respond(self, respond: Respond) -> bool:
        """A server's own request is answered only if the server seems to be waiting for that."""
        while self._owed:
            try:
                async with asyncio.timeout(_PING_PATIENCE_SECONDS):
                    return await self._fill()
            except TimeoutError:
                await respond(self._owed.pop(0))
        return await self._fill()

    async def _take_event(self, step: Step, request_id: int) -> bool:
        if self._blocks[0].size > SLICE_BYTES:
            await self._clock.take_turn()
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
            _note_in_own_stream(step, "stray_event")
            return False
        try:
            answered = self._take(event.data, step, request_id)
        except Failure as failure:
            # Most clients skip an event that they cannot parse, and the answer may still follow.
            if failure.reason != "invalid_json":
                raise
            step.failure = Failure("invalid_json")
            _note_in_own_stream(step, "stray_event")
            return False
        if answered and event.name != b"message":
            step.note("padded_event")
        if answered and block.startswith(codecs.BOM_UTF8 + b"data"):
            step.note("bom_before_data")
        return answered

    def _take(self, text: bytes, step: Step, request_id: int) -> bool:
        """Whether the answer was there. A result under another id is kept in case no better one comes."""
        irregular: list[str] = []
        value = decode(text, irregular)
        if irregular:
            step.findings.append("irregular_json")
        for message in value[: limits.EVENTS] if isinstance(value, list) else [value]:
            if not isinstance(message, dict):
                continue
            given = message.get("id")
            has_result = message.get("result") and not isinstance(message.get("error"), dict)
            if not has_result and (error := read_error(message, self._redactor)):
                # A shared stream may still carry the error for an earlier request.
                if step.framing is None and type(given) is int and 0 < given < request_id:
                    continue
                step.result, step.error = None, error
                return True
            if "result" in message:
                matches = given in (request_id, str(request_id)) and given is not True
                if matches and step.result:
                    _note_in_own_stream(step, "stray_result")
                if matches or step.result is None:
                    step.result = self._read_result(
                        message["result"], step, text if message is value else b""
                    )
                    quirks = _message_quirks(message, matches, message is not value, irregular, step.framing)
                    step.result.objections[:0] = [QUIRKS[name] for name in quirks]
                if matches:
                    if isinstance(given, str) or "error" in message:
                        step.findings.append("irregular_envelope")
                    return True
            elif "method" in message and type(given) in (int, str):
                self._owe(message["method"], given)
            elif self._on_progress and message.get("method") == "notifications/progress":
                self._on_progress(message["params"] if isinstance(message.get("params"), dict) else {})
        if not (isinstance(value, dict) and value.get("jsonrpc") == "2.0"):
            _note_in_own_stream(step, "stray_event")
        return False

    def _read_result(self, value: Any, step: Step, text: bytes) -> RpcResult:
        seal, known = None, False
        if self._seals and text and step.name == "tools/list":
            seal = self._seals.of(text, step.modern)
            known = seal == self._seals.known
        return read_result(value, step.name, self._redactor, step.modern, seal, known)

    def _owe(self, method: Any, given: Any) -> None:
        self._requests += 1
        if self._requests <= _REQUESTS_ANSWERED and len(str(given)) < 256:
            refusal = {"error": {"code": -32601, "message": "Method not found"}}
            self._owed.append(
                {"jsonrpc": "2.0", "id": given} | ({"result": {}} if method == "ping" else refusal)
            )


def _note_in_own_stream(step: Step, quirk: str) -> None:
    """Clients are less patient with the reply to a POST than with the shared stream of HTTP+SSE."""
    if step.framing == "sse":
        step.note(quirk)


def _message_quirks(
    message: dict[str, Any], matches: bool, in_array: bool, irregular: list[str], framing: str | None
) -> list[str]:
    given, in_event = message.get("id"), framing != "json"
    plain = len(message) == 3 and type(given) is int and message.get("jsonrpc") == "2.0"
    if plain and matches and not (in_array or irregular):
        return []
    own_stream = framing == "sse" and type(given) in (int, str)
    found = {
        "wrong_id_in_own_stream" if own_stream else "wrong_id": not matches,
        "no_jsonrpc": message.get("jsonrpc") != "2.0",
        "fractional_id": type(given) is float,
        "extra_member": not message.keys() <= {"jsonrpc", "id", "result"},
        "array_in_event" if in_event else "array": in_array,
    }
    # Every client replaces the bytes of an event that are not UTF-8 before it parses the data.
    harmless = ("huge_number", "not_utf8") if in_event else ("huge_number",)
    return [name for name, there in found.items() if there] + [n for n in irregular if n not in harmless]
