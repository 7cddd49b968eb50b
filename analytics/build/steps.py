"""Runs the steps of a day's build, side by side where one does not read another's table."""

from collections.abc import Iterable
from concurrent.futures import Executor, Future
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any, NamedTuple

from analytics.build.changes import CHANGE_INPUTS, ChangeTally, record_changes
from analytics.build.days import CLOSED_ROUNDS, METHOD_VERSION, DayInputs, Digests, checks_digests
from analytics.build.field_sql import FIELD_SQL
from analytics.discounts.loading import odd_addresses
from analytics.discounts.recording import LISTED_SPANS, Tally, settle_day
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
_NOTHING_KEPT = {"kept": 0, "since": 0}


@dataclass(frozen=True)
class Build:
    day: DayInputs
    parameters: dict[str, Any]

    def run(self, store: Store, *steps: str, **more: Any) -> None:
        for step in steps:
            store.execute(sql(__package__, step, **_PARTS), **self.parameters, **more)

    def ask(self, store: Store, query: str, **more: Any) -> dict[str, Any]:
        return store.rows(sql(__package__, query, **_PARTS), **self.parameters, **more)[0]


class Staging(NamedTuple):
    stored: Future[dict[str, Any]]
    digests: Future[Digests]
    copies: list[Future[None]]

    def wait(self) -> None:
        _wait([self.stored, self.digests, *self.copies])


class Built(NamedTuple):
    """`wrong` names the tables that do not add up."""

    wrong: list[str]
    checks: int
    fingerprint: int


class Steps:
    """A step waits only for steps that were started before it, so a pool of any size runs them all."""

    def __init__(self, store: Store, pool: Executor) -> None:
        self._store, self._pool = store, pool

    def stage(self, build: Build) -> Staging:
        """Starts to copy the day's checks and plans. That needs no other day, so it can run ahead."""
        # Taken before the checks are read, so that a row which arrives meanwhile leaves the day outdated.
        stored = self._pool.submit(build.ask, self._store, "day_rows")
        digests = self._pool.submit(checks_digests, self._store, build.day)
        if not build.day.rounds:
            return Staging(stored, digests, [])
        start = partial(self._start, build, after=[stored, digests])
        addresses = odd_addresses(self._store, build.day.day)
        copies = [start("stage_checks", **_KINDS_OF_REASON), start("stage_plans", addresses=addresses)]
        return Staging(stored, digests, copies)

    def finish(self, build: Build, staging: Staging, *, afresh: bool) -> Built:
        """Writes the tables of a staged day. Unless `afresh`, it may go on from the day's last build."""
        day, digests, parameters = build.day, staging.digests.result(), build.parameters
        earlier = self._start(build, "stage_earlier")
        tally = Tally()
        if day.rounds:
            tally = settle_day(
                self._store, day.day, parameters["build"], parameters["carried"], METHOD_VERSION
            )
        earlier.result()
        changes = self._derive(build, _NOTHING_KEPT if afresh else self._kept(build, digests))
        fingerprint = self._pool.submit(build.ask, self._store, "fingerprint")
        seen = staging.stored.result() | asdict(tally) | changes._asdict()
        wrong = [name for name, holds in build.ask(self._store, "verify", **seen).items() if not holds]
        return Built(wrong, digests.now, fingerprint.result()["fingerprint"])

    def _kept(self, build: Build, digests: Digests) -> dict[str, int]:
        """The shown observations hold while their rounds have the same checks, and the same ones count."""
        shown = build.day.built
        if shown.get("rounds") and (shown["method"], shown["checks"]) == (METHOD_VERSION, digests.as_shown):
            counted = build.ask(self._store, "still_counted")
            if counted["same"]:
                return {"kept": build.day.build, "since": counted["last_round"] + 1}
        return _NOTHING_KEPT

    def _derive(self, build: Build, kept: dict[str, Any]) -> ChangeTally:
        start, changes = partial(self._start, build), ChangeTally()
        observed, judged, rest = [], [], []
        if build.day.rounds:
            observed, judged = [start("observations", **kept)], [start("verdicts")]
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
