"""Runs a recheck, which is a check that a visitor or an operator has asked for outside the schedule.

A recheck obeys the same rate limits as any check. Its result goes to the dispatcher together with an
explanation for the person who asked, and does not affect the server's uptime.
"""

import asyncio
import logging
from collections.abc import Sequence

from limits.storage import RedisStorage
from limits.strategies import FixedWindowRateLimiter
from msgspec.structs import replace

from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.rechecks.opt_outs import FORBIDDEN
from muster_core.rechecks.records import RegionCheck
from muster_core.rechecks.rules import PER_ADDRESS
from muster_core.records import summaries
from muster_core.records.explanation import Explanation
from muster_core.records.jobs import Batch, Job
from muster_core.runtime.settings import Settings
from workers.batch import BatchRun
from workers.documents import PacedFetcher
from workers.explain.explaining import explain
from workers.loop import on_the_loop
from workers.pacing import FleetPacer, TurnRequest
from workers.probe import Lookup, OwnerHeaders, ProbeResult, is_allowed, owner_of

_MOST_ITEMS = 200
_MOST_PLACES = 20
_TEXT_LENGTH = 200
_INSTRUCTIONS_LENGTH = 2000
_UNWITNESSED = (
    "The server did not answer, but we could not confirm that our own network was working. "
    "The fault may be ours. Try again in a minute."
)
_OUR_FAULT = "The check failed through a fault of ours, which says nothing about the server. Try again later."
_PUBLIC_ONLY = (
    "This site checks only public addresses. Run `muster check URL` on a machine that can reach it."
)

log = logging.getLogger(__name__)


class RecheckRun(BatchRun):
    """Runs one check that a person has requested outside the schedule.

    The result is sent to the dispatcher through Redis, and is not stored with the scheduled checks.
    """

    def __init__(
        self, batch: Batch, settings: Settings, mailboxes: Mailboxes, clock_error: float = 0
    ) -> None:
        (self._job,) = batch.jobs
        super().__init__(batch, settings, FleetPacer(mailboxes.redis), clock_error)
        # The explanation has a curl command to run on another machine, so it must not name this one's CA
        # file.
        self._settings = replace(settings, ca_file="", check_timeout=batch.timeout)
        self._mailboxes = mailboxes
        # The storage wants a URL, but ignores it when it is given a pool.
        counts = RedisStorage(
            "redis://", mailboxes.redis.connection_pool, key_prefix=mailboxes.own_keys.quotas
        )
        self._limiter = FixedWindowRateLimiter(counts)
        self._result: ProbeResult | None = None
        self._over_limit = self._spared = False

    def run(self) -> None:
        """Make the check and send an answer.

        If the check itself crashes, the answer says that the fault is ours.
        """
        try:
            on_the_loop(self.probe_all())
            answer = self._answer()
        except Exception:
            log.exception("A recheck failed with an error in Muster. Please report it with this traceback.")
            answer = RegionCheck(region=self._batch.region, note=_OUR_FAULT)
        self._mailboxes.answer(self._job.recheck, answer)

    async def _admits(self, host: str, addresses: Sequence[str]) -> bool:
        """Return whether a requested check may contact another host, such as the server's OAuth provider.

        A stranger's server can name any host. So the host is refused if its owner has opted out of Muster, or
        if visitors have recently requested too many checks of its IP addresses.
        """
        self._spared = any(f".{host}".endswith(f".{domain}") for domain in self._job.spared)
        return not self._spared and await asyncio.to_thread(self._count, addresses)

    def _count(self, addresses: Sequence[str]) -> bool:
        """Count a check that a site visitor requested against the rate limit of each IP address it contacts.

        Return whether all the limits allow the check. This blocks on Redis, so call it in a thread.
        """
        quotas = [(PER_ADDRESS, self._batch.region, address) for address in addresses]
        self._over_limit = self._job.for_visitor and not (
            all(self._limiter.test(*quota) for quota in quotas)
            and all(self._limiter.hit(*quota) for quota in quotas)
        )
        return not self._over_limit

    async def _await_turn(self, job: Job, lookup: Lookup, request: TurnRequest) -> bool:
        within_quota = await asyncio.to_thread(self._count, lookup.targets)
        return within_quota and await super()._await_turn(job, lookup, request)

    async def _check(self, index: int, job: Job, lookup: Lookup, fetcher: PacedFetcher) -> None:
        self._result = await self._probers[job.public_only].check(job, lookup, fetcher)
        await self._hold_after_429(job, self._result.seen.retry_after)

    def _answer(self) -> RegionCheck:
        job, region, result = self._job, self._batch.region, self._result
        if not result:
            return RegionCheck(
                region=region, note=self._why_not(), retry_after=self.report.throttled.get(job.host)
            )
        owner = owner_of(replace(job, token=result.seen.token)) or OwnerHeaders([])
        explanation = _abridged(explain(result, job.real_url, owner, self._settings))
        if job.public_only and explanation.diagnosis and explanation.diagnosis.code == "address_refused":
            explanation.diagnosis.fix = _PUBLIC_ONLY
        check, doubtful = result.check, result.seen.silent and not result.seen.witnessed
        return RegionCheck(
            region=region,
            outcome="unmeasured" if doubtful else check.outcome,
            note=_UNWITNESSED if doubtful else "",
            check=check,
            explanation=explanation,
            privileged=bool(
                job.secret_url or job.login or (check.address and not is_allowed(check.address, []))
            ),
            retry_after=result.seen.retry_after,
        )

    def _why_not(self) -> str:
        """Return a sentence that tells the person who asked why no check was made."""
        if self._over_limit:
            return "Too many checks were requested for that server's IP address. Try again in a minute."
        if self._spared:
            return "The server was not checked: its robots.txt redirects to a host that has opted out."
        if self._forbidden(self._job):
            return FORBIDDEN
        if self._turns.on_hold(self._job.host):
            return "The host has asked us to slow down (HTTP 429), so we did not check it. Try again later."
        return "We limit how often we contact a host, and this host's limit is used up. Try again shortly."


def _abridged(explanation: Explanation) -> Explanation:
    """Shorten the lists and texts of an explanation, so that a stranger's server cannot fill our database.

    The check itself keeps the true numbers of tools, prompts and resources.
    """
    inventory = explanation.inventory
    for kind, key in summaries.ITEM_KEYS.items():
        if (items := getattr(inventory, kind)) is not None:
            short = [
                {
                    key: str(item.get(key, ""))[:_TEXT_LENGTH],
                    "description": summaries.about(item, key, _TEXT_LENGTH),
                }
                for item in items[:_MOST_ITEMS]
            ]
            setattr(inventory, kind, short)
    inventory.instructions = inventory.instructions and inventory.instructions[:_INSTRUCTIONS_LENGTH]
    for finding in explanation.review:
        del finding.places[_MOST_PLACES:]
    for app in explanation.apps:
        for problem in app.problems:
            del problem.places[_MOST_PLACES:]
    return explanation
