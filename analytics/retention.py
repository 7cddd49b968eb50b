"""Deletes raw checks that are past their time. The figures made from them stay."""

from datetime import UTC, date, datetime, timedelta

from analytics.claim import sole_analyst
from analytics.days import first_outdated, survey
from muster_core.store import Store

_RAW_TABLES = ("raw_checks", "raw_planned_checks")

# Old history that was only just imported gets the full time too, so that the rest of it can follow.
_OLD_DAYS = """
SELECT toDate(round) AS day FROM raw_checks WHERE toDate(round) < {before:Date}
GROUP BY day HAVING max(inserted_at) < {before:Date}
UNION DISTINCT
SELECT DISTINCT toDate(round) AS day FROM raw_planned_checks
WHERE toDate(round) < {before:Date} AND inserted_at < {before:Date}
    AND day NOT IN (SELECT toDate(round) FROM raw_checks WHERE toDate(round) < {before:Date})
"""


def expire_raw_checks(store: Store, keep_days: int, now: datetime | None = None) -> list[date]:
    """Delete the checks and plan entries of days older than `keep_days`, if they are in the figures."""
    now = now or datetime.now(UTC)
    before = max(now.astimezone(UTC).date() - timedelta(keep_days), date(1970, 1, 1))
    if not store.rows(_OLD_DAYS, before=before):
        return []
    with sole_analyst(store):
        days = survey(store, now, None)
        current = {day.day for day in days[: first_outdated(store, days)]}
        expired = sorted(current & {row["day"] for row in store.rows(_OLD_DAYS, before=before)})
        # Marked first: a day must never be built again from half of its rows.
        store.insert("expired_days", [{"day": day} for day in expired])
        for day in expired:
            for table in _RAW_TABLES:
                store.execute(f"ALTER TABLE {table} DROP PARTITION '{day}'")
    return expired
