"""Answers requests for rechecks, which come from visitors through the store or the operator through Redis.

An accepted request becomes one Celery task for each region that has a worker, and is never sent twice. The
recheck's state is kept in the store, so any dispatcher can add a region's result. A region that has not
answered by the recheck's `ends_by` time is shown as unmeasured.
"""

from datetime import UTC, datetime, timedelta

from cachetools import LRUCache
from msgspec.structs import replace

from dispatcher.catalog.refreshing import Refresher
from dispatcher.catalog.snapshot import CachedCatalog
from dispatcher.planning.timing import Timing
from dispatcher.rechecks.answers import judged
from dispatcher.rechecks.submissions import submit
from dispatcher.rechecks.vetting import is_shareable, job_for, left_out_of, regions_for
from muster_core.broker.client import Broker
from muster_core.broker.queues import recheck_queue_of
from muster_core.catalog.endpoint import host_of
from muster_core.errors import BadInput
from muster_core.rechecks import results
from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.rechecks.records import PICKUP, Recheck, Request
from muster_core.rechecks.rules import Allowance, Limited
from muster_core.records.jobs import MAX_HOLD_SECONDS, Batch, Job, witness_seconds
from muster_core.runtime.settings import Settings
from muster_core.store.changes import Polled
from muster_core.store.client import Store, sql

_POLL_SECONDS = 1
_QUEUE_SECONDS = 15
"""A task that no worker has taken in this time is dropped."""
_TURN_SECONDS = 10
_MOST_DELAY_SECONDS = 20
_LEAST_HOST_SHARE = 0.05
_TRIES_KEPT_FREE = 2
_ANY_RECENT = (
    "SELECT count() FROM recheck_requests WHERE filed_at > now64(3) - toIntervalSecond({seconds:UInt32})"
)


