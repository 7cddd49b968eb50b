"""Speaks MCP over the older HTTP+SSE transport.

The client opens an event stream with GET. The stream's first event, `endpoint`, names a URL to which the
client posts its messages, and every answer comes back on the stream.
"""

import asyncio
from typing import Any

from workers.probe.clients.official import label_quirks
from workers.probe.judging import faults
from workers.probe.judging.observation import Observation
from workers.probe.mcp.handshake import Handshake
from workers.probe.net.urls import origin_of, parse_url
from workers.probe.reading.replies import ReplyReader
from workers.probe.sending.exchange import STREAM_HEADERS, Exchange
from workers.probe.steps.failure import Failure
from workers.probe.steps.step import Step

_ENDPOINT_SECONDS = 5
_OVERRULING_SECONDS = 1


class HttpSse(Handshake):
    """Makes the `initialize` handshake over HTTP+SSE."""

    era = "sse"
    _stream: ReplyReader

    def __init__(self, exchange: Exchange, expected: bool) -> None:
        """Prepare to open the stream.

        If the server is `expected` to use HTTP+SSE, its first event may take the whole timeout. Otherwise we
        wait five seconds for that event.
        """
        super().__init__(exchange)
        self.endpoint: str | None = None
        self._expected = expected
        self._url = exchange.url

    async def open(self) -> Step:
        """Open the event stream and read its `endpoint` event into `self.endpoint`. Return the step."""
        exchange, step = self.exchange, Step("stream")
        async with exchange.bounded(step) as deadline:
            incoming = await exchange.send(step, "GET", exchange.url, STREAM_HEADERS)
            if not step.succeeded or "html" in step.media_type:
                await exchange.reader(step, incoming).read_page()
            if step.succeeded and "html" in step.media_type:
                raise Failure("not_mcp", "a web page")
            if step.succeeded:
                if not self._expected:
                    deadline.shorten(exchange.clock.within(_ENDPOINT_SECONDS))
                self._stream = exchange.reader(step, incoming)
                self.endpoint = await self._stream.read_endpoint()
        if step.succeeded:
            # The TypeScript clients read this stream with another library, which accepts any Content-Type
            # that begins with the right type.
            odd = label_quirks(step.headers.get("content-type", ""), events=True)
            step.note(*(name for name in odd if name != "label_goes_on"))
            step.note(*["stream_not_200"] * (step.status != 200))
        if step.succeeded and "text/event-stream" not in step.media_type:
            step.failure = step.failure and Failure("not_mcp", "no event stream")
        elif step.succeeded and step.failure and step.failure.reason == "read_timeout":
            step.failure = Failure("no_endpoint_event", "the stream stayed silent")
        return step

    async def follow(self, stream: Step, deep: bool) -> Observation:
        """Make the handshake and list the tools at the URL that the stream's `endpoint` event named."""
        assert stream.request is not None and self.endpoint is not None
        observation = Observation(era="sse", framing="sse")
        try:
            self._url = parse_url(self.endpoint, stream.request.url)
        except Failure:
            return observation.fail(Failure("foreign_endpoint", "the endpoint event holds no URL"), stream)
        if origin_of(self._url) != origin_of(stream.request.url):
            return observation.fail(Failure("foreign_endpoint"), stream)
        initialize = await self.initialize()
        if faults.initialized(initialize):
            observation = await self.finish(initialize, deep)
        else:
            problem = faults.fault(initialize)
            if faults.lost_session(initialize) and faults.names_session(initialize):
                problem.reason = "session_lost"
            observation.fail(problem, initialize).spoke = True
        observation.read(stream)
        observation.framing = "sse"
        return observation

    async def call(self, method: str, params: dict[str, Any], until: float | None) -> Step:
        """POST a request, and read its answer from the event stream."""
        message, answer = self.exchange.request(method, params), Step(method, waiting_for="reply")

        async def listen() -> None:
            async with self.exchange.bounded(answer, until):
                await self._stream.read_answer(answer, message["id"], self.tell)

        # Some servers accept the POST only after we have read its whole answer from the stream.
        listening = asyncio.create_task(listen())
        try:
            step = await self.tell(message, until)
            if step.succeeded:
                # Clients never read the body of an accepted POST, so the stream outranks an error there.
                await asyncio.wait([listening], timeout=_OVERRULING_SECONDS if step.error else None)
            if step.succeeded and (answer.result or not step.error):
                await listening
                step.result, step.error = answer.result, answer.error
                step.note(*answer.quirks)
                step.failure, step.findings = answer.failure, answer.findings
                step.elapsed_ms = answer.elapsed_ms
        finally:
            listening.cancel()
            await asyncio.wait([listening])
        return step

    async def tell(self, message: dict[str, Any], until: float | None = None) -> Step:
        return await self.exchange.post(
            message, self._headers, url=self._url, until=until, expect_answer=False
        )
