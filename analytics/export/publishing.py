"""Decides which days to export or to export again, and publishes them one at a time.

Each published version of a day records a hash of each thing that it was made from, such as the statistics,
the opt-outs and the licence. A day is written again when one of those hashes has changed.
"""

import hmac
from collections.abc import Iterator
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from analytics.build.days import WINDOW_DAYS, DayInputs, first_outdated, survey
from analytics.citation import citation, data_id, title_of
from analytics.export.dictionary import dictionary
from analytics.export.files import Writer
from analytics.export.folder import FORMAT_VERSION, Folder, Package, Revision, open_folder, read_package
from analytics.export.session import load_parquet, own_session
from analytics.export.tables import ADOPTION_DIMENSIONS, BANDS, CENSUS, CHECKS, PLANNED_CHECKS, TABLES
from analytics.privacy.rule import RULE_VERSION
from analytics.privacy.withholding import find_hidden, find_real_names
from analytics.simulated import is_simulated
from muster_core.catalog.listing import masking_key
from muster_core.catalog.remasking import remask_temporary
from muster_core.errors import BadInput, MusterError
from muster_core.store.client import Store, sql

_OPEN_DAYS = "SELECT DISTINCT toDate(round) AS day FROM plans WHERE closes_at > {now:DateTime64(3, 'UTC')}"
_HIDDEN = "SELECT sum(cityHash64(kind, name)) FROM hidden"
_MASKED_SINCE = """
SELECT toDate(min(added_at)) AS since, cityHash64(url) AS digest FROM listing_spans
WHERE url IN (SELECT url FROM {secrets}.secret_urls WHERE bare_url != '')
    OR url IN (SELECT url FROM joined_urls)
GROUP BY url
"""
_RECORDS_SINCE = """
SELECT toDate(seen_at) AS since, sum(cityHash64(source, listing, seen_at)) AS digest
FROM raw_registry_entries FINAL GROUP BY since
"""
_LISTS_BY_DAY = "SELECT day, sum(cityHash64(tool_hash)) AS digest FROM list_days GROUP BY day"
_WITHHOLDING = frozenset({"opt_outs", "masking", "withholding"})
_EPOCH = date(1970, 1, 1)


class DayStatus(NamedTuple):
    """Says whether one day's data is ready to be exported.

    The day is `closed` once it is over and all its rounds of checks have ended. It is `current` if its
    statistics do not need to be computed again. `follows` is the previous day that has statistics.
    """

    inputs: DayInputs
    follows: date | None
    closed: bool
    current: bool


def day_statuses(store: Store, now: datetime) -> list[DayStatus]:
    days = survey(store, now, None)
    current = {day.day for day in days[: first_outdated(store, days)]}
    still_open = {row["day"] for row in store.rows(_OPEN_DAYS, now=now)}
    today = now.astimezone(UTC).date()
    return [
        DayStatus(
            day,
            days[position - 1].day if position else None,
            closed=day.day < today and day.day not in still_open,
            current=day.day in current,
        )
        for position, day in enumerate(days)
    ]


def store_id(store: Store) -> str:
    """Return an id for this Muster database, by which its exports can be told from another database's."""
    return _keyed(masking_key(store), "origin")


def withheld_digest(store: Store) -> int:
    """Return a checksum of the URLs that may not be published, so that a change to that set is noticed."""
    return int(store.value("SELECT sum(cityHash64(url)) FROM withheld_urls"))


def publish(
    store: Store, path: Path, days: list[DayStatus], wanted: set[date], licence: str, now: datetime
) -> Iterator[Revision]:
    """Export the `wanted` days that are new or have changed, and yield each new version of a day.

    After a server's owner opts out, every day in the folder is looked at, whether it is wanted or not,
    because any day may name that server.
    """
    try:
        with open_folder(path) as folder, own_session(store) as session:
            run = _ExportRun(session, folder, [day for day in days if day.inputs.built], licence, now)
            yield from run.publish(wanted)
    except OSError as error:
        raise MusterError(
            f"Cannot write the export in {path}: {error.strerror}. The days that it holds are whole."
        ) from None


