"""Keeps the figures up to date for a role that asks every few seconds, at next to no cost between rounds."""

from datetime import datetime

from analytics.build.analyze import Analysis, analyze
from muster_core.store.client import Store, sql
from muster_core.store.clocks import trusted_now


class AnalysisPoller:
    """Like `analyze`, except that a late check may wait until its day's open round has closed.

    To tell a late check from the open round's own, `analyze` reads all the day's checks.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._analysed: int | None = None

    def catch_up(self, now: datetime | None = None) -> Analysis:
        now = now or trusted_now(self._store)
        news = self._store.value(sql(__package__, "news"), now=now)
        if news == self._analysed:
            return Analysis()
        done = analyze(self._store, now)
        self._analysed = news
        return done
