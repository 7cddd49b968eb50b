"""Compares the watched servers' newest checks with the figures, to tell whether anything has changed.

This is asked whenever checks are stored, and ClickHouse spends most of a small query's time on planning it.
What the figures say is therefore kept in memory, and the new rounds and checks are read by two plain queries.
"""

from collections.abc import Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

from muster_core.method.tries import SILENT
from muster_core.records.check import FAILING, PASSING
from muster_core.store.changes import OnChange
from muster_core.store.client import Store, sql

_RECENT_SECONDS = 300
_READ_ANYWAY_SECONDS = 300
_REST_AFTER_NEW_TOOLS = 0.25


class Unbuilt(NamedTuple):
    """Describes the rounds of watched servers, open or closed, that are not in the figures yet."""

    carried: int = 0
    """The latest build that has rounds."""
    rounds: Sequence[int] = ()
    closed: int = 0
    checks: int = 0
    ordinary: int = 0
    """The number of ordinary rounds that have closed and are not in the figures either."""
    news: int = 0
    """The number of checks that disagree with the figures.

    These are the failures of a server that is in no outage, the passes of a server that is in one, and all
    checks while the watched servers' rounds are being discounted.
    """
    unseen: int = 0
    """The number of checks of servers that the figures say nothing recent about, as after an edited list.

    It includes the passes of servers that the figures show in another state, as after one failed round.
    """
    is_calm: bool = True
    """Whether no watched server is failing, so that an outage is at least two rounds away."""

    @property
    def can_wait(self) -> bool:
        """Whether the figures lack only rounds of watched servers, in which nothing has changed."""
        return bool(self.carried and self.rounds and not (self.ordinary or self.news or self.unseen))


class _Shown(NamedTuple):
    """Holds what the figures say of one watched server. `fails` counts its failed rounds since a pass."""

    fails: int
    judged_at: int
    outcome: str


class UnbuiltRounds:
    """Finds what the figures lack. Each thread needs an instance of its own."""

    def __init__(self, store: Store) -> None:
        self._store, self._changes = store, OnChange(store, _READ_ANYWAY_SECONDS)
        self._figures: dict[str, Any] = {}

    def read(self, now: datetime) -> Unbuilt:
        self._changes.run(lambda: self._read_figures(now.date()), now.date())
        figures, intervals = self._figures, self._figures["intervals"]
        servers = {url: _Shown(*shown) for url, *shown in figures["servers"]}
        discounted = {every for every, _, is_discounted in intervals if is_discounted}
        built = {"intervals": [row[0] for row in intervals], "built": [row[1] for row in intervals]}
        query = sql(__package__, "unbuilt_rounds")
        plans = list(self._store.stream(query, now=now, closed_by=figures["closed_by"], **built))
        rounds = [round for round, every, _ in plans if every]
        in_doubt = any(every in discounted for _, every, _ in plans)

        checks = news = unseen = 0
        query = sql(__package__, "unbuilt_checks")
        counts = self._store.stream(query, first=rounds[0], rounds=rounds) if rounds else ()
        for url, outcome, reason, count in counts:
            if shown := servers.get(url):
                passed, failed = outcome in PASSING, outcome in FAILING or reason in SILENT
                is_old = shown.judged_at <= now.timestamp() - _RECENT_SECONDS
                checks += count
                news += count * (in_doubt or (passed if shown.fails >= 2 else failed))
                unseen += count * (is_old or (passed and outcome != shown.outcome))
        closed = sum(is_closed for _, every, is_closed in plans if every)
        is_calm = not (news or discounted or any(shown.fails for shown in servers.values()))
        ordinary = len(plans) - len(rounds)
        return Unbuilt(figures["carried"], rounds, closed, checks, ordinary, news, unseen, is_calm)

    def may_rest(self, now: datetime, rested: float) -> bool:
        """Say whether the analysis may go on resting. `rested` is the share of its longest rest that is over.

        A change of tools only shortens the rest, because some servers change theirs at every check.
        """
        tools_changing = sql(__package__, "tools_changing")
        if rested >= 1 or (rested >= _REST_AFTER_NEW_TOOLS and self._store.value(tools_changing, now=now)):
            return False
        return self.read(now).can_wait

    def _read_figures(self, day: date) -> None:
        [self._figures] = self._store.rows(sql(__package__, "last_built"), day=day)
