"""Deletes old raw checks. The figures that were made from them stay."""

from datetime import UTC, date, datetime, timedelta

from analytics.build.days import first_outdated, survey
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now
from muster_core.store.lock import locked

_RAW_TABLES = ("raw_checks", "raw_planned_checks")


def expire_raw_checks(store: Store, keep_days: int, now: datetime | None = None) -> list[date]:
    """Delete the raw checks, made and planned, of the days that are older than `keep_days`.

    A day is spared until its figures are up to date. Return the days that were deleted.
    """
    now = now or trusted_now(store)
    before = max(now.astimezone(UTC).date() - timedelta(keep_days), date(1970, 1, 1))
    old = sql(__package__, "old_days")
    if not store.rows(old, before=before, days=keep_days):
        return []
    with locked(store):
        days = survey(store, now, None)
        current = {day.day for day in days[: first_outdated(store, days)]}
        expired = sorted(current & {row["day"] for row in store.rows(old, before=before, days=keep_days)})
        # Mark the days before deleting, so that a day is never built again from half of its rows.
        store.insert("expired_days", [{"day": day} for day in expired])
        for day in expired:
            for table in _RAW_TABLES:
                store.execute(f"ALTER TABLE {table} DROP PARTITION '{day}'")
    return expired
