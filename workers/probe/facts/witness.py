"""Tests whether our own network worked when a check failed, so that no server is blamed for our outage.

A witness is something that answers at the time of the failure: the operator's control URL, or else our DNS
resolver. Nothing else is contacted.
"""

import asyncio
import time
import zlib
from collections.abc import Awaitable, Callable, Coroutine
from math import inf
from typing import Any, NamedTuple, Self, TypeVar

from muster_core.catalog.endpoint import host_of, needs_resolver
from muster_core.method.tries import NO_CONTACT, SILENT, UNRESOLVED
from muster_core.records.check import PASSING, Check
from workers.probe.net.resolver import Resolver
from workers.probe.steps.step import Step

_FRESH_SECONDS = 2
"""For this long, a witness's answer or a reply to another check counts for all the checks of the batch."""

_Answer = TypeVar("_Answer")
Question = Callable[[], Coroutine[Any, Any, _Answer]]


class ControlReply(NamedTuple):
    """Describes the reply to a request for the control URL.

    The reply may have come from a captive portal, such as a hotel's sign-in page, in place of that URL.
    """

    status: int
    fingerprint: int
    """This hash ignores digits, so replies that differ only in a timestamp share it. It is never 0."""
    genuine: bool
    """This is True for a 2xx that came over verified TLS or is not a web page, which a portal would not send.
    """

    @classmethod
    def of(cls, step: Step, body: bytes, *, verified: bool) -> Self | None:
        """Describe the reply in the step, or return None if the control URL did not reply."""
        if step.status is None:
            return None
        head = [step.headers.get(name) for name in ("server", "content-type", "location")]
        text = (ascii(head).encode() + body).translate(None, b"0123456789")
        is_page = "html" in step.media_type or body.lstrip().startswith(b"<")
        return cls(
            step.status, zlib.crc32(text, step.status) | 1, step.succeeded and (verified or not is_page)
        )


def is_silent(check: Check) -> bool:
    """Return whether the check failed without any HTTP reply, so that our network could be the cause."""
    return check.outcome != "degraded" and check.first_byte_ms is None and check.reason in SILENT


class Witness:
    """Asks the control URL and the DNS resolver whether our network works. A batch shares the answers."""

    def __init__(
        self, resolver: Resolver, control_url: str, reach_control: Question[ControlReply | None]
    ) -> None:
        self._resolver = resolver
        self._control = reach_control if control_url else None
        self._control_is_named = needs_resolver(host_of(control_url))
        self._heard_at = self._resolved_at = -inf
        self._has_sample = False
        self._asked: dict[Question[Any], tuple[float, asyncio.Task[Any]]] = {}

    async def record_on(self, check: Check) -> None:
        """Record on the check what the control URL and the DNS resolver say about our own network.

        `check.witnessed` is left unset if another check has just had a reply, because the analysis sees that
        reply for itself. If our resolver turns out to be broken, the check becomes `unmeasured`.
        """
        if check.reason in NO_CONTACT:
            return
        if check.outcome == "unmeasured":
            # A refusal by a web filter on our side is unmeasured. The control URL's reply is still needed,
            # because many such refusals can look like a captive portal.
            if check.first_byte_ms is not None:
                await self._ask_control(check)
            return
        # A DNS forwarder such as Docker's says SERVFAIL when it cannot reach its upstream server, while its
        # cache may still answer for other names. So earlier answers prove nothing, and we ask anew.
        cut_off = self._ask(self._resolver.is_cut_off, 0) if check.reason == "dns_failure" else None
        now, named, unresolved = time.monotonic(), check.dns_ms is not None, check.reason in UNRESOLVED
        if named and not unresolved and needs_resolver(host_of(check.url)):
            self._resolved_at = now
        if not is_silent(check):
            self._heard_at = now
        unheard = now - (self._resolved_at if unresolved else self._heard_at) > _FRESH_SECONDS
        await self._ask_control(check)
        if is_silent(check) and unheard:
            await self._vouch(check, unresolved)
        if cut_off and await cut_off:
            _blame_the_resolver(check, "the resolver fails for a new name too")

    async def _ask_control(self, check: Check) -> None:
        """Record the control URL's reply on the check, if the reply could help to judge the check.

        The reply is needed for a check that our network could have spoilt. It is also needed for the batch's
        first certain pass, from which the analysis learns what the normal reply looks like.
        """
        if not self._control or (check.reason in UNRESOLVED and not self._control_is_named):
            return
        is_sure = check.outcome in ("up", "degraded") or (
            check.tls_version and check.first_byte_ms is not None
        )
        if is_sure and (self._has_sample or check.outcome not in PASSING):
            return
        self._has_sample |= bool(is_sure)
        if reply := await self._ask(self._control, _FRESH_SECONDS):
            check.control_reply = reply.fingerprint
            # A portal that answers for every server would give the control URL the same status.
            check.control_genuine = reply.genuine and reply.status not in check.statuses[:1]

    async def _vouch(self, check: Check, unresolved: bool) -> None:
        """Set `check.witnessed` if the control URL, or else the resolver, shows that our network works."""
        check.witnessed = check.control_reply is not None
        # The resolver is no witness for a URL with a bare IP address. If there is a control URL, the resolver
        # is a witness only for failures of DNS.
        if check.witnessed or (self._control and not unresolved) or not needs_resolver(host_of(check.url)):
            return
        answers = await self._ask(self._resolver.knows_the_root, _FRESH_SECONDS)
        check.witnessed = bool(answers)
        if answers is False and check.reason == "dns_failure":
            _blame_the_resolver(check, "the resolver fails for the root zone too")

    def _ask(self, question: Question[_Answer], fresh_seconds: float) -> Awaitable[_Answer]:
        """Ask the question, or share an answer that is pending or was requested within `fresh_seconds`."""
        asked_at, task = self._asked.get(question, (-inf, None))
        if not task or (task.done() and time.monotonic() - asked_at >= fresh_seconds):
            task = asyncio.create_task(question())
            self._asked[question] = (time.monotonic(), task)
        return asyncio.shield(task)


def _blame_the_resolver(check: Check, detail: str) -> None:
    check.outcome, check.reason, check.detail = "unmeasured", "resolver_unreachable", detail
    check.witnessed, check.control_reply, check.control_genuine = False, None, False
