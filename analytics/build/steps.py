"""Runs the steps of a day's build, side by side where one does not read another's table."""

from collections.abc import Iterable
from concurrent.futures import Executor, Future
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

from analytics.build.changes import CHANGE_INPUTS, ChangeTally, record_changes
from analytics.build.days import CLOSED_ROUNDS, METHOD_VERSION, DayInputs, Stored, stored_rows
from analytics.build.field_sql import FIELD_SQL
from analytics.discounts.loading import odd_addresses
from analytics.discounts.progress import Tally
from analytics.discounts.recording import LISTED_SPANS, settle_day
from muster_core.method.tries import NO_CONTACT, SILENT
from muster_core.records.reasons import REASONS
from muster_core.store.client import Store, sql
from muster_core.store.one_server import SERVER

_PARTS = {
    "closed_rounds": CLOSED_ROUNDS,
    "listed_spans": LISTED_SPANS,
    "server": SERVER,
    "change_inputs": CHANGE_INPUTS,
    **FIELD_SQL,
}
_KINDS_OF_REASON: dict[str, Any] = {"silent": [*SILENT], "no_contact": [*NO_CONTACT], "known": [*REASONS]}


class Kept(NamedTuple):
    """The day's build whose rows stand for the rounds before `since`, or 0."""

    kept: int = 0
    since: int = 0


@dataclass(frozen=True)
class Build:
    day: DayInputs
    parameters: dict[str, Any]
    same_past: bool
    """The earlier days of its window are as the day's shown build read them."""
    afresh: bool
    """It takes nothing from the day's shown build."""

    def kept(self, stored: Stored) -> Kept:
        """The shown build, while its rounds have the same checks."""
        shown = self.day.built
        if self.afresh or not shown.get("rounds") or shown["method"] != METHOD_VERSION:
            return Kept()
        same = shown["checks"] == stored.shown_digest
        return Kept(self.day.build, stored.shown_round + 1) if same else Kept()

    def run(self, store: Store, *steps: str, **more: Any) -> None:
        for step in steps:
            store.execute(sql(__package__, step, **_PARTS), **self.parameters, **more)

    def ask(self, store: Store, query: str, **more: Any) -> dict[str, Any]:
        return store.rows(sql(__package__, query, **_PARTS), **self.parameters, **more)[0]


class Staging(NamedTuple):
    stored: Future[Stored]
    copies: list[Future[None]]

    def wait(self) -> None:
        _wait([self.stored, *self.copies])


class Built(NamedTuple):
    """`wrong` names the tables that do not add up."""

    wrong: list[str]
    fingerprint: int


class Steps:
    """A step waits only for steps that were started before it, so a pool of any size runs them all."""

    def __init__(self, store: Store, pool: Executor) -> None:
        self._store, self._pool = store, pool

    def stage(self, build: Build) -> Staging:
        """Starts to copy the day's checks and plans. That needs no other day, so it can run ahead."""
        # Taken before the checks are read, so that a row which arrives meanwhile leaves the day outdated.
        stored = self._pool.submit(stored_rows, self._store, build.day)
        copies = (self._stage_checks, self._stage_plans) if build.day.rounds else ()
        return Staging(stored, [self._pool.submit(copy, build, stored) for copy in copies])

    def _stage_checks(self, build: Build, stored: Future[Stored]) -> None:
        kept = build.kept(stored.result()) if stored.result().still_staged else Kept()
        if kept.kept:
            build.run(self._store, "keep", table="work_checks", kept=kept.kept)
        build.run(self._store, "stage_checks", **kept._asdict(), **_KINDS_OF_REASON)

    def _stage_plans(self, build: Build, stored: Future[Stored]) -> None:
        addresses = odd_addresses(self._store, build.day.day)
        build.run(self._store, "stage_plans", addresses=addresses, **build.kept(stored.result())._asdict())

    def finish(self, build: Build, stored: Stored) -> Built:
        """Writes the tables of a staged day."""
        day, parameters, kept = build.day, build.parameters, build.kept(stored)
        if kept.kept and stored.still_staged and build.same_past:
            earlier = self._start(build, "keep", table="work_earlier", kept=kept.kept)
        else:
            earlier = self._start(build, "stage_earlier")
        tally = Tally()
        if day.rounds:
            tally = settle_day(
                self._store, day.day, parameters["build"], parameters["carried"], METHOD_VERSION, kept.kept
            )
        if kept.kept and not build.ask(self._store, "still_counted", **kept._asdict())["same"]:
            kept = Kept()
        earlier.result()
        changes = self._derive(build, kept)
        fingerprint = self._pool.submit(build.ask, self._store, "fingerprint")
        seen = stored._asdict() | asdict(tally) | changes._asdict()
        wrong = [name for name, holds in build.ask(self._store, "verify", **seen).items() if not holds]
        return Built(wrong, fingerprint.result()["fingerprint"])

    def _derive(self, build: Build, kept: Kept) -> ChangeTally:
        start, changes = partial(self._start, build), ChangeTally()
        observed, judged, rest = [], [], []
        if build.day.rounds:
            observed, judged = [start("observations", **kept._asdict())], [start("verdicts")]
            rest = [start("outages", after=judged), start("latency")]
        last = [
            start("census_endpoints", "census", after=observed),
            start("uptime", "bands", after=observed + judged),
        ]
        if build.day.rounds:
            changes = record_changes(self._store, build.parameters)
        _wait([start("histories", after=rest), *last])
        return changes

    def _start(
        self, build: Build, *steps: str, after: Iterable[Future[Any]] = (), **more: Any
    ) -> Future[None]:
        def run() -> None:
            _wait(after)
            build.run(self._store, *steps, **more)

        return self._pool.submit(run)


def _wait(steps: Iterable[Future[Any]]) -> None:
    for step in steps:
        step.result()
