"""Deals the checks of one window into batches, and tells each job what is known of its endpoint."""

import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from dispatcher.catalog.robots import Robots
from dispatcher.planning.hints import Hints, due_daily
from dispatcher.planning.planner import PendingCheck
from dispatcher.planning.timing import PROCESS_PACE, Timing
from dispatcher.running.hosts import Hosts
from muster_core.catalog.access import Login
from muster_core.catalog.robots import robots_origin
from muster_core.records.jobs import KINDS, Batch, Job


@dataclass
class InFlight:
    batch: Batch
    checks: list[PendingCheck]
    seconds: float
    """The longest that it can take, once a worker has it."""
    taken_at: float | None = None


def in_lanes(
    due: Sequence[tuple[str, PendingCheck]], timing: Timing, backlogged: Collection[str]
) -> list[tuple[str, list[PendingCheck]]]:
    """Each batch's region and checks. Where batches queue, urgent kinds get their own, which go ahead."""
    ahead = [region in backlogged and KINDS[check.kind].urgent for region, check in due]
    counts = Counter(region for (region, _), goes_ahead in zip(due, ahead, strict=True) if goes_ahead)
    lanes_ahead = math.ceil(max(counts.values(), default=0) / (PROCESS_PACE * timing.window))
    # A host stays in one lane, where its checks learn of a 429 at once and share documents.
    # Hosts are dealt out afresh, so that the same ones do not always lose a late batch together.
    number_of: dict[str, int] = {}
    lanes: defaultdict[tuple[str, bool, int], list[PendingCheck]] = defaultdict(list)
    for (region, check), goes_ahead in zip(due, ahead, strict=True):
        number = number_of.setdefault(check.endpoint.host, len(number_of))
        lanes[region, goes_ahead, number % (lanes_ahead if goes_ahead else timing.lanes)].append(check)
    return [(region, checks) for (region, _, _), checks in lanes.items()]


@dataclass
class Packer:
    hints: Hints
    hosts: Hosts
    robots: Robots

    def pack(self, region: str, checks: list[PendingCheck], timing: Timing, now: float) -> InFlight:
        batch = Batch(
            id=uuid.uuid4().hex,
            region=region,
            timeout=timing.timeout,
            patience=timing.patience,
            host_gap=self.hosts.usual_gap,
            jobs=[self._job(check, timing, now) for check in checks],
        )
        return InFlight(batch, checks, timing.batch_seconds)

    def _job(self, check: PendingCheck, timing: Timing, now: float) -> Job:
        endpoint, hint = check.endpoint, self.hints[check.endpoint.url]
        login = endpoint.access.login if endpoint.access else None
        if hint.key_worked and not endpoint.published:
            login = replace(login or Login(), url_key=True)
        return Job(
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
            urgent=check.urgent,
            host_gap=self.hosts.gap(endpoint.host),
            login=login if KINDS[check.kind].checks else None,
            token=hint.token if login and login.oauth else None,
            last_region=check.last_region,
            era=hint.era,
            deep=due_daily(endpoint.url, hint.deep_at, check.round),
            long_dead=hint.past(check.round).failing_for_a_day,
            tool_hash=hint.tool_hash,
            tool_seal=hint.tool_seal,
            tool_findings=hint.tool_findings,
            auth_kind=hint.auth_kind,
            leaves_session=hint.leaves_session,
            paid_off_at=hint.paid_off_at if hint.paid_off_at > check.round else 0,
        )
