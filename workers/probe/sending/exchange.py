"""Sends all the HTTP requests of one check, and records each request and its reply as a `Step`."""

import asyncio
import time
import warnings
from typing import Any
from urllib.parse import urljoin

import httpx
import msgspec

from muster_core.catalog.masking import Redactor, basic_credentials, mask_url
from muster_core.text import printable
from workers.probe.clients.official import ACCEPT_ENCODING, TYPESCRIPT_REDIRECTS, redirect_quirks
from workers.probe.judging.faults import retry_after
from workers.probe.net.client import CLIENT
from workers.probe.net.response import RawResponse
from workers.probe.net.transport import Transport
from workers.probe.net.urls import origin_of, parse_url, redirect_from
from workers.probe.reading.answers import AnswerFinder, OnProgress
from workers.probe.reading.body import Body
from workers.probe.reading.replies import ReplyReader
from workers.probe.reading.reply_hashes import ReplyHasher
from workers.probe.responders.refusals import who_refused
from workers.probe.sending.credentials import OwnerHeaders
from workers.probe.steps import limits
from workers.probe.steps.clock import Clock
from workers.probe.steps.step import Step
from workers.probe.steps.step_timeout import StepTimeout

Headers = dict[str, str]
STREAM_HEADERS = {"Accept": "text/event-stream"}
POST_HEADERS = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}

_REDIRECTS = {
    301: "redirect_changes_method",
    302: "redirect_changes_method",
    303: "redirect_changes_method",
    307: "redirected",
    308: "redirected",
}
_REFUSAL_BODY_SECONDS = 2
_RESUMPTIONS = 3

# The cookie jar prints a traceback that quotes the server for a malformed expiry date.
warnings.filterwarnings("ignore", "http.cookiejar bug")


