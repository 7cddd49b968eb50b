"""Works out the watched servers' newest verdicts at once, so that no message waits for a day's analysis.

A preview is a small build that continues the latest figures with the rounds of watched servers that they
lack. It runs the same steps as a day's build, up to the verdicts and outages. It takes in rounds that are
still open, because one hung server can keep a round open for a minute. A server gets a verdict there as soon
as its own tries are enough, unless it seems to be asleep, because its late try may still pass.

The messages and the site's states read a preview. The next analysis puts the same verdicts in the figures.
"""

import time
from datetime import datetime, timedelta

from analytics.build.analyze import drop_partitions
from analytics.build.steps import Build, write_verdicts
from analytics.build.unbuilt import Unbuilt, UnbuiltRounds
from muster_core.method.tries import WAKING_SECONDS, may_be_waking
from muster_core.store.client import Store, sql

_ONLY_THE_UNBUILT = {
    "closed_rounds": "SELECT toDateTime(arrayJoin({rounds:Array(UInt32)}), 'UTC')",
    "in_scope": "toDate(round) >= {day:Date} - 1 AND url IN (SELECT url FROM endpoint_intervals)",
    # A first try gives no verdict by itself, and is needed to tell whether our own network is at fault.
    "wanted_tries": "attempt = 1 OR NOT has({asleep:Array(Tuple(String, UInt32))}, (url, toUInt32(round)))",
}
# A preview's number is the Unix time in milliseconds, which is far below the number of any day's build.
_SPENT = """
SELECT table, groupUniqArray(partition_id) AS partitions FROM system.parts
WHERE database = currentDatabase() AND active AND match(table, '^(day|work)_') AND (
    (toUInt64OrZero(splitByChar('-', partition_id)[-1]) AS build) = {own:UInt64}
    OR build < {abandoned:UInt64}
) AND build > 1e12
GROUP BY table
"""
_ABANDONED_AFTER = timedelta(hours=1)


class Preview:
    """Keeps one preview up to date. `build` is its number, or 0 while the figures tell all there is."""

    def __init__(self, store: Store) -> None:
        self._store, self._unbuilt = store, UnbuiltRounds(store)
        self._previewed = Unbuilt()
        self.build = 0

    @property
    def is_calm(self) -> bool:
        """Whether no watched server was failing at the last update."""
        return self._previewed.is_calm

    def update(self, now: datetime) -> None:
        """Make a new preview if the latest checks call for one."""
        unbuilt = self._unbuilt.read(now)
        if unbuilt == self._previewed:
            return
        # The number is kept first, so that the next call drops whatever a failed step has left.
        spent, self.build = self.build, _number_at(time.time()) if unbuilt.news else 0
        try:
            if self.build:
                parameters = {"day": now.date(), "build": self.build, "carried": unbuilt.carried}
                scope = {"rounds": unbuilt.rounds, "asleep": _asleep(self._store, now)}
                write_verdicts(self._store, Build(parameters | scope, _ONLY_THE_UNBUILT))
        finally:
            # The old preview goes last, so that the site always has one to read.
            if spent:
                abandoned = _number_at(time.time() - _ABANDONED_AFTER.total_seconds())
                drop_partitions(self._store, _SPENT, own=spent, abandoned=abandoned)
        self._previewed = unbuilt


def _asleep(store: Store, now: datetime) -> list[tuple[str, int]]:
    """Return the URL and the round of each server whose failures may be overruled by a late try."""
    checks = store.stream(sql(__package__, "may_pass_late"), now=now, waking=WAKING_SECONDS)
    return list({(url, round) for url, round, *seen in checks if may_be_waking(*seen)})


def _number_at(seconds: float) -> int:
    return int(seconds * 1000)
