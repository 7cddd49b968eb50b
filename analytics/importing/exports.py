"""Loads the raw data of a Muster export, so that the published statistics can be computed again.

That data is the checks, the record of which checks were planned, the list of servers, and the decisions about
which results do not count.
"""

import hashlib
from datetime import date
from pathlib import Path
from typing import NamedTuple

from analytics.build.days import METHOD_VERSION
from analytics.export.folder import INDEX, PACKAGE, Revision, read_index, read_package
from analytics.export.publishing import store_id
from analytics.export.session import load_parquet, own_session
from muster_core.catalog.remasking import note_bare_urls, remask_store
from muster_core.errors import BadInput
from muster_core.store.client import Store, sql
from muster_core.store.lock import locked
from muster_core.text import printable

_LISTS = "tool_lists.parquet"
_RAW = ("checks.parquet", "planned_checks.parquet")
# Plans come last, because a round is analysed once it has one.
_TABLES = {
    _LISTS: "raw_tool_lists",
    "decisions.parquet": "round_decisions",
    "planned_checks.parquet": "raw_planned_checks",
    "checks.parquet": "raw_checks",
    "plans.parquet": "raw_plans",
}
_LISTINGS = "listings.parquet"
_RECORDS = "registry_records.parquet"
_IMPORTED = "SELECT day, opt_outs FROM imported_days FINAL WHERE origin = {origin:String}"


class ImportedDays(NamedTuple):
    """Lists the imported days, and any reasons why their figures may differ from the published ones."""

    days: list[date]
    caveats: list[str]


def import_export(store: Store, path: Path) -> ImportedDays:
    """Import a whole export, or the folder of one day.

    Every file is verified before anything is stored. An import that was cut short can be run again.
    """
    found = [(folder, _verified(folder)) for folder in _day_folders(path)]
    usable = sorted(((folder, day) for folder, day in found if day.has_checks), key=lambda pair: pair[1].day)
    if not usable:
        raise BadInput(f"{printable(str(path))} has no day with raw checks, so there is nothing to import.")
    days = [day for _, day in usable]
    earlier = _earlier_lists(path, days[0]) + [folder for folder, day in found if not day.has_checks]
    imported = {row["day"]: row["opt_outs"] for row in store.rows(_IMPORTED, origin=days[0].origin)}
    _refuse_conflicts(store, days, imported)
    store.insert(
        "imported_days",
        [{"origin": day.origin, "day": day.day, "opt_outs": _withheld(day)} for day in days],
    )
    with own_session(store) as session:
        _import_catalog(session, [(folder, day) for folder, day in found if day.day <= days[-1].day])
    for folder in earlier:
        load_parquet(store, "raw_tool_lists", folder / _LISTS)
    for folder, _ in usable:
        for name, table in _TABLES.items():
            load_parquet(store, table, folder / name)
    with locked(store):
        remask_store(store)
    return ImportedDays([day.day for day in days], _caveats(days, set(imported)))


def _import_catalog(session: Store, days: list[tuple[Path, Revision]]) -> None:
    """Rebuild the history of which servers were listed, by merging the files of all the exported days.

    No single day is enough, because each day's file reaches back only 30 days.
    """
    session.execute(sql(__package__, "begin_catalog"))
    for folder, day in days:
        load_parquet(session, "day_listings", folder / _LISTINGS)
        if day.format_version > 1:
            load_parquet(session, "day_records", folder / _RECORDS)
        session.execute(sql(__package__, "add_to_catalog"), day=day.day)
    bare = session.stream(
        "SELECT url FROM incoming_listings GROUP BY url HAVING NOT max(source = 'import:registry')"
    )
    note_bare_urls(session, [url for (url,) in list(bare)])
    session.execute(sql(__package__, "end_catalog"))


def _earlier_lists(path: Path, day: Revision) -> list[Path]:
    """Return the folders of the earlier days in the same export, when `path` is a single day's folder.

    They hold the tool lists that this day refers to and does not repeat.
    """
    export = path.resolve().parent.parent.parent
    if export / day.path != path.resolve() or not (export / INDEX).exists():
        return []
    folders = [folder for folder in _day_folders(export) if folder.parent.name < str(day.day)]
    return [folder for folder in folders if (folder / _LISTS).exists() and _verified(folder, (_LISTS,))]


def _day_folders(path: Path) -> list[Path]:
    if (path / PACKAGE).exists():
        return [path]
    if not (path / INDEX).exists():
        raise BadInput(f"{printable(str(path))} is not an export: it has neither {INDEX} nor {PACKAGE}.")
    return [path / "days" / str(entry.day) / f"r{entry.revision}" for entry in read_index(path).days]


def _verified(folder: Path, names: tuple[str, ...] = (*_TABLES, _LISTINGS, _RECORDS)) -> Revision:
    """Check the named files of an exported day against their checksums, and return the day's metadata."""
    try:
        package = read_package(folder)
        hashes = {resource.path: resource.hash for resource in package.resources}
        absent = _RAW * (not package.muster.has_checks) + (_RECORDS,) * (package.muster.format_version == 1)
        for name in (name for name in names if name not in absent):
            with (folder / name).open("rb") as file:
                if hashes.get(name) != f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}":
                    raise _incomplete(folder / name, "does not match its checksum")
    except FileNotFoundError as error:
        raise _incomplete(error.filename, "is missing") from None
    return package.muster


def _incomplete(path: Path, fault: str) -> BadInput:
    return BadInput(f"{printable(str(path))} {fault}. Nothing was imported. Copy the export again.")


def _refuse_conflicts(store: Store, days: list[Revision], imported: dict[date, str]) -> None:
    """Raise `BadInput` if an import would count endpoints twice, or change a day that is final.

    A day is final once its individual checks have been deleted for age, since its statistics cannot be
    computed again.
    """
    expired = {row["day"] for row in store.rows("SELECT day FROM expired_days")}
    own = store_id(store)
    for day in days:
        if day.origin == own:
            fault = "The export was made from this very store"
        elif day.day in expired:
            fault = f"The raw checks of {day.day} have expired here, so its figures are final"
        elif day.day in imported and imported[day.day] != _withheld(day):
            fault = (
                f"Opt-outs or masks have changed since {day.day} was imported, so endpoints would count twice"
            )
        else:
            continue
        raise BadInput(f"{fault}. Nothing was imported. Import into an empty home, with --home.")


def _withheld(day: Revision) -> str:
    """Return a hash of what an exported day hides, which changes with the opt-outs and the masked secrets."""
    return day.digests.get("opt_outs", "") + day.digests.get("masking", "")


def _caveats(days: list[Revision], imported: set[date]) -> list[str]:
    caveats = []
    present = imported | {day.day for day in days}
    if gap := next((day for day in days if day.follows and day.follows not in present), None):
        caveats.append(
            f"The export lacks the checks of {gap.follows}, so figures from {gap.day} on may differ."
        )
    if others := {day.method_version for day in days} - {METHOD_VERSION}:
        caveats.append(
            f"The export has method {max(others)} and this release {METHOD_VERSION}, so figures may differ."
        )
    return caveats
