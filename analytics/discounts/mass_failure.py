"""The test of one region's first checks in one round: did so many providers fail that the fault is ours?"""

from typing import NamedTuple

import numpy as np

from analytics.discounts.checks import IS_401, Checks, Mask, any_by, count_by
from analytics.discounts.history import FAILED, PASSED, History, RegionHistory
from analytics.discounts.platforms import failing_platforms, platforms_of
from muster_core.method.dropouts import MIN_DROPOUTS, NEARLY_ALL, binomial_tail, usual_of
from muster_core.method.tries import DAY

MIN_NEWS = 3
"""A list of servers that are known to be dead, or known to answer alike, is no sign of a fault."""


class Evidence(NamedTuple):
    providers: int
    dropouts: int
    expected: float
    threshold: float
    chance: float
    silent: int
    blackout: bool
    mass_failure: bool


class RegionTest:
    """The masks are over providers."""

    def __init__(self, history: History, region: RegionHistory, checks: Checks) -> None:
        size, measured = len(history.provider_keys), checks.passed | checks.failed
        last = history.endpoints["last"][checks.endpoint]
        # Regions rotate, so a region's first rounds hold only endpoints that it has never checked.
        should_pass = measured & (last == PASSED) & (region.last[checks.endpoint] != FAILED)
        lost = should_pass & checks.silent
        tested = count_by(checks.provider, should_pass, size)
        replied = any_by(checks.provider, checks.replied, size)

        self._region, self._usual = region, usual_of(region.baseline.tolist())
        self.checked = any_by(checks.provider, measured, size)
        self._tested = tested > 0
        self.dropped = 2 * count_by(checks.provider, lost, size) > tested
        self.answered = replied & ~self.dropped
        self._no_reply = self.checked & ~replied
        self.silent = self._no_reply & any_by(checks.provider, measured & (last != FAILED), size)
        telling = np.where(self.dropped[checks.provider], lost, should_pass)
        self._platform = platforms_of(history, checks.endpoint[telling], checks.provider[telling])

    def run(self, time: int) -> Evidence:
        """A failed platform's providers leave the test, as do those that have stayed away for a day."""
        known = self._region.providers
        known["away_since"] *= ~self.answered
        known["excused"] &= ~self.answered
        among = ~known["excused"]
        evidence = self._weigh(among)
        tested = among & self._tested
        if len(platforms := failing_platforms(self._platform[tested], self.dropped[tested])):
            elsewhere = self._weigh(among & ~np.isin(self._platform, platforms))
            if not elsewhere.mass_failure:
                return elsewhere
        if evidence.mass_failure and self.answered.any():
            lasting = (known["away_since"] > 0) & (known["away_since"] <= time - DAY)
            others = self._weigh(among & ~lasting)
            if not others.mass_failure and 2 * others.dropouts <= others.providers:
                known["excused"] |= lasting
                return others
        return evidence

    def _weigh(self, among: Mask) -> Evidence:
        tested, dropouts, silent, no_reply, checked = (
            int(np.count_nonzero(mask & among))
            for mask in (self._tested, self.dropped, self.silent, self._no_reply, self.checked)
        )
        blackout = _nearly_all(no_reply, checked) and silent >= MIN_NEWS and 2 * dropouts >= tested
        usual = self._usual
        odds = tested * usual.rate, usual.limit(tested), binomial_tail(dropouts, tested, usual.rate)
        return Evidence(
            tested, dropouts, *odds, silent, blackout, blackout or usual.is_exceeded(tested, dropouts)
        )


def portal_reply(history: History, checks: Checks) -> int:
    """The reply that nearly every provider gave without verified TLS, or 0.

    A portal cannot answer for a name that does not exist, nor over TLS, where it shows as silence.
    """
    size, plain = len(history.provider_keys), checks.plain_reply > 0
    if not plain.any():
        return 0
    reachable = ~checks.unresolved & (plain | checks.passed | checks.failed)
    replies, counts = np.unique(checks.plain_reply[plain], return_counts=True)
    reply = int(replies[counts.argmax()])
    same, known = checks.plain_reply == reply, history.endpoints[checks.endpoint]
    asked = any_by(checks.provider, reachable, size)
    caught = asked & ~any_by(checks.provider, reachable & ~same & ~checks.silent, size)
    news = np.where(same, known["plain_reply"] != reply, known["last"] != FAILED)
    if reply & IS_401:
        # MCP servers ask for a login with a 401, so it is news only from a server that passed last time.
        news &= ~same | (known["last"] == PASSED)
    # A dead server that refuses as it always did must not turn the silence of the rest into a portal.
    if not (same & news).any():
        return 0
    is_news = np.count_nonzero(caught & any_by(checks.provider, reachable & news, size)) >= MIN_NEWS
    return reply if is_news and _nearly_all(int(caught.sum()), int(asked.sum())) else 0


def _nearly_all(some: int, total: int) -> bool:
    return bool(some >= max(MIN_DROPOUTS, NEARLY_ALL * total))
