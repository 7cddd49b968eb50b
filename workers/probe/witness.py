"""Asks, when a check has met silence, whether our own path worked. It contacts no third party unasked."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Coroutine
from math import inf
from typing import Any

from muster_core.catalog.endpoint import host_of, needs_resolver
from muster_core.method.tries import NO_CONTACT, SILENT, UNRESOLVED
from muster_core.records.check import Check
from workers.probe.net.resolver import Resolver

_FRESH_SECONDS = 2
"""For this long, an answer, or another check's reply, speaks for all checks of the batch."""

Question = Callable[[], Coroutine[Any, Any, bool | None]]


def is_silent(check: Check) -> bool:
    return check.outcome != "degraded" and check.first_byte_ms is None and check.reason in SILENT


class Witness:
    def __init__(self, resolver: Resolver, control_url: str, reach_control: Question) -> None:
        self._resolver = resolver
        self._control = reach_control if control_url else None
        self._control_is_named = needs_resolver(host_of(control_url))
        self._heard_at = self._resolved_at = -inf
        self._asked: dict[Question, tuple[float, asyncio.Task[bool | None]]] = {}

    async def attend(self, check: Check) -> None:
        """Sets `witnessed`, unless another check has just shown the same. Analytics sees those for itself."""
        if check.outcome == "unmeasured" or check.reason in NO_CONTACT:
            return
        # A forwarder such as Docker's says SERVFAIL when its upstream is away, and a cache may still
        # answer for other names. So nothing that was heard earlier speaks for it.
        cut_off = self._ask(self._resolver.is_cut_off, 0) if check.reason == "dns_failure" else None
        await self._find_witness(check)
        if cut_off and await cut_off:
            _blame_the_resolver(check, "the resolver fails for a new name too")

    async def _find_witness(self, check: Check) -> None:
        now, named, unresolved = time.monotonic(), check.dns_ms is not None, check.reason in UNRESOLVED
        if named and not unresolved and needs_resolver(host_of(check.url)):
            self._resolved_at = now
        if not is_silent(check):
            self._heard_at = now
        elif now - (self._resolved_at if unresolved else self._heard_at) > _FRESH_SECONDS:
            await self._vouch(check, unresolved)

    async def _vouch(self, check: Check, unresolved: bool) -> None:
        if self._control and (self._control_is_named or not unresolved):
            check.witnessed = bool(await self._ask(self._control, _FRESH_SECONDS))
        # The resolver says nothing about the way to a bare address, and less than a control URL about any.
        if check.witnessed or (self._control and not unresolved) or not needs_resolver(host_of(check.url)):
            return
        answers = await self._ask(self._resolver.knows_the_root, _FRESH_SECONDS)
        check.witnessed = bool(answers)
        if answers is False and check.reason == "dns_failure":
            _blame_the_resolver(check, "the resolver fails for the root zone too")

    def _ask(self, question: Question, fresh_seconds: float) -> Awaitable[bool | None]:
        asked_at, task = self._asked.get(question, (-inf, None))
        if not task or (task.done() and time.monotonic() - asked_at >= fresh_seconds):
            task = asyncio.create_task(question())
            self._asked[question] = (time.monotonic(), task)
        return asyncio.shield(task)


def _blame_the_resolver(check: Check, detail: str) -> None:
    check.outcome, check.reason, check.detail = "unmeasured", "resolver_unreachable", detail
    check.witnessed = False
