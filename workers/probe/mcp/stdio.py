"""Carries the MCP conversation over a program's stdin and stdout. The messages are the same as over HTTP.

The probe starts no program itself. It is given the pipes of a program that `muster check` has started.
"""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple

import httpx
import msgspec

from workers.probe.reading.answers import AnswerFinder
from workers.probe.reading.json_text import decode
from workers.probe.sending.credentials import OwnerHeaders
from workers.probe.sending.exchange import Exchange, Headers
from workers.probe.steps import limits
from workers.probe.steps.clock import Clock
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import EXCERPT_BYTES, Step

NO_URL = "http://stdio.invalid/"
"""This placeholder is used where a stdio check needs a URL. It is never requested."""
_STRAY_LINES_KEPT = 10
_LINES_BEFORE_AN_ANSWER = 20_000


class Pipes(NamedTuple):
    """Connects the probe to a running stdio server."""

    stdout: asyncio.StreamReader
    write: Callable[[bytes], None]
    stray: list[bytes]
    """The probe appends to this list the first lines of stdout that are not MCP messages."""


class PipeExchange(Exchange):
    """Sends messages to a stdio server in place of HTTP requests.

    So that the same rules can judge it, a step gets the status 200 once it is answered, or 202 if its message
    needs no answer.
    """

    def __init__(self, pipes: Pipes, clock: Clock, secrets: OwnerHeaders) -> None:
        super().__init__(NO_URL, None, clock, "", secrets)
        self._pipes = pipes
        self._unfinished = bytearray()

    async def post(
        self,
        message: dict[str, Any],
        headers: Headers,
        *,
        url: httpx.URL | None = None,
        until: float | None = None,
        expect_answer: bool = True,
    ) -> Step:
        step = Step(message["method"], waiting_for="reply", modern="Mcp-Method" in headers)
        step.request = httpx.Request("POST", NO_URL, content=msgspec.json.encode(message))
        self.steps.append(step)
        async with self.bounded(step, until):
            self._pipes.write(step.request.content + b"\n")
            if expect_answer:
                await self._read_answer(step, message["id"])
        if step.result or step.error or not expect_answer:
            step.status, step.failure = 200 if expect_answer else 202, None
        elif self._unfinished:
            self._note_stray(bytes(self._unfinished))
        return step

    async def _read_answer(self, step: Step, request_id: int) -> None:
        finder = AnswerFinder(self.redactor, self._progress)
        for _ in range(_LINES_BEFORE_AN_ANSWER):
            line = await self._read_line()
            if not _is_message(line):
                self._note_stray(line)
                if _holds_answer(line):
                    raise Failure("invalid_json", "other output runs into the answer's line")
            elif finder.take(line, step, request_id):
                step.excerpt = line[:EXCERPT_BYTES]
                return
            while finder.owed:
                self._pipes.write(msgspec.json.encode(finder.owed.pop(0)) + b"\n")
        raise Failure("too_large", f"{_LINES_BEFORE_AN_ANSWER:,} lines came, and no answer")

    async def _read_line(self) -> bytes:
        searched = 0
        while (end := self._unfinished.find(b"\n", searched)) < 0:
            if (searched := len(self._unfinished)) > limits.BODY_BYTES:
                raise Failure("too_large", "a line of stdout")
            if not (data := await self._pipes.stdout.read(2**16)):
                raise Failure("connection_reset", "stdout was closed")
            self._unfinished += data
        line = bytes(self._unfinished[:end])
        del self._unfinished[: end + 1]
        return line

    def _note_stray(self, line: bytes) -> None:
        start, stray = line[:EXCERPT_BYTES], self._pipes.stray
        if start.strip() and len(stray) < _STRAY_LINES_KEPT and start not in stray:
            stray.append(start)


def _is_message(line: bytes) -> bool:
    """Return whether a line of a server's stdout is a JSON-RPC message.

    A log line in JSON does not count, even if it has an `error` or `id` field.
    """
    try:
        value = decode(line, [])
    except Failure as failure:
        if failure.reason != "invalid_json":
            raise
        return False
    return isinstance(value, dict) and ("jsonrpc" in value or value.keys() == {"id", "result"})


def _holds_answer(line: bytes) -> bool:
    """Return whether a JSON-RPC answer directly follows other output on the same line.

    A log line that only quotes an answer has a space before the JSON, and does not count.
    """
    text, brace, rest = line.partition(b"{")
    return bool(text.strip()) and not text.endswith(b" ") and b'"id"' in rest and _is_message(brace + rest)
