"""Tests whether our own network worked when a check failed, so that no server is blamed for our outage.

A witness is something that answers at the time of the failure. It is the control URL, which the operator has
chosen as one that always answers, or else our DNS resolver. Nothing else is contacted.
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
"""Proof that our own network works, such as any server's reply, is reused for this many seconds."""

_Answer = TypeVar("_Answer")
Question = Callable[[], Coroutine[Any, Any, _Answer]]


class ControlReply(NamedTuple):
    """Describes the reply from the control URL, a reliable URL that we request to test our own network.

    The reply may have come from a captive portal, such as a hotel's sign-in page, in place of that URL.
    """

    status: int
    fingerprint: int
    """A hash of the reply, which is never 0. It ignores digits, so a changing timestamp does not alter it."""
    genuine: bool
    """Whether the reply cannot be a captive portal's.

    That is true of a 2xx that came over verified TLS or is not a web page.
    """

    @classmethod
    def of(cls, step: Step, body: bytes, *, verified: bool) -> Self | None:
        """Summarise the reply to the request that tests our own network, or return None if none came."""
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
    """Tests whether our own network works, so that a server is not blamed for our outage.

    It asks our DNS resolver and the control URL, which the operator has chosen as one that always answers.
    Checks that run at about the same time share the answers.
    """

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
        """Record on a finished check whether our own network was working at the time.

        The evidence comes from our DNS resolver and from the control URL, which the operator has chosen as
        one that always answers. `check.witnessed` says that one of them answered. It is left unset if another
        check has just had a reply, because that stored reply is proof enough. If our resolver turns out to be
        broken, the check becomes `unmeasured`.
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
        """Request the control URL, which tests our own network, and record its reply on the check.

        This is done for a check whose result a fault in our network could have caused. It is also done for
        the first check in a batch that certainly passed, so that the analysis learns what the control URL's
        normal reply looks like.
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
        """Set `check.witnessed` if our own network worked at the time when the server gave no reply.

        The proof is a reply from the operator's always-on control URL, or else from our DNS resolver.
        """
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
        """Run `question`, a test of our own network, and return its result to be awaited.

        If the same test is still running, or was started within `fresh_seconds`, its result is reused.
        """
        asked_at, task = self._asked.get(question, (-inf, None))
        if not task or (task.done() and time.monotonic() - asked_at >= fresh_seconds):
            task = asyncio.create_task(question())
            self._asked[question] = (time.monotonic(), task)
        return asyncio.shield(task)


def _blame_the_resolver(check: Check, detail: str) -> None:
    check.outcome, check.reason, check.detail = "unmeasured", "resolver_unreachable", detail
    check.witnessed, check.control_reply, check.control_genuine = False, None, False