class _ExportRun:
    """Holds what one run of the export needs, and writes the days that are due."""

    def __init__(
        self, session: Store, folder: Folder, days: list[DayStatus], licence: str, now: datetime
    ) -> None:
        self._session = session
        self._folder = folder
        self._days = days
        self._licence = licence
        self._now = now.astimezone(UTC).replace(microsecond=0)
        self._key = masking_key(session)
        self._origin = store_id(session)
        if any(revision.origin != self._origin for revision in folder.days.values()):
            raise BadInput(f"{folder.path} holds the export of another store. Choose another folder.")
        self._withheld = withheld_digest(session)
        self._writer = Writer(session, find_hidden(session))
        self._hidden = session.value(_HIDDEN)
        self._masked = session.rows(_MASKED_SINCE)
        self._records = session.rows(_RECORDS_SINCE)
        self._simulated = is_simulated(session)

    def publish(self, wanted: set[date]) -> Iterator[Revision]:
        today = self._now.date()
        # Withdraw future days that were published while a clock ran ahead, and that the store no longer has.
        self._folder.withdraw(
            {day for day in self._folder.days if day > today} - {day.inputs.day for day in self._days}
        )
        self._list_days()
        digests = {day.inputs.day: self._digests(day) for day in self._days}
        due = {day.inputs.day for day in self._days if self._is_due(day, digests[day.inputs.day], wanted)}
        # A day in an older format has no file of tool lists, so it cannot hold a list for later days unless
        # it is revised now.
        holders = due | {day for day, one in self._folder.days.items() if "tool_lists" in one.digests}
        with_lists = [day for day in self._days if day.inputs.day in holders]
        self._session.execute(sql(__package__, "list_days"), builds=[day.inputs.build for day in with_lists])
        lists = {row["day"]: row["digest"] for row in self._session.rows(_LISTS_BY_DAY)}
        outdated = []
        for day in with_lists:
            when = day.inputs.day
            own = digests[when] | {"tool_lists": _keyed(self._key, f"tool_lists {lists.get(when, 0)}")}
            if when in due or own["tool_lists"] != self._folder.digests(when)["tool_lists"]:
                outdated.append((day, own, self._changed(day, own)))
        # Any day may quote a name that is now withheld, so each is written again. That can take hours.
        # It therefore comes after the days with new figures, and begins with the newest day.
        news = [each for each in outdated if not _only_withholding(each[2])]
        for day, own, changed in news + [each for each in reversed(outdated) if _only_withholding(each[2])]:
            if withheld_digest(self._session) != self._withheld:
                raise Overtaken("The opt-outs changed while the export was written. Try again.")
            if revision := self._publish_day(day, own, changed):
                self._list_days()
                yield revision

    def _is_due(self, day: DayStatus, digests: dict[str, str], wanted: set[date]) -> bool:
        """Say whether a day's files must be written in this run of the export.

        A day in `wanted` is written if it is new or its inputs have changed. Any published day is written
        again if there is a change in what must be hidden, such as a new opt-out, or if a wrong clock
        published today as already over.
        """
        before, changed = self._folder.days.get(day.inputs.day), self._changed(day, digests)
        closed_early = before and before.closed and before.day == self._now.date()
        asked_for = day.current and day.inputs.day in wanted and (changed or not before)
        return bool(closed_early or _WITHHOLDING.intersection(changed) or asked_for)

    def _changed(self, day: DayStatus, digests: dict[str, str]) -> list[str]:
        """Return the names of the inputs, such as "licence", that changed since the day was last published.

        `digests` holds the current hash of each input.
        """
        if day.inputs.day not in self._folder.days:
            return []
        before = self._folder.digests(day.inputs.day)
        changed = [name for name in digests if before.get(name) != digests[name]]
        # Tool lists change whenever other inputs do, so name them only if nothing else changed.
        return [name for name in changed if name != "tool_lists"] or changed

    def _digests(self, day: DayStatus) -> dict[str, str]:
        """Return a hash of each thing that the day's files depend on, such as statistics and opt-outs.

        The hashes are published, so they are keyed with the database's secret key. A plain hash would let a
        reader test a guess at the name of a server that opted out.
        """
        built = day.inputs.built
        parts = {
            "figures": (built["method"], built["fingerprint"]),
            "inputs": built["inputs"] + _up_to(day, self._records),
            "opt_outs": self._hidden,
            "withholding": RULE_VERSION,
            "licence": self._licence,
            "format": (FORMAT_VERSION, [table.name for table in TABLES]),
            "closed": day.closed and built["rounds"] == day.inputs.rounds,
        }
        if masked := _up_to(day, self._masked):
            parts["masking"] = masked
        return {name: _keyed(self._key, f"{name} {part}") for name, part in parts.items()}

    def _publish_day(self, day: DayStatus, digests: dict[str, str], changed: list[str]) -> Revision | None:
        """Write a day's files, and publish them as that day's next version.

        Return None, and publish nothing, if the only change was in what must be hidden (opt-outs or secrets
        in URLs) and the files came out the same.
        """
        inputs, before = day.inputs, self._folder.days.get(day.inputs.day)
        parameters = {
            "day": inputs.day,
            "build": inputs.build,
            "builds": [inputs.build],
            "closed_by": inputs.built["closed_by"],
            "retired_after": min(day.follows or _EPOCH, inputs.day - timedelta(WINDOW_DAYS)),
            "expired": inputs.expired,
            "checks": "checks",
            "planned_checks": "planned_checks",
        }
        has_checks = not inputs.expired
        if inputs.expired and before and before.has_checks:
            parameters |= self._reload(self._folder.path / before.path)
            has_checks = True
        staging = self._folder.begin()
        resources = [
            resource
            for table in TABLES
            if has_checks or table not in (CHECKS, PLANNED_CHECKS)
            for resource in self._writer.write(table, staging / table.name, parameters)
        ]
        id = data_id(self._session, inputs.build)
        if not self._session.value(sql(__package__, "still_whole"), **parameters):
            raise Overtaken(f"The figures of {inputs.day} changed while they were exported. Try again.")
        if (
            before
            and _only_withholding(changed)
            and resources == read_package(self._folder.path / before.path).resources
        ):
            self._folder.note_untouched(inputs.day, digests)
            return None
        revision = Revision(
            day=inputs.day,
            revision=self._folder.next_revision(inputs.day),
            closed=day.closed and inputs.built["rounds"] == inputs.rounds,
            published_at=self._now,
            changed=changed,
            method_version=inputs.built["method"],
            follows=day.follows,
            has_checks=has_checks,
            digests=digests,
            origin=self._origin,
            format_version=FORMAT_VERSION,
            data_id=id,
            citation=citation(inputs.day, inputs.built["method"], id, simulated=self._simulated),
            replaces=before.lineage if before else [],
        )
        package = Package(
            name=f"muster-{revision.day}",
            title=title_of(describe(revision), simulated=self._simulated),
            version=str(revision.revision),
            created=self._now,
            licenses=[{"path" if "://" in self._licence else "name": self._licence}] if self._licence else [],
            muster=revision,
            resources=resources,
        )
        self._folder.add(package, dictionary(package))
        return revision

    def _reload(self, published: Path) -> dict[str, str]:
        """Load a day's checks from its exported files into temporary tables, and return the tables' names.

        The database deletes old checks. After that, a new version of the day can only be made from the files
        of the previous version.
        """
        self._session.execute(sql(__package__, "begin_reload"))
        for table in (CHECKS, PLANNED_CHECKS):
            load_parquet(self._session, f"published_{table.name}", published / f"{table.name}.parquet")
        find_real_names(self._session)
        self._session.execute(sql(__package__, "end_reload"))
        reloaded = {"checks": "reloaded_checks", "planned_checks": "reloaded_planned_checks"}
        for name in reloaded.values():
            remask_temporary(self._session, name)
        return reloaded

    def _list_days(self) -> None:
        """Rewrite `index.json` and the files that cover all days, if any exported day has changed."""
        if self._folder.is_listed:
            return
        builds = "SELECT build FROM day_builds FINAL WHERE day IN {days:Array(Date)}"
        parameters: dict[str, Any] = {
            "builds": [row["build"] for row in self._session.rows(builds, days=list(self._folder.days))],
            "dimensions": ADOPTION_DIMENSIONS,
        }
        staging = self._folder.begin()
        for name, table in (("bands_history", BANDS), ("adoption_history", CENSUS)):
            self._writer.write(table, staging / name, parameters)
        self._folder.list_days(sql(__package__, "duckdb_views"))


class Overtaken(MusterError):
    """A day's statistics or the opt-outs changed during its export, so the day was not published."""


def describe(revision: Revision) -> str:
    """Name a revision for people, as in "2026-03-01 (revision 2)"."""
    marks = [f"revision {revision.revision}"] * (revision.revision > 1) + ["not closed"] * (
        not revision.closed
    )
    return f"{revision.day} ({', '.join(marks)})" if marks else str(revision.day)


def _only_withholding(changed: list[str]) -> bool:
    """Say whether a day's inputs changed only in what must be hidden, such as opt-outs or secrets in URLs."""
    return bool(changed) and _WITHHOLDING.issuperset(changed)


def _up_to(day: DayStatus, digests: list[dict[str, Any]]) -> int:
    """Combine into one checksum the hashes of the rows that are dated on or before the day."""
    return sum(row["digest"] for row in digests if row["since"] <= day.inputs.day)


def _keyed(key: bytes, text: str) -> str:
    return hmac.digest(key, f"export {text}".encode(), "sha256")[:8].hex()
