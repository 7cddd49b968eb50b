"""Writes and reads the table `rechecks`, which holds the results of checks that were made on request."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from muster_core.rechecks.records import KEPT, SUBMISSION_NEWS, Recheck, SubmissionState, id_from
from muster_core.store.client import Store

# A decision on a submission does not raise the version, and FINAL then gives the row that was written last.
_BY_ID = "SELECT body FROM rechecks FINAL WHERE id = {id:String} ORDER BY version DESC LIMIT 1"
_WITHOUT_CHECKS = "SELECT body FROM rechecks FINAL WHERE url = {url:String} AND version = 0"
_LATEST = """
SELECT id FROM rechecks
WHERE id >= {first:String} AND on_page AND url = {url:String}
    AND asked_at > fromUnixTimestamp64Milli({ms:Int64})
ORDER BY asked_at DESC LIMIT 1
"""


def save(store: Store, rechecks: Iterable[Recheck]) -> None:
    rows = [
        {
            "id": one.id,
            "url": one.url,
            "on_page": one.listed and one.outcome != "unmeasured",
            "asked_at": one.asked_at,
            "version": len(one.checks),
            "body": msgspec.json.encode(one).decode(),
        }
        for one in rechecks
    ]
    store.insert("rechecks", rows)


def tell_submitter(store: Store, url: str, state: SubmissionState) -> None:
    """Write the operator's decision into the result that the visitor got for submitting the URL."""
    stored = (msgspec.json.decode(row["body"], type=Recheck) for row in store.rows(_WITHOUT_CHECKS, url=url))
    save(
        store,
        [
            msgspec.structs.replace(one, state=state, message=SUBMISSION_NEWS[state])
            for one in stored
            if one.state in SUBMISSION_NEWS
        ],
    )


def load(store: Store, id: str, now: datetime) -> Recheck | None:
    """Return the on-demand check with this id, or None if it has not been taken up yet or has expired.

    Expiry is tested here because the store only deletes whole days.
    """
    for row in store.rows(_BY_ID, id=id):
        recheck = msgspec.json.decode(row["body"], type=Recheck)
        # The dispatcher may have stopped, so the reader ends an overdue recheck.
        recheck.end_if_overdue(now)
        if now < recheck.asked_at + KEPT:
            return recheck
    return None


def latest(store: Store, url: str, after: datetime | None, now: datetime) -> Recheck | None:
    """Return a monitored URL's latest on-demand check that measured something, if any was made since `after`.

    The check may still be waiting for some regions.
    """
    after = max(after or now - KEPT, now - KEPT)
    rows = store.rows(_LATEST, url=url, first=id_from(after)[:8], ms=int(after.timestamp() * 1000))
    return load(store, rows[0]["id"], now) if rows else None
