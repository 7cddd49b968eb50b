"""Adds the results of checks that were made elsewhere to the database.

The statistics also need to know which servers were listed and which checks were planned, so those records are
derived from the checks.
"""

from collections.abc import Iterable
from typing import NamedTuple

from more_itertools import chunked

from analytics.export.session import own_session
from muster_core.catalog.endpoint import host_of, provider_of
from muster_core.errors import BadInput
from muster_core.records.check import Check
from muster_core.store.client import Store, sql

_BATCH = 50_000

_DAYS = "SELECT DISTINCT toDate(round) AS day, day IN expired_days AS expired FROM incoming ORDER BY day"
_STORED = "SELECT count() FROM checks WHERE toDate(round) = {day:Date}"
# A provider that a source named holds for imported checks too.
_NAMED_PROVIDERS = "SELECT url, argMax(provider, added_at) FROM listings WHERE provider_named GROUP BY url"


class Imported(NamedTuple):
    """Counts what an import read. `new` is the number of checks that the store did not have yet."""

    checks: int
    new: int
    endpoints: int
    days: int


def import_checks(store: Store, checks: Iterable[Check], round_seconds: int) -> Imported:
    """Store checks that were made elsewhere, and the records that are needed to compute uptime from them.

    Each new URL is added to the catalog, and each round of checks gets a record of which checks were planned.
    Nothing is stored unless `checks` is read to its end. An import that was cut short can be run again.
    """
    with own_session(store) as session:
        session.execute(sql(__package__, "import_begin"))
        read, urls = 0, set()
        for batch in chunked(checks, _BATCH):
            session.insert("incoming", batch)
            read += len(batch)
            urls |= {check.url for check in batch}
        days = session.rows(_DAYS)
        if expired := [row["day"] for row in days if row["expired"]]:
            raise BadInput(
                f"The raw checks of {expired[0]} have expired here, so its figures are final. "
                "Nothing was imported. Leave out the expired days, or import into another home."
            )
        named = {url: provider for url, provider in session.stream(_NAMED_PROVIDERS)}
        session.insert(
            "places",
            (
                {"url": url, "host": host_of(url), "provider": named.get(url) or provider_of(host_of(url))}
                for url in urls
            ),
        )
        session.execute(sql(__package__, "import_listings"))
        new = 0
        for day in (row["day"] for row in days):
            new -= session.value(_STORED, day=day)
            session.execute(sql(__package__, "import_day"), day=day, round_seconds=round_seconds)
            new += session.value(_STORED, day=day)
        return Imported(read, new, len(urls), len(days))