class Exchange:
    """Holds the HTTP conversation of one check: its steps, cookies, credentials and deadline.

    `post`, `get` and `document` do not raise network errors or timeouts, but record them on the step.
    """

    def __init__(
        self,
        url: str,
        transport: Transport | None,
        clock: Clock,
        user_agent: str,
        owner: OwnerHeaders | None = None,
    ) -> None:
        """Prepare to send one check's HTTP requests to the URL. Nothing connects yet.

        `transport` may be None only in a subclass that overrides `post` and sends no HTTP.
        """
        self.url = parse_url(url)
        self.clock = clock
        self.redactor = owner.redactor(url) if owner else Redactor(url)
        self.steps: list[Step] = []
        self.findings: set[str] = set()
        self.redirect_target: str | None = None
        self.retry_after: float | None = None
        self.on_progress: OnProgress | None = None
        self.reply_hasher: ReplyHasher | None = None
        self._transport = transport
        self._cookies = httpx.Cookies()
        self._headers = {"User-Agent": user_agent, "Accept-Encoding": ACCEPT_ENCODING}
        self._credentials = basic_credentials(url)
        self._owner = owner
        self._last_id = 0

    def request(self, method: str, params: dict[str, Any]) -> dict[str, Any]:
        """Build a JSON-RPC request with the next id. Nothing is sent."""
        self._last_id += 1
        return {"jsonrpc": "2.0", "id": self._last_id, "method": method, "params": params}

    async def post(
        self,
        message: dict[str, Any],
        headers: Headers,
        *,
        url: httpx.URL | None = None,
        until: float | None = None,
        expect_answer: bool = True,
    ) -> Step:
        """POST a JSON-RPC message, read its reply, and return the step.

        Without `expect_answer`, as for a notification, the body is waited for only if the status is not 2xx.
        """
        step = Step(message.get("method", "response"), modern="Mcp-Method" in headers)
        reader = None

        async def respond(response: dict[str, Any]) -> None:
            await self.post(response, headers | _session_of(step), url=url, expect_answer=False)

        async with self.bounded(step, until) as deadline:
            incoming = await self.send(step, "POST", url or self.url, POST_HEADERS | headers, message)
            try:
                if not step.succeeded:
                    deadline.shorten(self.clock.within(_REFUSAL_BODY_SECONDS))
                wanted = expect_answer or not step.succeeded or (incoming.complete and "id" in message)
                if step.status == 429:
                    await self.reader(step, incoming).read_page()
                elif wanted:
                    reader = self.reader(step, incoming)
                    await reader.read_reply(step, message.get("id", 0), respond)
            finally:
                self.release(step, incoming)

        # A server may close a stream early, and deliver the answer to a client that comes back for the rest.
        for _ in range(_RESUMPTIONS):
            if step.result or step.error or not (step.succeeded and reader and reader.last_event_id):
                break
            if not step.failure or step.failure.reason not in ("empty_response", "connection_reset"):
                break
            resumed, earlier, reader = Step("resume"), reader, None
            async with self.bounded(resumed, until):
                await asyncio.sleep(min(earlier.retry_seconds, self.clock.remaining / 2))
                position = {"Last-Event-ID": (earlier.last_event_id or b"").decode()}
                incoming = await self.send(
                    resumed, "GET", self.url, STREAM_HEADERS | headers | _session_of(step) | position
                )
                if resumed.succeeded:
                    reader = self.reader(resumed, incoming)
                    await reader.read_answer(step, message["id"], respond)
        if step.result or step.error:
            step.failure = None
        return step

    async def get(
        self, name: str, url: httpx.URL, accept: str, until: float | None = None, follow: bool = True
    ) -> tuple[Step, bytes]:
        """GET a small document without the check's credentials, and return the step and the body."""
        return await self.document(name, url, {"Accept": accept}, None, until, follow)

    async def document(
        self,
        name: str,
        url: httpx.URL,
        headers: Headers,
        form: bytes | None,
        until: float | None = None,
        follow: bool = False,
    ) -> tuple[Step, bytes]:
        """Request a small document that is not an MCP message, and return the step and the body.

        The request is a POST if there is a `form`, and otherwise a GET. The check's credentials are not sent,
        and the body is cut at `limits.DOCUMENT_BYTES`.
        """
        step, data = Step(name), bytearray()
        async with self.bounded(step, until):
            incoming = await self.send(
                step, "POST" if form else "GET", url, headers, form, aside=True, follow=follow
            )
            body = Body(incoming, step, self.clock)
            while len(data) < limits.DOCUMENT_BYTES and (part := await body.read()):
                data += part
            self.release(step, incoming)
        return step, bytes(data[: limits.DOCUMENT_BYTES])

    def bounded(self, step: Step, until: float | None = None) -> StepTimeout:
        """Return an `async with` block that times out by `until`, and records any failure on the step."""
        return StepTimeout(step, min(until or self.clock.deadline, self.clock.deadline))

    async def send(
        self,
        step: Step,
        method: str,
        url: httpx.URL,
        headers: Headers,
        message: dict[str, Any] | bytes | None = None,
        *,
        aside: bool = False,
        follow: bool = True,
    ) -> RawResponse:
        """Send one request, follow the redirects that are safe to follow, and read the reply's headers.

        Set `aside` for a request that is not part of the MCP conversation, such as one for OAuth metadata. It
        then carries no credentials, and its redirects are not reported as the server's problems. This method
        raises on failure, so call it inside `bounded`, which records the failure on the step.
        """
        self.steps.append(step)
        content = msgspec.json.encode(message) if isinstance(message, dict) else message or b""
        followed: list[httpx.URL] = []
        while True:
            sent = {"Host": url.netloc.decode()} | self._headers | headers
            inside = not aside and (url is self.url or self._is_own(url))
            if self._credentials and inside:
                sent["Authorization"] = f"Basic {self._credentials}"
            if self._owner and inside:
                sent |= self._owner.headers
            step.request = request = httpx.Request(
                method, url, headers=httpx.Headers(sent, encoding="latin-1"), content=content
            )
            # A cookie may repeat an owner's secret header, and cookies ignore ports. So with such headers,
            # cookies go only where the credentials go.
            if self._cookies and (inside or not (self._owner and self._owner.headers)):
                self._cookies.set_cookie_header(request)
            request.extensions = {"transport": self._transport, "step": step, "timeout": None}
            response = await CLIENT.send(request, stream=True)
            if response.headers:
                self._cookies.extract_cookies(response)
            incoming: RawResponse = response.extensions["incoming"]
            # httpx wraps the stream in a reference cycle. Replacing the wrapper frees the memory sooner.
            response.stream = incoming
            step.status, step.headers = incoming.status, incoming.headers
            step.note(*incoming.quirks)
            if step.status == 429:
                self.retry_after = max(self.retry_after or 0, retry_after(step, time.time()))
            location = step.headers.get("location")
            if step.status not in _REDIRECTS or location is None:
                return incoming

            location = location.encode("latin-1").decode(errors="replace")
            # A redirect to a sign-in page or a bot wall is itself the answer, and is not followed.
            closed = not aside and who_refused(step, step.status)
            target = redirect_from(url, location) if follow and not closed else None
            # A server may send us back to a URL once, with a cookie. A third visit would be a loop.
            if len(followed) == limits.REDIRECTS or (target and followed.count(target) == 2):
                target = None
            if not aside and method != "DELETE" and not (target and self.redirect_target):
                self.redirect_target = self._masked(url, location)
            if target is None:
                return incoming
            if not aside and method != "DELETE":
                self.findings.add(_REDIRECTS[step.status] if method == "POST" else "redirected")
                step.note(*redirect_quirks(method, step.status, origin_of(url), origin_of(target)))
                if len(followed) == TYPESCRIPT_REDIRECTS:
                    step.note("many_redirects")
            self.release(step, incoming)
            hop = Step(
                step.name, step.request, "reply", status=step.status, headers={"location": location[:2048]}
            )
            self.steps.insert(self.steps.index(step), hop)
            followed.append(target)
            step.status, step.headers, url = None, {}, target

    def reader(self, step: Step, incoming: RawResponse) -> ReplyReader:
        """Return a reader for the body of this response."""
        finder = AnswerFinder(self.redactor, self._progress, self.reply_hasher)
        return ReplyReader(Body(incoming, step, self.clock), self.clock, finder)

    def release(self, step: Step, incoming: RawResponse) -> None:
        """Let the response's connection be reused, once the caller has finished with the response."""
        if step.request and self._transport:
            self._transport.release(step.request, incoming)

    def _progress(self, params: dict[str, Any]) -> None:
        if self.on_progress:
            self.on_progress(params)

    def _is_own(self, url: httpx.URL) -> bool:
        """Return whether the check's credentials may be sent to this URL.

        They may go to the endpoint's own origin, and from `http://host` to `https://host` on the default
        ports.
        """
        own, target = origin_of(self.url), origin_of(url)
        return target == own or (own, target) == (("http", own[1], 80), ("https", own[1], 443))

    def _masked(self, url: httpx.URL, location: str) -> str:
        """Return a redirect's target as it may be stored: absolute, without secrets, and short."""
        location = self.redactor.shorten(location, 2048).partition("#")[0]
        try:
            location = urljoin(str(url), location)
        except ValueError:
            return "an invalid URL"
        return printable(mask_url(self.redactor.shorten(location, 2048)))[:500]


def _session_of(step: Step) -> Headers:
    """Return the header for the session that a reply to `initialize` is opening, if there is one.

    Requests that are made before that reply is complete need the header already.
    """
    session = step.headers.get("mcp-session-id") if step.name == "initialize" else None
    return {"Mcp-Session-Id": session} if session else {}