class Intake:
    """Turns requests to check a URL right now into tasks for workers, and stores their results."""

    def __init__(
        self, settings: Settings, store: Store, broker: Broker, sign_ins: Refresher | None = None
    ) -> None:
        self._settings, self._store, self._broker = settings, store, broker
        self._sign_ins = sign_ins
        self._mailboxes, self._allowance = Mailboxes(broker.redis), Allowance()
        self._unsent: list[Batch] = []
        self._recent = LRUCache[tuple[str, bool], Recheck](1000)
        """Each URL's latest recheck, which answers a visitor who soon asks for that URL again."""
        self._next_visit: dict[str, float] = {}
        """For each host, the earliest time for the next check that a visitor asks for."""
        self._regions: set[str] = set()
        """Every region that has been sent a recheck."""
        self._polled_at = 0.0
        # A request that was not announced must still be found before it expires.
        self._any_recent = Polled(
            store, lambda: store.value(_ANY_RECENT, seconds=PICKUP.seconds), PICKUP.seconds * 2 / 3
        )

    def step(self, catalog: CachedCatalog, now: float) -> None:
        """Accept or refuse the new requests, send the accepted ones to workers, and store any new results."""
        moment, rechecks = datetime.fromtimestamp(now, UTC), []
        self._unsent = []
        for request in self._new_requests(now):
            try:
                rechecks.append(self._take(request, catalog, moment))
            except BadInput as error:
                refusal = Recheck(id=request.id, asked_at=moment, state="refused", message=str(error))
                if isinstance(error, Limited):
                    refusal.state, refusal.retry_at = "limited", moment + timedelta(seconds=error.seconds)
                rechecks.append(refusal)
        # A request counts as new until the store has its answer, so saving comes before sending.
        results.save(self._store, rechecks)
        self._regions.update(batch.region for batch in self._unsent)
        for region in self._regions:
            self._broker.queues.purge_expired(recheck_queue_of(region))
        for batch in self._unsent:
            if self._sign_ins:
                self._sign_ins.attach(batch.jobs, now)
            self._broker.queues.send(batch)
        self._store_answers(moment)

    def _new_requests(self, now: float) -> list[Request]:
        filed = {}
        if abs(now - self._polled_at) >= _POLL_SECONDS:
            self._polled_at = now
            if self._any_recent():
                rows = self._store.rows(sql(__package__, "new_requests"), seconds=PICKUP.seconds)
                filed = {row["id"]: Request(**row) for row in rows}
        return [*self._mailboxes.take_requests(), *filed.values()]

    def _take(self, request: Request, catalog: CachedCatalog, now: datetime) -> Recheck:
        """Accept a request to check or submit a URL, and return the record that the requester will see.

        For a new check, the record says that it is running. Raises `BadInput` if the request is refused.
        """
        settings, asked = self._settings, (request.url, request.published)
        if not request.by_operator:
            if not settings.takes_requests:
                raise BadInput(
                    "This site does not run checks for visitors. To check the server from your own machine, "
                    "run `muster check URL`."
                )
            earlier = None if request.submits else self._recent.get(asked)
            # If saving its answer failed, a request is taken again, and must not count as a repeat of itself.
            if earlier and earlier.id != request.id and now < earlier.next_check_at:
                return Recheck(id=request.id, asked_at=now, state="repeat", same_as=earlier.id)
            self._allowance.take(request.visitor)
        if request.submits:
            return submit(self._store, request, settings, now)
        recheck = self._begin(job_for(request, self._store, catalog.robots, settings), catalog, now)
        if not request.by_operator:
            self._recent[asked] = recheck
        return recheck

    def _begin(self, job: Job, catalog: CachedCatalog, now: datetime) -> Recheck:
        """Prepare a task for each region that may make a requested check, and return the check's record.

        The record has the state `running`, and lists the regions whose results are awaited.
        """
        settings = self._settings
        joined = self._broker.joined()
        workers = self._broker.workers(Timing(settings.round_seconds, settings.check_timeout).silence, joined)
        partners = {name for name, region in joined.items() if region.partner}
        barred = set() if not partners or is_shareable(job, catalog.endpoints) else partners
        live = sorted({worker.region for worker in workers if not worker.refusal} - barred)
        if not (regions := regions_for(job, self._store, live)):
            raise BadInput(
                "The check could not be made, because none of our machines that may make it is running. "
                "That says nothing about the server. Try again later."
            )
        job.round, turns = int(now.timestamp()), len(regions) / settings.host_rate
        if job.for_visitor:
            job.delay = self._spread(job, turns, catalog, now.timestamp())
        job.deadline = now.timestamp() + job.delay + _QUEUE_SECONDS
        timeout, patience = settings.check_timeout, turns + _TURN_SECONDS
        self._unsent += [
            Batch(
                id=job.recheck,
                region=region,
                timeout=timeout,
                patience=patience,
                host_gap=1 / settings.host_rate,
                shares_holds=not job.unlisted,
                jobs=[replace(job, public_only=True) if region in partners else job],
            )
            for region in regions
        ]
        end = job.deadline + patience + 1.25 * timeout + 2 * witness_seconds(timeout)
        return Recheck(
            id=job.recheck,
            asked_at=now,
            state="running",
            url=job.url,
            listed=not job.unlisted,
            left_out=left_out_of(job, self._store),
            ends_by=datetime.fromtimestamp(end, UTC),
            waiting_for=list(regions),
        )

    def _spread(self, job: Job, turns: float, catalog: CachedCatalog, now: float) -> float:
        """Return how long to delay a visitor's job, which uses `turns` seconds of its host's rate limit.

        The workers enforce the limit but serve whoever comes first, so visitors' jobs are spaced out to leave
        room for the regular checks. Raises `Limited` if the delay would be too long.
        """
        self._next_visit = {host: moment for host, moment in self._next_visit.items() if moment > now}
        delay = self._next_visit.get(job.host, now) - now
        if delay > _MOST_DELAY_SECONDS:
            raise Limited(
                "That host has been checked on request several times just now, and we limit checks to "
                "protect it.",
                delay,
            )
        listed = sum(endpoint.host == job.host for endpoint in catalog.endpoints)
        kept_for_rounds = _TRIES_KEPT_FREE * listed / self._settings.host_rate / self._settings.round_seconds
        self._next_visit[job.host] = now + delay + turns / max(_LEAST_HOST_SHARE, 1 - kept_for_rounds)
        return delay

    def _store_answers(self, now: datetime) -> None:
        """Store the results that workers have sent for requested checks.

        If a host sent Retry-After, visitors' further checks of that host are put off accordingly.
        """
        for id, check in self._mailboxes.take_answers(self._regions):
            recheck = results.load(self._store, id, now)
            if recheck and check.region in recheck.waiting_for:
                recheck.add(judged(check, recheck, self._store, self._settings))
                results.save(self._store, [recheck])
                if check.retry_after is not None:
                    host = host_of(recheck.url)
                    held_until = now.timestamp() + min(check.retry_after, MAX_HOLD_SECONDS)
                    self._next_visit[host] = max(self._next_visit.get(host, 0), held_until)
