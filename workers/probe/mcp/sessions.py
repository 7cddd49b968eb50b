"""Ends every session that an exchange was given, whichever reply gave it and however that request ended.

DELETE crashes the Python SDK 1.8.0 to 1.9.4 for all its clients, so their sessions alone are left open.
"""

import re

from workers.probe.clients import versions
from workers.probe.sending.exchange import POST_HEADERS, Exchange, Headers
from workers.probe.steps.step import Step

_DELETE_SECONDS = 2
_MOST_SESSIONS = 16
_PYTHON_SESSION = re.compile(r"[0-9a-f]{32}")


def may_end(session: str, version: str | None) -> bool:
    """False if the server may be one that DELETE crashes. `version` is the one that it agreed to, if any."""
    return not (
        _PYTHON_SESSION.fullmatch(session) and (version is None or version in versions.OF_FRAGILE_PYTHON)
    )


class Sessions:
    def __init__(self, exchange: Exchange, known_safe_to_end: bool = False) -> None:
        """`known_safe_to_end` is from an earlier check. It counts only if this one learns no version."""
        self.left: bool | None = None
        """Whether one stays open after `end`. None if none does, but the server was never initialized."""
        self._exchange = exchange
        self._known_safe_to_end = known_safe_to_end
        self._final_deadline = exchange.clock.deadline
        self._reserved_seconds = min(0.5, exchange.clock.timeout / 20)

    def adopt(self, version: str, headers: Headers) -> None:
        """Note a successful `initialize`, and the headers that later requests carry."""
        self.left = False
        if "Mcp-Session-Id" in headers:
            # Keep a moment back, so that a check that runs out of time ends its session within the timeout.
            self._exchange.clock.deadline = self._final_deadline - self._reserved_seconds

    async def end(self) -> None:
        exchange, clock = self._exchange, self._exchange.clock
        clock.deadline = self._final_deadline
        if not (given := _still_open(exchange.steps)):
            return
        agreed = _version_agreed(exchange.steps)
        trusted = agreed is None and self._known_safe_to_end
        to_end = [session for session in given if trusted or may_end(session, agreed)]
        if len(to_end) < len(given):
            self.left = True

        headers = {"Accept": POST_HEADERS["Accept"]}
        if agreed and agreed.isascii():
            headers["MCP-Protocol-Version"] = agreed
        # No time was kept back for a session whose handshake never finished.
        clock.deadline = max(self._final_deadline, clock.now() + self._reserved_seconds)
        until = clock.within(_DELETE_SECONDS)
        for done, session in enumerate(to_end):
            step, share = Step("delete"), (until - clock.now()) / min(2, len(to_end) - done)
            async with exchange.bounded(step, clock.within(share)):
                named = headers | {"Mcp-Session-Id": session}
                exchange.release(step, await exchange.send(step, "DELETE", exchange.url, named))
        clock.deadline = self._final_deadline


def _still_open(steps: list[Step]) -> list[str]:
    """Those of `initialize` first, as they hold the most."""
    giving = sorted(
        (step for step in steps if step.headers.get("mcp-session-id") and not _deletes(step)),
        key=lambda step: step.name != "initialize",
    )
    ended = {step.request.headers.get("mcp-session-id") for step in steps if step.request and _deletes(step)}
    given = dict.fromkeys(step.headers["mcp-session-id"] for step in giving)
    return [session for session in given if session not in ended][:_MOST_SESSIONS]


def _deletes(step: Step) -> bool:
    return step.request is not None and step.request.method == "DELETE"


def _version_agreed(steps: list[Step]) -> str | None:
    """The newest that the server showed itself to speak."""
    results = [(step.name, step.result) for step in steps if step.result]
    agreed = [result.version for name, result in results if name == "initialize" and result.version]
    return max(agreed, default=versions.MODERN if any(result.typed for _, result in results) else None)
