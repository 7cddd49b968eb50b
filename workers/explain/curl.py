"""Writes a shell command that repeats one request of a check with curl.

The command holds no secret, and reads each secret from a shell variable instead. A check's session has ended
by the time the command is run, so the command first starts a new session if it needs one.
"""

import json
import re
from shlex import quote

from muster_core.catalog.masking import basic_credentials, mask_url
from muster_core.records.explanation import Repeat
from muster_core.runtime.settings import Settings
from muster_core.text import printable
from workers.explain.mask import Mask
from workers.explain.steps import request_headers
from workers.probe import OwnerHeaders, Step, parse_url

_WIDTH = 104
_URL = '"${MCP_URL:?}"'
_READ_SESSION = """tr -d '\\r' | awk 'tolower($1) == "mcp-session-id:" { print $2 }'"""
_READ_ENDPOINT = (
    """tr -d '\\r' < "$stream" | sed -n '/^event: *endpoint/,$ s/^data: *//p' | head -n 1"""
    " | sed -E 's,^https?://[^/]*,,'"
)
_ENDPOINT_EVENT = re.compile(r"event: ?endpoint\s+data: ?(\S+)")


class Curl:
    """Builds a curl command that repeats one of the HTTP requests that a check made."""

    def __init__(self, url: str, owner: OwnerHeaders, mask: Mask, settings: Settings) -> None:
        self._typed = url
        self._endpoint = parse_url(url)
        self._owner = owner
        self._mask = mask
        self._variables: dict[str, str] = {}
        self._start = f"curl -sSgN --http1.1 --noproxy '*' --max-time {settings.check_timeout:g}"
        if settings.ca_file:
            self._start += f" --cacert {quote(printable(settings.ca_file))}"

    def repeat(self, step: Step, steps: list[Step]) -> Repeat:
        """Return the command that repeats `step`, preceded by the earlier `steps` that it needs."""
        before = steps[: steps.index(step)]
        stream = _last(before, "stream")
        if stream and step.name != "stream" and stream.succeeded and not stream.failure:
            lines = self._over_stream(stream, _handshake_for(step, before[before.index(stream) :]), step)
        elif handshake := _handshake_for(step, before):
            lines = self._in_session(handshake, step)
        else:
            lines = [self._curl(step, "-i")]
        return Repeat("\n".join(lines), self._variables)

    def _in_session(self, handshake: list[Step], step: Step) -> list[str]:
        """Return the shell lines that start a new session and then send the step's request in it."""
        jar = (
            ' -b "$jar" -c "$jar"'
            if "Cookie" in request_headers(step) and not self._owner.has("cookie")
            else ""
        )
        initialize, *rest = handshake
        if "Mcp-Session-Id" in request_headers(step):
            first = f"session=$({self._curl(initialize, f'-o /dev/null -D -{jar}')} \\\n  | {_READ_SESSION})"
        else:
            first = self._curl(initialize, f"-o /dev/null{jar}")
        return [
            *["jar=$(mktemp)"] * bool(jar),
            first,
            *(self._curl(earlier, f"-o /dev/null{jar}") for earlier in rest),
            self._curl(step, f"-i{jar}"),
        ]

    def _over_stream(self, stream: Step, handshake: list[Step], step: Step) -> list[str]:
        """Return the shell lines that open an HTTP+SSE stream and then post the step's request.

        Only the path is taken from the stream's endpoint event, so a server cannot send the command's
        requests to another host.
        """
        assert step.request is not None
        given = _ENDPOINT_EVENT.search(stream.excerpt.decode(errors="replace"))
        path = step.request.url.raw_path.decode()
        base = path.removesuffix(given[1]) if given and path.endswith(given[1]) else ""
        target = f'--request-target {quote(self._mask.text(base)) if base else ""}"$endpoint"'
        return [
            "stream=$(mktemp)",
            self._curl(stream, '-o "$stream"') + " &",
            """until grep -q '^data' "$stream" || ! kill -0 $!; do sleep 0.1; done""",
            f"endpoint=$({_READ_ENDPOINT})",
            *(self._curl(earlier, f"-o /dev/null {target}", at=stream) for earlier in handshake),
            self._curl(step, f"-i {target}", at=stream),
            'sleep 2; kill $! 2>/dev/null; cat "$stream"',
        ]

    def _curl(self, step: Step, options: str, at: Step | None = None) -> str:
        """Return one curl call for the step's request. With `at`, the call uses that step's URL instead."""
        request, place = step.request, (at or step).request
        assert request is not None and place is not None
        url = self._url(str(place.url))
        # Ask for compression if the reply was compressed, or a fault in the compression would not recur.
        compressed = " --compressed" * ("content-encoding" in step.headers)
        parts = [f"{self._start}{compressed} {options} {url}"]
        for name, value in request_headers(step).items():
            if header := self._header(name, value, url):
                parts.append(f"-H {header}")
        if request.content:
            message = json.loads(request.content)
            if isinstance(cursor := message.get("params", {}).get("cursor"), str):
                message["params"]["cursor"] = self._mask.text(cursor, len(cursor) * 8)
            parts.append(f"--data-raw {quote(json.dumps(message, separators=(',', ':')))}")
        lines = parts[:1]
        for part in parts[1:]:
            if len(lines[-1]) + len(part) < _WIDTH:
                lines[-1] += f" {part}"
            else:
                lines.append(part)
        return " \\\n  ".join(lines)

    def _header(self, name: str, value: str, url: str) -> str | None:
        """Return a header as a quoted shell word, or None if curl sets that header by itself."""
        if self._owner.headers.get(name) == value:
            return self._from_variable(name, f"the value of your {name} header")
        if name == "Authorization":
            return (
                None if url == _URL else self._from_variable(name, "Basic and the URL's user info in base64")
            )
        if name == "Mcp-Session-Id":
            return '"Mcp-Session-Id: $session"'
        if name in ("Host", "Accept-Encoding", "Content-Length", "Cookie"):
            return None
        if name == "Last-Event-ID":
            value = self._mask.text(value, 2048)
        return quote(printable(f"{name}: {value}"))

    def _from_variable(self, name: str, meaning: str) -> str:
        variable = "HEADER_" + re.sub(r"\W", "_", name.upper())
        self._variables[variable] = meaning
        return f'{quote(f"{name}: ")}"${{{variable}:?}}"'

    def _url(self, url: str) -> str:
        """Return the URL as a shell word, using the variable MCP_URL if the URL holds a secret."""
        is_typed, (place, _, query) = url == str(self._endpoint), url.partition("?")
        if mask_url(self._typed) == self._typed:
            return quote(printable(url if is_typed else self._mask.text(url, len(url) * 8)))
        keeps_query = query and query == self._endpoint.query.decode()
        if not (is_typed or keeps_query):
            return quote(printable(self._mask.url(url)))
        self._variables["MCP_URL"] = "the URL that you checked, with its " + (
            "user info" if basic_credentials(self._typed) else "secret"
        )
        return _URL if is_typed else quote(printable(self._mask.url(place)) + "?") + '"${MCP_URL#*[?]}"'


def _last(steps: list[Step], name: str) -> Step | None:
    return next((step for step in reversed(steps) if step.name == name), None)


def _handshake_for(step: Step, before: list[Step]) -> list[Step]:
    """Return the opening requests that a server expects before it will answer `step`."""
    initialize = _last(before, "initialize")
    if not initialize or step.name in ("initialize", "stream") or "Mcp-Method" in request_headers(step):
        return []
    notification = _last(before[before.index(initialize) :], "notifications/initialized")
    return [initialize, notification] if notification and notification.name != step.name else [initialize]
