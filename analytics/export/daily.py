"""Starts an export, either regularly in the analytics process or when the operator asks for one."""

import logging
from collections.abc import Callable, Iterator
from datetime import UTC, date, datetime
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_attempt

from analytics.build.analyze import analyze
from analytics.export.bucket import bucket_of
from analytics.export.folder import INDEX, Revision
from analytics.export.publishing import Overtaken, day_statuses, publish, withheld_digest
from muster_core.errors import BadInput, MusterError
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now

log = logging.getLogger(__name__)


class DailyExport:
    """Keeps the export's folder, and its S3 bucket if there is one, up to date as each day ends."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._settings = settings
        self._bucket = bucket_of(settings)
        self._done: object = None
        self._copied: int | None = None

    def catch_up(self, now: datetime) -> bool:
        """Export each day that has ended, and copy the files to the S3 bucket if there is one.

        Return False if the statistics of any such day still have to be computed.
        """
        days = day_statuses(self._store, now)
        closed = [day for day in days if day.closed]
        folder = self._settings.export_folder
        # This method runs every few seconds, and publishing reads the whole history to work out what to hide.
        # So publish only if this summary has changed.
        state = ([(day.inputs.build, day.current) for day in closed], len(days), withheld_digest(self._store))
        if self._done != (state, _last_change(folder)) and (closed or folder.exists()):
            wanted = {day.inputs.day for day in closed}
            for one in publish(self._store, folder, days, wanted, self._settings.export_licence, now):
                log.info("Published a day.", extra={"day": one.day, "revision": one.revision})
            self._done = (state, _last_change(folder))
        if self._bucket and self._copied != (change := _last_change(folder)):
            if sent := self._bucket.copy(folder, now.astimezone(UTC).date()):
                log.info("Sent days to the bucket.", extra={"days": sent})
            self._copied = change
        return all(day.current for day in closed)


@retry(retry=retry_if_exception_type(Overtaken), stop=stop_after_attempt(3), reraise=True)
def export_now(
    store: Store,
    folder: Path,
    licence: str,
    now: datetime,
    only: date | None = None,
    tell: Callable[[Revision], object] = lambda _: None,
) -> None:
    """Update the daily statistics, then export every day that has any, or only the day `only`.

    Today is exported too, though it is not over. `tell` is called each time a new version of a day is
    published.
    """
    analyze(store, now)
    days = day_statuses(store, now)
    known = [day.inputs.day for day in days if day.inputs.day <= now.astimezone(UTC).date()]
    if not known:
        raise MusterError("There are no figures to export yet. Run `muster scan` or `muster up` first.")
    if only and only not in known:
        raise BadInput(
            f"{only} has no figures. The first day that has is {known[0]}, and the last {known[-1]}."
        )
    wanted = {only} if only else set(known)
    for revision in publish(store, folder, days, wanted, licence, now):
        tell(revision)
    if behind := [day.inputs.day for day in days if day.inputs.day in wanted and not day.current]:
        raise Overtaken(f"New checks for {behind[0]} keep arriving. Try again.")


def withhold_now(store: Store, settings: Settings) -> Iterator[Revision]:
    """Rewrite only the exported days that show something which must be hidden, and yield each new version.

    For example, a day's files may show an API key, or name a server whose owner has since opted out.
    """
    if (settings.export_folder / INDEX).exists():
        now = trusted_now(store)
        analyze(store, now)
        days = day_statuses(store, now)
        yield from publish(store, settings.export_folder, days, set(), settings.export_licence, now)


def _last_change(folder: Path) -> int | None:
    index = folder / INDEX
    return index.stat().st_mtime_ns if index.exists() else None
