"""Groups the checks that are due into batches, and builds the job that a worker receives for each check."""

import math
import uuid
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from dispatcher.catalog.robots import Robots
from dispatcher.planning.hints import Hints
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.timing import BATCH_PACE, Timing
from muster_core.broker.client import JoinedRegion
from muster_core.catalog.access import Login
from muster_core.catalog.robots import robots_origin
from muster_core.joining.permits import permit_for
from muster_core.records.jobs import KINDS, Batch, Job


@dataclass
class InFlight:
    """Holds a batch that is queued or running on a worker, with the planned checks behind its jobs."""

    batch: Batch
    checks: list[PendingCheck]
    packed_at: float
    taken_at: float | None = None

    def start_of(self, job: Job) -> float:
        """Estimate when a job began, allowing for the time that its batch waited in the queue."""
        return (self.taken_at or self.packed_at) + job.delay


def deal(
    due: Sequence[tuple[str, PendingCheck]], now: float, group_of: Callable[[str, PendingCheck], Hashable]
) -> list[tuple[str, list[PendingCheck]]]:
    """Split the due checks into batches, and return each batch's region and checks.

    Checks share a batch only if `group_of`, which is given the region and the check, puts them in one group.
    """
    queues: defaultdict[tuple[str, Hashable], list[PendingCheck]] = defaultdict(list)
    for region, check in due:
        queues[region, group_of(region, check)].append(check)
    seconds = max(1, max(check.due for _, check in due) - now)
    return [
        (region, share)
        for (region, _), checks in queues.items()
        for share in _by_host(checks, math.ceil(len(checks) / seconds / BATCH_PACE))
    ]


def _by_host(checks: list[PendingCheck], batches: int) -> Iterable[list[PendingCheck]]:
    """Divide the checks among the given number of batches, keeping all checks of one host together.

    Checks in one batch learn of a 429 at once and share what they download. The hosts are divided anew each
    time, so that the same hosts are not always lost together.
    """
    number_of: dict[str, int] = {}
    shares: defaultdict[int, list[PendingCheck]] = defaultdict(list)
    for check in checks:
        shares[number_of.setdefault(check.endpoint.host, len(number_of)) % batches].append(check)
    return shares.values()


@dataclass
class Packer:
    """Builds a batch from checks, and adds to each job what is remembered about its endpoint."""

    hints: Hints
    host_gap: float
    robots: Robots
    joined: Mapping[str, JoinedRegion]

    def pack(self, region: str, checks: list[PendingCheck], timing: Timing, now: float) -> InFlight:
        batch = Batch(
            id=uuid.uuid4().hex,
            region=region,
            timeout=timing.timeout,
            patience=timing.patience,
            host_gap=self.host_gap,
            watched=timing.watched,
            jobs=[self._job(check, timing, now) for check in checks],
        )
        if joined := self.joined.get(region):
            for job in batch.jobs:
                job.permit = permit_for(joined.permit_key, job.url, job.round, job.attempt)
                job.public_only |= joined.partner
        return InFlight(batch, checks, now)

    def _job(self, check: PendingCheck, timing: Timing, now: float) -> Job:
        endpoint, hint = check.endpoint, self.hints[check.endpoint.url]
        login = endpoint.access.login if endpoint.access else None
        if hint.key_worked and not endpoint.published:
            login = replace(login or Login(), url_key=True)
        job = Job(
            url=endpoint.url,
            secret_url=endpoint.secret_url,
            host=endpoint.host,
            public_only=endpoint.public_only,
            round=check.round,
            kind=check.kind,
            attempt=check.attempt,
            read_robots=check.read_robots,
            first_read=check.read_robots and self.robots.never_read(robots_origin(endpoint.url)),
            delay=round(max(0, check.due - now), 3),
            deadline=timing.deadline(check.round, check.kind),
            urgent=check.urgent or timing.watched or KINDS[check.kind].urgent,
            login=login if KINDS[check.kind].checks else None,
            last_region=check.last_region,
            seemed_asleep=check.seemed_asleep,
            watches_login=(timing.watched or endpoint.chosen) and hint.auth_kind == "oauth",
        )
        return hint.steer(job)
