"""Finds out whether a session still works on other connections than the one that opened it.

A balancer usually gives each connection to one replica of the server. A check that stays on one connection
therefore meets one replica, while a real client opens several connections and meets the others too. If the
replicas do not share their sessions, that client fails at random.

So a deep check sends `ping` in its session on a few new connections. If one of them is refused, the same
`ping` is sent on the session's own connection. An answer there shows that the session is alive and that the
server accepts `ping`, which leaves the connection as the only difference.
"""

import re
from collections import deque

from workers.probe.judging import faults
from workers.probe.judging.observation import Call, Observation
from workers.probe.net.transport import Transport
from workers.probe.reading.messages import METHOD_NOT_FOUND
from workers.probe.sending.exchange import Exchange
from workers.probe.steps.step import Step

NEW_CONNECTIONS = 7
"""If two replicas take connections at random, this many all reach the session's own once in 128 checks."""
_CONFIRMATIONS = 3
"""A balancer that places each request anew may need a few tries to reach the session's own replica."""
_PING_SECONDS = 2
_ALL_SECONDS = 8
_SPARED_REQUESTS = 3
"""This much of a server's rate limit is left unused, so that the session can still be ended."""
_REMAINING = re.compile(r"(?:^|\b(?:remaining|r)=)([0-9]{1,9})\b")


async def try_other_replicas(
    exchange: Exchange, transport: Transport, observation: Observation, addresses: list[str]
) -> None:
    """Use the check's session on new connections, and add a warning if only some of them know it.

    The connections go to the host's `addresses` in turn. The check's outcome never changes, so that deep and
    routine checks count alike towards uptime.
    """
    if not ((call := observation.call_in_session) and observation.outcome == "up"):
        return
    until = exchange.clock.within(min(_ALL_SECONDS, exchange.clock.remaining / 2))
    if not await _refused_elsewhere(exchange, transport, call, deque(addresses), until):
        return
    for _ in range(_CONFIRMATIONS):
        if not (step := await _ping(exchange, call, until)):
            return
        # A server without `ping` shows that it knows the session by saying that it has no such method.
        if step.result or (
            step.error and step.error.code == METHOD_NOT_FOUND and not faults.names_session(step)
        ):
            observation.findings.add("sessions_not_shared")
            return


async def _refused_elsewhere(
    exchange: Exchange, transport: Transport, call: Call, addresses: deque[str], until: float
) -> bool:
    """Return whether a request in the session was refused on a new connection."""
    tries = crashes = 0
    while addresses and tries < NEW_CONNECTIONS * (1 + crashes):
        tries += 1
        with transport.new_connection(address := addresses.popleft()):
            step = await _ping(exchange, call, until)
        if step is None:
            break
        # Some servers crash on an unknown session, but one 500 may have any cause, so we look for another.
        crashes += step.status == 500
        if faults.disowns_session(step) or crashes == 2:
            return True
        if step.status and not (step.failure and step.failure.reason == "read_timeout"):
            addresses.append(address)
    return False


async def _ping(exchange: Exchange, call: Call, until: float) -> Step | None:
    """Send `ping`, or return None if the time is up or the server's rate limit is nearly reached."""
    if exchange.retry_after is not None or exchange.clock.now() >= until or _near_limit(exchange.steps[-1]):
        return None
    return await call("ping", {}, min(until, exchange.clock.within(_PING_SECONDS)))


def _near_limit(step: Step) -> bool:
    """Return whether the reply's headers say that the server will take only a few more requests."""
    texts = (
        step.headers.get(name, "") for name in ("ratelimit", "ratelimit-remaining", "x-ratelimit-remaining")
    )
    return any(int(left) <= _SPARED_REQUESTS for text in texts for left in _REMAINING.findall(text))
