"""Begins a round from the catalog, or takes up one that another dispatcher began."""

from collections.abc import Sequence

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.planning.planner import PendingCheck, assign_regions, spread
from dispatcher.running.open_round import OpenRound
from dispatcher.running.schedule import Schedule, needs_confirming
from muster_core.catalog.robots import robots_origin
from muster_core.store.client import Store, sql
from muster_core.store.spool import Spool

Endpoints = Sequence[Endpoint]


def begin_round(
    schedule: Schedule, spool: Spool, round: OpenRound, due: Endpoints, forbidden: Endpoints, span: float
) -> None:
    """Store the plan and schedule it. For the `forbidden`, only robots.txt is read, when that is due."""
    start, regions = round.start, round.regions
    checks = assign_regions(due, schedule.hints, regions, start)
    round.store_plan(spool, checks)
    checks += [
        PendingCheck(endpoint, start, regions.healthy[0], "robots")
        for origin, endpoint in {robots_origin(endpoint.url): endpoint for endpoint in forbidden}.items()
        if schedule.robots.is_due(origin, start)
    ]
    spread(checks, schedule.hints, schedule.hosts, start, span)
    schedule.open(round, checks, start)


def resume_round(schedule: Schedule, store: Store, round: OpenRound, endpoints: Endpoints, now: float) -> int:
    """Schedule what the stored plan still lacks, no faster than the round's own pace. Returns how much."""
    by_url = {endpoint.url: endpoint for endpoint in endpoints}
    checks = []
    unfinished = store.stream(sql(__package__, "unfinished_checks"), round=round.start)
    for url, region, outcome, reason in unfinished:
        if url in by_url and (not outcome or needs_confirming(outcome, reason)):
            first = PendingCheck(by_url[url], round.start, region)
            if check := first.follow_up() if outcome else first:
                checks.append(check)
    if checks:
        span = schedule.timing.span(round.planned)
        spread(checks, schedule.hints, schedule.hosts, now, span * len(checks) / round.planned)
        schedule.open(round, checks, now)
    return len(checks)
