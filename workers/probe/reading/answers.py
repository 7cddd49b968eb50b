"""Picks out the answer to our request from the JSON-RPC messages that a server sends."""

from collections.abc import Callable
from typing import Any

from muster_core.catalog.masking import Redactor
from workers.probe.clients.official import QUIRKS
from workers.probe.reading.json_text import decode
from workers.probe.reading.messages import read_error, read_result
from workers.probe.reading.reply_hashes import ReplyHasher
from workers.probe.steps import limits
from workers.probe.steps.answer import RpcResult
from workers.probe.steps.step import Step

OnProgress = Callable[[dict[str, Any]], object]
"""A function of this type is called with the unmasked parameters of each progress notification."""

_REQUESTS_ANSWERED = 3


class AnswerFinder:
    """Looks through a server's messages for the answer to one request, and notes what is odd about them."""

    def __init__(
        self, redactor: Redactor, on_progress: OnProgress | None, reply_hasher: ReplyHasher | None = None
    ) -> None:
        self.owed: list[dict[str, Any]] = []
        """These are our responses to the server's own requests, such as `ping`. The caller sends them."""
        self._redactor = redactor
        self._on_progress = on_progress
        self._reply_hasher = reply_hasher
        self._requests = 0

    def take(self, text: bytes, step: Step, request_id: int) -> bool:
        """Parse one JSON text from the server, and return whether it held the answer to `request_id`.

        The answer is stored on `step`, the record of that request. A result with the wrong id is stored too,
        in case no better one comes, but the method then returns False.
        """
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
                    note_in_own_stream(step, "stray_result")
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
            note_in_own_stream(step, "stray_event")
        return False

    def _read_result(self, value: Any, step: Step, text: bytes) -> RpcResult:
        reply_hash, known = None, False
        if self._reply_hasher and text and step.name == "tools/list":
            reply_hash = self._reply_hasher.of(text, step.modern)
            known = reply_hash == self._reply_hasher.known
        return read_result(value, step.name, self._redactor, step.modern, reply_hash, known)

    def _owe(self, method: Any, given: Any) -> None:
        """Queue a response to the server's own request: an empty result for `ping`, or else an error."""
        self._requests += 1
        if self._requests <= _REQUESTS_ANSWERED and len(str(given)) < 256:
            refusal = {"error": {"code": -32601, "message": "Method not found"}}
            self.owed.append(
                {"jsonrpc": "2.0", "id": given} | ({"result": {}} if method == "ping" else refusal)
            )


def note_in_own_stream(step: Step, quirk: str) -> None:
    """Record an oddity that some MCP clients reject, but only in an event stream that answers a POST.

    Clients tolerate the same oddity on the long-lived stream of the older HTTP+SSE transport.
    """
    if step.framing == "sse":
        step.note(quirk)


def _message_quirks(
    message: dict[str, Any], matches: bool, in_array: bool, irregular: list[str], framing: str | None
) -> list[str]:
    """Return the names of the oddities in a JSON-RPC result message that some official client rejects."""
    given, in_event = message.get("id"), framing != "json"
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
