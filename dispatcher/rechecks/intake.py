"""Takes the visitors' requests from the store and the operator's from Redis, and gives each an answer."""

from collections.abc import Sequence
from datetime import UTC, datetime

from dispatcher.catalog.snapshot import CachedCatalog
from dispatcher.planning.timing import Timing
from dispatcher.rechecks.running import Running
from dispatcher.rechecks.submissions import submit
from dispatcher.rechecks.vetting import job_for, regions_for
from dispatcher.running.hosts import Hosts
from muster_core.broker.client import Broker
from muster_core.errors import BadInput
from muster_core.rechecks import results
from muster_core.rechecks.mailboxes import Mailboxes
from muster_core.rechecks.records import PICKUP, Recheck, Request, State
from muster_core.rechecks.rules import Allowance, Limited, Repeats
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store, sql

_POLL_SECONDS = 1
_ANY_RECENT = (
    "SELECT count() FROM recheck_requests WHERE filed_at > now64(3) - toIntervalSecond({seconds:UInt32})"
)


class Intake:
    def __init__(self, settings: Settings, store: Store, broker: Broker) -> None:
        self._settings, self._store, self._broker = settings, store, broker
        self._silence = Timing(settings.round_seconds, settings.check_timeout).silence
        self._running = Running(settings, broker)
        self._allowance, self._repeats = Allowance(), Repeats()
        self._polled_at = 0.0

    def step(self, catalog: CachedCatalog, hosts: Hosts, now: float) -> None:
        # First, since a request counts as new until the store has its answer.
        self._save()
        requests = {request.id: request for request in self._new_requests(now)}
        if not requests and self._running.idle:
            return
        loads = [load for load in self._broker.loads((), self._silence) if load.workers]
        regions, moment = [load.region for load in loads], datetime.fromtimestamp(now, UTC)
        for id, request in requests.items():
            try:
                answer = self._take(request, catalog, hosts, regions, moment)
            except BadInput as error:
                state: State = "limited" if isinstance(error, Limited) else "refused"
                answer = Recheck(id=id, asked_at=moment, state=state, message=str(error))
            if answer:
                self._running.unsaved[id] = answer
        self._running.advance(loads, now)
        self._save()

    def _save(self) -> None:
        results.save(self._store, self._running.unsaved.values())
        self._running.unsaved.clear()

    def _new_requests(self, now: float) -> list[Request]:
        filed = []
        if abs(now - self._polled_at) >= _POLL_SECONDS:
            self._polled_at = now
            if self._store.value(_ANY_RECENT, seconds=PICKUP.seconds):
                filed = self._store.rows(sql(__package__, "new_requests"), seconds=PICKUP.seconds)
        return Mailboxes(self._broker.redis).take_requests() + [Request(**row) for row in filed]

    def _take(
        self, request: Request, catalog: CachedCatalog, hosts: Hosts, regions: Sequence[str], moment: datetime
    ) -> Recheck | None:
        """The answer, unless the regions are to give it."""
        settings, now, asked = self._settings, moment.timestamp(), (request.url, request.published)
        if not request.by_operator:
            if not settings.takes_requests:
                raise BadInput("This fleet takes no requests from visitors.")
            if not request.submits and (earlier := self._repeats.find(asked, now)):
                return Recheck(id=request.id, asked_at=moment, state="repeat", same_as=earlier)
            self._allowance.take(request.visitor, now)
        if request.submits:
            return submit(self._store, request, settings, moment)
        job = job_for(request, self._store, catalog.robots, settings)
        if not (regions := regions_for(job, self._store, regions)):
            raise BadInput("No region has a worker just now. That says nothing about the server.")
        job.host_gap = hosts.gap(job.host, now)
        listed = sum(endpoint.host == job.host for endpoint in catalog.endpoints)
        self._running.begin(job, regions, listed * job.host_gap / settings.round_seconds, now)
        if not request.by_operator:
            self._repeats.note(asked, request.id, now)
        return None
