"""Ends every session that a server opened for a check, so that checks do not use up the server's memory.

A session is ended with DELETE, even if the request that opened it failed. The one exception is a server that
may run the Python SDK 1.8.0 to 1.9.4. DELETE breaks those for all their clients, so their sessions are left
open.

If a server's replicas do not share their sessions, only one of them can end a session. A DELETE that another
replica refuses is therefore sent again, on a new connection.
"""

import re

from workers.probe.clients import versions
from workers.probe.judging.faults import disowns_session
from workers.probe.sending.exchange import POST_HEADERS, Exchange, Headers
from workers.probe.steps.step import Step

_DELETE_SECONDS = 2
_MOST_SESSIONS = 16
_REPEATS, _DEEP_REPEATS = 3, 16
"""A routine and a deep check repeat at most this many DELETEs, in search of the right replicas."""
_PYTHON_SESSION = re.compile(r"[0-9a-f]{32}")


def may_end(session: str, version: str | None) -> bool:
    """Return whether it is safe to end this session with DELETE.

    It is not safe if the session id looks like the Python SDK's, and the protocol `version` that the server
    agreed to is old or unknown.
    """
    return not (
        _PYTHON_SESSION.fullmatch(session) and (version is None or version in versions.OF_FRAGILE_PYTHON)
    )


class Sessions:
    """Finds the sessions that were opened during one check, and ends them."""

    def __init__(self, exchange: Exchange, known_safe_to_end: bool = False, deep: bool = False) -> None:
        """Prepare to end the MCP sessions that the server opens for the requests in `exchange`.

        DELETE crashes some old servers. `known_safe_to_end` says that an earlier check found it to be safe
        for this server, which counts only if this check does not learn the server's protocol version.
        """
        self.left: bool | None = None
        """After `end`, this says whether a session was left open.

        It is None if no session was left open, but the server never answered `initialize` either.
        """
        self._exchange = exchange
        self._known_safe_to_end = known_safe_to_end
        self._repeats = _DEEP_REPEATS if deep else _REPEATS
        self._final_deadline = exchange.clock.deadline
        self._reserved_seconds = min(0.5, exchange.clock.timeout / 20)

    def adopt(self, version: str, headers: Headers) -> None:
        """Note that `initialize` succeeded, and if it opened a session, keep some time back for ending it.

        `headers` are those that later requests will carry, and show whether there is a session id.
        """
        self.left = False
        if "Mcp-Session-Id" in headers:
            # Keep a moment back, so that a check that runs out of time ends its session within the timeout.
            self._exchange.clock.deadline = self._final_deadline - self._reserved_seconds

    async def end(self) -> None:
        """Send DELETE for each session that is still open and safe to end."""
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
        repeats = self._repeats if any(map(_disowned, exchange.steps)) else 0
        if repeats:
            until = clock.within(2 * _DELETE_SECONDS)
        while to_end:
            step, share = Step("delete"), (until - clock.now()) / min(2, len(to_end))
            session = to_end.pop(0)
            async with exchange.bounded(step, clock.within(share)):
                named = headers | {"Mcp-Session-Id": session}
                exchange.release(step, await exchange.send(step, "DELETE", exchange.url, named))
            if repeats and _may_be_elsewhere(session, exchange.steps):
                # The refusal closes the connection, so the next try may reach another replica.
                repeats -= 1
                to_end.insert(0, session)
        clock.deadline = self._final_deadline


def _still_open(steps: list[Step]) -> list[str]:
    """Return the ids of the sessions that were opened and not yet deleted.

    Sessions from `initialize` come first, because they hold the most memory on the server.
    """
    giving = sorted(
        (step for step in steps if step.headers.get("mcp-session-id") and not _deletes(step)),
        key=lambda step: step.name != "initialize",
    )
    ended = {step.request.headers.get("mcp-session-id") for step in steps if step.request and _deletes(step)}
    given = dict.fromkeys(step.headers["mcp-session-id"] for step in giving)
    return [session for session in given if session not in ended][:_MOST_SESSIONS]


def _disowned(step: Step) -> str | None:
    """Return the session that the request named, if the server did not seem to know it."""
    session: str | None = step.request.headers.get("mcp-session-id") if step.request else None
    return session if session and disowns_session(step) else None


def _may_be_elsewhere(session: str, steps: list[Step]) -> bool:
    """Return whether the last step, a DELETE of this session, may have been refused by the wrong replica.

    A session that came with a refusal is ended on that refusal's connection, and its server has often dropped
    it already. It is sought elsewhere only if requests went astray even on their session's own connection.
    """
    if not _disowned(steps[-1]):
        return False
    used = any(_disowned(step) == session and not _deletes(step) for step in steps)
    return used or any(_disowned(step) not in (None, session) and step.name != "ping" for step in steps)


def _deletes(step: Step) -> bool:
    return step.request is not None and step.request.method == "DELETE"


def _version_agreed(steps: list[Step]) -> str | None:
    """Return the newest protocol version that the server has shown it speaks, or None if it showed none."""
    results = [(step.name, step.result) for step in steps if step.result]
    agreed = [result.version for name, result in results if name == "initialize" and result.version]
    return max(agreed, default=versions.MODERN if any(result.typed for _, result in results) else None)
