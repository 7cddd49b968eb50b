"""Writes the tables that hold one day's figures, step by step, and verifies that they add up."""

from dataclasses import asdict, dataclass, field
from typing import Any

from analytics.build.changes import CHANGE_INPUTS, ChangeTally, record_changes
from analytics.build.days import CLOSED_ROUNDS, METHOD_VERSION, DayInputs, StoredRows
from analytics.build.field_sql import FIELD_SQL
from analytics.discounts.loading import odd_addresses
from analytics.discounts.recording import LISTED_SPANS, VerdictTally, settle_day
from muster_core.method.tries import NO_CONTACT, SILENT
from muster_core.records.reasons import REASONS
from muster_core.store.client import Store, sql
from muster_core.store.one_server import SERVER

_PARTS = {
    "closed_rounds": CLOSED_ROUNDS,
    "in_scope": "toDate(round) = {day:Date}",
    "wanted_tries": "true",
    "listed_spans": LISTED_SPANS,
    "server": SERVER,
    "change_inputs": CHANGE_INPUTS,
    "counted_checks": sql(__package__, "counted_checks"),
    "judges_login": sql(__package__, "judges_login"),
    "pass_times": sql(
        __package__,
        "pass_times",
        rounds="toDate(round) BETWEEN {day:Date} - 1 AND {day:Date}",
        verdicts="build = {build:UInt64} AND (failed > 0 OR url IN (SELECT url FROM still_open))",
    ),
    **FIELD_SQL,
}
_KINDS_OF_REASON: dict[str, Any] = {"silent": [*SILENT], "no_contact": [*NO_CONTACT], "known": [*REASONS]}


@dataclass(frozen=True)
class Build:
    """Stands for a new version of one day's figures. Every query in `sql/` can use its `parameters`.

    `parts` replaces some of the pieces of SQL that the queries include by name.
    """

    parameters: dict[str, Any]
    parts: dict[str, str] = field(default_factory=dict)

    def run(self, store: Store, *steps: str, **more: Any) -> None:
        """Execute the named files of `sql/`, in order."""
        for step in steps:
            store.execute(sql(__package__, step, **_PARTS | self.parts), **self.parameters, **more)

    def ask(self, store: Store, query: str, **more: Any) -> dict[str, Any]:
        """Run the named query of `sql/`, and return its one row."""
        return store.rows(sql(__package__, query, **_PARTS | self.parts), **self.parameters, **more)[0]


def write_verdicts(store: Store, build: Build) -> VerdictTally:
    """Decide which of a build's checks count, and write the verdicts and outages that follow from them."""
    day, number, carried = (build.parameters[name] for name in ("day", "build", "carried"))
    build.run(store, "stage_checks", **_KINDS_OF_REASON)
    build.run(store, "stage_plans", addresses=odd_addresses(store, day))
    tally = settle_day(store, day, number, carried, METHOD_VERSION)
    build.run(store, "verdicts", "outages")
    return tally


def write_tables(store: Store, day: DayInputs, build: Build, stored: StoredRows) -> list[str]:
    """Calculate one day's figures, and write them to their tables.

    Return the names of the tables whose totals do not match their input. The list is empty if all is well.
    """
    tally, changes = VerdictTally(), ChangeTally()
    build.run(store, "stage_earlier")
    if day.rounds:
        tally = write_verdicts(store, build)
        build.run(store, "observations", "login_changes", "latency")
        changes = record_changes(store, build.parameters)
    build.run(store, "census_endpoints", "census", "uptime", "bands", "histories")
    seen = stored._asdict() | asdict(tally) | changes._asdict()
    return [name for name, holds in build.ask(store, "verify", **seen).items() if not holds]
