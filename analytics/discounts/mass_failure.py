"""Tests whether so many providers failed at once in one region that the fault is probably ours.

Unrelated servers seldom fail at the same moment. The test takes the providers that passed last time, counts
those that now give no reply (the dropouts), and compares that count with the region's usual rate. It counts
providers and not endpoints, because one provider's endpoints often do fail together. Only the first check of
each endpoint in the round is used.

Two more signs point to our own network. In a blackout, nearly every provider gives no reply, which shows even
when there is no earlier round to compare with. Behind a login portal or a filter, nearly every provider seems
to give the same reply.
"""

from typing import NamedTuple

import numpy as np

from analytics.discounts.checks import IS_401, Checks, Mask, any_by, count_by
from analytics.discounts.history import FAILED, PASSED, History, RegionHistory
from analytics.discounts.platforms import failing_platforms, platforms_of
from muster_core.method.dropouts import MIN_DROPOUTS, NEARLY_ALL, binomial_tail, usual_of
from muster_core.method.tries import DAY

MIN_NEWS = 3
"""At least this many providers must behave differently than before for our network to be blamed.

This applies when nearly all providers give no reply, or nearly all give the same reply. Servers that are
known to be dead, or known to answer alike, are no sign of a fault.
"""


class Evidence(NamedTuple):
    """Holds the figures that show whether so many servers failed at once that the fault is probably ours.

    The figures cover one round in one region, and count providers, which are groups of servers such as a
    domain. Of the `providers` that should have passed, `dropouts` gave no reply. A usual round has `expected`
    dropouts, `threshold` is the limit above which we are blamed, and `chance` is the probability of so many
    by accident. `silent` counts the providers that gave no reply and were not known to be failing.
    """

    providers: int
    dropouts: int
    expected: float
    threshold: float
    chance: float
    silent: int
    blackout: bool
    mass_failure: bool


class RegionTest:
    """Tests whether so many providers stopped answering one region that its network is probably at fault.

    A provider is a group of servers, usually one domain. The test uses each endpoint's first check in one
    round, and each of its boolean arrays has one element for each provider.
    """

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
        """Test whether unusually many providers stopped answering this region, and return the figures.

        Two groups of providers are left out if the other providers look normal: those on a hosting platform
        that has failed, and those that this region has not reached for a day. This also updates the region's
        record of the providers that it cannot reach.
        """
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
        """Count the providers in `among` that stopped answering, and compare that with the usual rate."""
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
    """Return the hash of the reply that a login portal or a filter gave for the servers, or 0 if none did.

    Nearly every provider must have given that same reply without verified TLS, or no reply. A portal cannot
    answer over TLS, so there it shows as a missing reply. Names that did not resolve are left out.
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
