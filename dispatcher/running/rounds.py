"""Starts a new round, or continues a round that another dispatcher started."""

import logging
from collections import Counter
from collections.abc import Sequence

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.planning.planner import PendingCheck, assign_regions, regions_of, spread
from dispatcher.running.open_round import OpenRound
from dispatcher.running.retries import Outlook, try_of
from dispatcher.running.schedule import Schedule
from muster_core.catalog.robots import robots_origin
from muster_core.method.tries import SILENT, may_be_waking
from muster_core.records.jobs import CheckSummary
from muster_core.store.client import Store, sql
from muster_core.store.spool import Spool

log = logging.getLogger(__name__)


def begin_round(
    schedule: Schedule,
    spool: Spool,
    round: OpenRound,
    due: Sequence[Endpoint],
    forbidden: Sequence[Endpoint],
    span: float,
) -> None:
    """Store a round's plan, and schedule the checks of the `due` endpoints.

    The `forbidden` endpoints are not checked, but their robots.txt is read again once a day.
    """
    start, regions = round.start, round.regions
    checks = assign_regions(due, schedule.hints, regions, start, schedule.baselines.reputations.liars)
    round.store_plan(spool, checks)
    live = {*regions.healthy, *regions.on_trial}
    for region, count in Counter(check.region for check in checks if check.region not in live).items():
        log.warning(
            "Region %s has no worker, and no other region may check %d of the endpoints. They stay "
            "unmeasured until you start a worker there.",
            region,
            count,
        )
    checks += [
        PendingCheck(
            endpoint,
            start,
            regions.healthy[0],
            "robots",
            only_in=regions_of(endpoint, schedule.hints[endpoint.url], regions),
        )
        for origin, endpoint in {robots_origin(endpoint.url): endpoint for endpoint in forbidden}.items()
        if schedule.robots.is_due(origin, start)
    ]
    spread(checks, schedule.hints, schedule.host_gap, start, span, steady=round.timing.watched)
    schedule.open(round, checks, start)


def resume_round(
    schedule: Schedule, store: Store, round: OpenRound, endpoints: Sequence[Endpoint], now: float
) -> int:
    """Schedule the unfinished checks of a round that another dispatcher began, and return how many.

    The checks are spread out at the same rate as the round's earlier checks.
    """
    by_url = {endpoint.url: endpoint for endpoint in endpoints}
    checks = []
    regions = (*round.regions.healthy, *round.regions.on_trial)
    # It is not known which regions had shown that their networks work, so this may ask for a try too many.
    outlook = Outlook(regions, tuple(round.regions.healthy))
    for url, region, made in store.stream(
        sql(__package__, "unfinished_checks"), round=round.start, silent=[*SILENT]
    ):
        if url not in by_url:
            continue
        check = PendingCheck(by_url[url], round.start, region)
        hint = schedule.hints[url]
        check.only_in = regions_of(check.endpoint, hint, round.regions)
        for attempt, place, began, outcome, reason, silent, witnessed, platform, statuses in made:
            seen = CheckSummary(outcome=outcome, reason=reason, silent=silent, witnessed=witnessed)
            seen.waking, check.attempt = may_be_waking(reason, platform, statuses), attempt
            check.note_try(try_of(place, seen), began, hint, schedule.timing)
        if made:
            check.prepare_next_try(outlook.within(check.only_in), hint)
        if not made or check.next_regions(outlook.within(check.only_in)):
            checks.append(check)
    if checks:
        span = schedule.timing.span(round.planned, len(round.regions.healthy))
        spread(checks, schedule.hints, schedule.host_gap, now, span * len(checks) / round.planned)
        for check in checks:
            if check.kind == "late":
                check.due = max(check.due, check.late_at)
        schedule.open(round, checks, now)
    return len(checks)
