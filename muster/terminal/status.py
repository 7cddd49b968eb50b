"""Gathers and prints what `muster status` says.

The text is printed from the same object as the JSON, so the two cannot disagree.
"""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import click
from redis import RedisError
from rich.filesize import decimal

from muster.local.services import fleet_store_urls
from muster.terminal.health import (
    RegionHealth,
    TimeLimits,
    dispatcher_problems,
    live_workers,
    running_broker,
    store_problems,
    survey_regions,
)
from muster.terminal.table import print_table
from muster.terminal.watched import watching
from muster_core.broker.client import Broker, Heartbeat, RoundState
from muster_core.errors import BadInput, MusterError
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.schema import require_current
from muster_core.text import printable

Fields = dict[str, Any]

_STORE_SECONDS = 15
_CROWDED_HOSTS_SHOWN = 5
_GLOSSARY = {
    "spooling": "Spooling: the workers keep their results on disk until they can reach ClickHouse again.",
    "witness": "No witness: servers did not answer, and nothing showed that the region's own network worked.",
    "discounted": "Discounted: the round's checks were left out of the figures, as the fault may be ours.",
    "coverage": "Coverage: the share of the planned checks that gave a result.",
}
"""Explains the terms in a region's state. A line is printed only when a state uses its term."""


def survey_fleet(settings: Settings) -> Fields:
    """Return the status of Muster's running processes, as the object that `muster status --json` prints.

    If Redis or ClickHouse cannot be reached, that is listed as a problem and not raised, so a script always
    gets an answer.
    """
    try:
        with running_broker(settings) as broker:
            if broker:
                return _survey(settings, broker)
        problem = (
            "No fleet is running here. Start one with `muster up` or `muster watch`, or set MUSTER_REDIS_URL."
        )
    except BadInput:
        raise
    except MusterError as error:
        problem = str(error)
    except RedisError as error:
        problem = f"Cannot use Redis: {error}"
    return _status([problem])


def _survey(settings: Settings, broker: Broker) -> Fields:
    """Gather the status of the dispatcher, the regions and the workers once Redis has answered.

    If ClickHouse does not answer, that is listed as a problem.
    """
    try:
        with fleet_store_urls(settings) as urls, Store(urls.read, timeout=_STORE_SECONDS) as store:
            require_current(store)
            regions = survey_regions(store, broker)
            problems = store_problems(store, TimeLimits.of(broker.round_state()))
    except MusterError as error:
        regions, problems = survey_regions(None, broker), [str(error)]
    state, now = broker.round_state(), time.time()
    problems = dispatcher_problems(broker, state, now) + problems
    if not regions:
        problems.append("No region has a worker. Start `muster worker --region NAME`.")
    if state and not (state.planned or state.deferred or state.watched):
        problems.append(
            "This round of checks has no endpoint. Add some with `muster targets add`, "
            "and the next round will check them."
        )
    for row in regions:
        said = sorted({*row.load.refusals, *row.load.problems})
        problems += [f"{row.load.region}: {problem}" for problem in said]
    return _status(problems, state, regions, live_workers(broker), now)


def _status(
    problems: list[str],
    state: RoundState | None = None,
    regions: Sequence[RegionHealth] = (),
    workers: Sequence[Heartbeat] = (),
    now: float = 0,
) -> Fields:
    return {
        "healthy": not problems and all(row.state == "ok" for row in regions),
        "problems": problems,
        "round": _round(state) if state else None,
        "watched": [{"seconds": every, "servers": count} for every, count in sorted(state.watched.items())]
        if state
        else [],
        "last_analysed_round": next((row.last_round["round"] for row in regions if row.last_round), None),
        "regions": [_region(row, row.coverage(state, now)) for row in regions],
        "workers": [*map(_worker, workers)],
    }


def _round(state: RoundState) -> Fields:
    return {
        "start": datetime.fromtimestamp(state.start, UTC),
        "seconds": state.seconds,
        "planned": state.planned,
        "open_checks": state.open_checks,
        "deferred": state.deferred,
    }


def _region(row: RegionHealth, coverage: float | None) -> Fields:
    load = row.load
    return {
        "region": load.region,
        "healthy": row.state == "ok",
        "state": row.state,
        "workers": load.workers,
        "processes": load.processes,
        "busy": load.busy,
        "queued": load.queued,
        "oldest_batch_seconds": round(load.waited, 3) if load.queued else None,
        "coverage": coverage,
        "spool_bytes": load.spool_bytes,
    }


def _worker(worker: Heartbeat) -> Fields:
    return {
        "name": worker.name,
        "region": worker.region,
        "version": worker.version,
        "clock_offset_seconds": worker.clock_offset,
        "processes": worker.processes,
        "busy": worker.busy,
        "refusal": worker.refusal or None,
    }


def print_status(status: Fields) -> None:
    click.echo("Healthy." if status["healthy"] else "Not healthy.")
    for problem in status["problems"]:
        click.echo(f"  {printable(problem)}")
    if status["watched"]:
        click.echo(watching(status["watched"]))
    if (now := status["round"]) and (now["planned"] or not status["watched"]):
        click.echo(
            f"Round of {now['start']:%F %T} UTC: {now['planned']:,} planned, {now['open_checks']:,} to go."
        )
    if last := status["last_analysed_round"]:
        click.echo(f"The last analysed round is that of {last:%F %T} UTC.")
    for word, meaning in _GLOSSARY.items():
        if any(word in row["state"] for row in status["regions"]):
            click.echo(meaning)
    _table(["Worker", "Version", "Clock"], [*map(_worker_cells, status["workers"])])
    _table(
        ["Region", "Workers", "Busy", "Queued", "Oldest", "Coverage", "Spool", "State"],
        [*map(_region_cells, status["regions"])],
    )
    crowded = [*now["deferred"].items()] if now else []
    _table(["Crowded host or address", "Deferred to later rounds"], crowded[:_CROWDED_HOSTS_SHOWN])


def _table(header: list[str], rows: Sequence[Sequence[object]]) -> None:
    if rows:
        click.echo()
        print_table(header, rows)


def _worker_cells(worker: Fields) -> list[object]:
    offset = worker["clock_offset_seconds"]
    return [worker["name"], worker["version"] or "-", "-" if offset is None else f"{offset:+z,.1f} s"]


def _region_cells(row: Fields) -> list[object]:
    return [
        row["region"],
        row["workers"],
        f"{row['busy']}/{row['processes']}",
        row["queued"],
        f"{row['oldest_batch_seconds']:.0f} s" if row["queued"] else "-",
        "-" if row["coverage"] is None else f"{row['coverage']:.1%}",
        decimal(row["spool_bytes"]) if row["spool_bytes"] else "-",
        row["state"],
    ]
