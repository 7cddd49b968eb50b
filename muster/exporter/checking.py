"""Decides whether a scrape gets a new check of its target, and makes that check.

A check does not belong to the scrape that started it. It waits for its host's turn and then has its whole
timeout, even if the scrape cannot wait so long. So a server is never blamed for our queue, and its session is
always ended. A scrape that cannot wait gets the target's previous result, if that is recent.
"""

import asyncio
import logging
import time
from collections import Counter
from dataclasses import dataclass, field
from math import inf

from cachetools import LRUCache

from dispatcher.planning.hints import Hint
from muster.exporter.own_list import OwnList, Server
from muster.exporter.pacing import NoOtherHosts, Pacer
from muster.exporter.series import Reading, advice_for, reading_of, unmeasured
from muster_core.catalog.endpoint import host_of
from muster_core.catalog.masking import mask_url
from muster_core.method.tries import UNRESOLVED
from muster_core.records.check import PASSING
from muster_core.records.jobs import Job
from muster_core.runtime.settings import Settings
from workers.probe import Prober, ProbeResult

MOST_TARGETS = 5_000
"""The exporter remembers this many targets, and forgets the one that was scraped longest ago."""
MOST_PENDING = 1_000
"""At most this many checks run or wait for a turn.

Once half as many do, only a host that has none of them gets another, so that a crowded host leaves room.
"""
REPEAT_SECONDS = 300
"""A result stands in for a late check for this long, which is as long as Prometheus shows a sample."""
SPARE_SECONDS = 600
"""A server is left alone for this long after it has kept a check's session open."""

log = logging.getLogger(__name__)


@dataclass(slots=True)
class _Target:
    """Holds what is remembered about one server. Times are on the monotonic clock."""

    masked_url: str
    host: str
    hint: Hint = field(default_factory=Hint)
    last: Reading | None = None
    last_at: float = -inf
    spared_until: float = -inf


class Checker:
    """Checks the targets of scrapes, and remembers enough of each to make its next check a routine one."""

    def __init__(self, settings: Settings, prober: Prober, own_list: OwnList) -> None:
        self._prober, self._own_list = prober, own_list
        self._has_control = bool(settings.control_url)
        self._pacer = Pacer(1 / settings.host_rate)
        self._others = NoOtherHosts()
        self._targets: LRUCache[Server, _Target] = LRUCache(MOST_TARGETS)
        self._throttled_until: LRUCache[str, float] = LRUCache(MOST_TARGETS)
        """The end of each URL's Retry-After, which holds for every login."""
        self._pending: dict[Server, asyncio.Task[Reading]] = {}
        self._pending_at: Counter[str] = Counter()
        self._waiting: set[asyncio.Task[Reading] | None] = set()
        """The pending checks that have sent nothing yet."""
        self._passed_at = -inf
        self._is_closed = False

    async def read(self, server: Server, timeout: float, patience: float) -> tuple[Reading, float]:
        """Return a result for the server within `patience` seconds, and the result's age in seconds.

        A new check may take `timeout` seconds. Scrapes that overlap share one check.
        """
        if (target := self._targets.get(server)) is None:
            target = self._targets[server] = _Target(mask_url(server.url), host_of(server.url))
        now = time.monotonic()
        if target.last and now < target.spared_until:
            return target.last, now - target.last_at
        if now < self._throttled_until.get(server.url, -inf) or self._pacer.on_hold(target.host):
            return unmeasured("throttled"), 0
        most = MOST_PENDING // 2 if target.host in self._pending_at else MOST_PENDING
        if server not in self._pending and len(self._pending) < most and not self._is_closed:
            self._pending[server] = asyncio.create_task(self._check(server, target, timeout))
            self._pending_at[target.host] += 1
            self._waiting.add(self._pending[server])
        if check := self._pending.get(server):
            await asyncio.wait([check], timeout=patience)
            if check.done():
                return check.result(), 0
        age = time.monotonic() - target.last_at
        return (target.last, age) if target.last and age <= REPEAT_SECONDS else (unmeasured("held_back"), 0)

    async def close(self) -> None:
        """Drop the checks that have not begun, and let the others finish so that they end their sessions."""
        self._is_closed = True
        for check in filter(None, self._waiting):
            check.cancel()
        await asyncio.gather(*self._pending.values(), return_exceptions=True)

    async def _check(self, server: Server, target: _Target, timeout: float) -> Reading:
        try:
            lookup = await self._prober.look_up(server.url, timeout)
            if lookup.targets and not await self._pacer.take_turn(target.host, lookup.targets):
                return unmeasured("throttled")
            self._waiting.discard(asyncio.current_task())
            started = time.monotonic() - lookup.seconds
            login = self._own_list.login_of(server)
            job = Job(url=target.masked_url, secret_url=server.url, round=int(time.time()), login=login)
            result = await self._prober.check(target.hint.steer(job), lookup, self._others, timeout=timeout)
            return self._record(target, job, result, started)
        finally:
            self._waiting.discard(self._pending.pop(server))
            self._pending_at[target.host] -= 1
            if not self._pending_at[target.host]:
                del self._pending_at[target.host]

    def _record(self, target: _Target, job: Job, result: ProbeResult, started: float) -> Reading:
        """Remember what a check found and how long its server must be left alone, and return its metrics."""
        check, seen, now = result.check, result.seen, time.monotonic()
        seen.deep_postponed = False  # Another deep check would leave out the same OAuth metadata.
        target.hint.learn(seen, job.round, job.deep)
        if result.tool_list:
            self._prober.forget_tool_lists()
        if seen.retry_after is not None:
            self._throttled_until[job.real_url] = now + seen.retry_after
            self._pacer.hold(target.host, seen.retry_after)
        if seen.leaves_session:
            target.spared_until = now + SPARE_SECONDS
        if check.outcome in PASSING:
            self._passed_at = now
        if self._is_cut_off(result, started):
            reading = unmeasured("control_unreached")
        else:
            reading = reading_of(check, now - started, result.refusal_status)
        if reading.outcome == "unmeasured" and reading != target.last:
            log.warning("%s was not measured. %s", target.masked_url, advice_for(reading.reason))
        target.last, target.last_at = reading, now
        return reading

    def _is_cut_off(self, result: ProbeResult, started: float) -> bool:
        """Return whether the server, the control URL and every other server were all silent during a check.

        A failure of DNS is left to the prober, which tests the resolver itself.
        """
        check = result.check
        unheard = result.seen.silent and check.control_reply is None and self._passed_at < started
        return self._has_control and unheard and check.outcome == "down" and check.reason not in UNRESOLVED
