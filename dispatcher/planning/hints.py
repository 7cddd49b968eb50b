"""What the dispatcher remembers of each endpoint. It steers checks, and is never an observation."""

import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from zlib import crc32

import msgspec
from more_itertools import chunked

from dispatcher.running.settling import Past
from muster_core.catalog.access import Token
from muster_core.method.tries import DAY, REFUSED, SILENT
from muster_core.records.check import LOOK_ALIKE_AUTH, PASSING, Era
from muster_core.records.jobs import NO_CHAINS, CheckSummary, KnownChains
from muster_core.records.tool_credit import charged, seconds_to_pay
from muster_core.store.client import Store, sql

_HASHES_PER_QUERY = 2000
_PLANNED = """SELECT url, toUnixTimestamp(max(round)), count() FROM raw_planned_checks
WHERE round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32}) GROUP BY url
SETTINGS optimize_aggregation_in_order = 1"""


@lru_cache(maxsize=2**14, typed=True)
def _shared(value: Any) -> Any:
    """A million hints name only a few rounds, eras and sets of findings."""
    return value


class Hint(msgspec.Struct, gc=False):
    era: Era = "unknown"
    tool_hash: str | None = None
    passing: bool | None = None
    failing_since: int = 0
    """The first round that it has failed since it last passed; 0 if there is none beyond doubt."""
    leaves_session: bool | None = None
    address: str | None = None
    deep_at: int = 0
    planned_at: int = 0
    checked_in: int = 0
    """The last round in which a check was really made."""
    turns: int = 0
    """The rounds it was planned in. Rotating by round would pin the slow tier to one region."""
    paid_off_at: int = 0
    """When its credit for tool lists is full again."""
    unseen_charge: int = 0
    """The seconds of that which are for a list that has not been seen in the store yet."""
    tool_findings: tuple[str, ...] | None = None
    """What the review found in the list of `tool_hash`."""
    tool_seal: int | None = None
    chains: KnownChains = NO_CHAINS
    auth_kind: str | None = None
    token: Token | None = None
    waking: bool = False
    """Whether its last measured check failed as that of a sleeping server does."""
    key_worked: bool = False
    """Whether the server has let in its URL, which has something like a key."""
    reached_from: frozenset[str] = frozenset()
    hidden_from: frozenset[str] = frozenset()
    """The regions that have never reached it, and met silence or a refused connection while another did."""

    def note_reach(self, passed: Iterable[str], unreached: Iterable[str] = ()) -> None:
        self.reached_from = _shared(self.reached_from.union(passed))
        self.hidden_from = _shared(self.hidden_from.union(unreached) - self.reached_from)

    def past(self, round: int) -> Past:
        since = self.failing_since
        passed, new = self.passing is not None and not 0 < since < round, self.passing is None
        return Past(passed, self.has_failed_for_a_day(round), self.reached_from, new)

    def has_failed_for_a_day(self, round: int) -> bool:
        return 0 < self.failing_since <= round - DAY

    def gets_late_try(self, url: str, round: int) -> bool:
        """A server that has failed for a day is waited for only in the round of its daily deep check."""
        deep = self.deep_at == round or due_daily(url, self.deep_at, round)
        return deep or not self.has_failed_for_a_day(round)

    def learn(self, seen: CheckSummary, round: int, deep: bool) -> None:
        self.checked_in, self.token = round, seen.token or self.token
        self.chains = seen.chains or self.chains
        if seen.tool_bytes:
            self.paid_off_at = charged(self.paid_off_at, seen.tool_bytes, round)
            self.unseen_charge = seconds_to_pay(seen.tool_bytes)
        if seen.tool_hash:
            self.tool_hash, self.tool_findings = seen.tool_hash, _shared(seen.tool_findings)
            self.tool_seal = seen.tool_seal or self.tool_seal
        if seen.leaves_session is not None:
            self.leaves_session = seen.leaves_session
        if seen.outcome == "unmeasured":
            return
        self.passing, self.waking = seen.outcome in PASSING, seen.waking
        if self.passing:
            self.failing_since = 0
        if seen.era == "modern" and not self.passing:
            self.era = "unknown"  # or the next check would skip the very step that the server fails at
        elif seen.era != "unknown" or seen.outcome == "degraded":
            self.era = seen.era
        if seen.auth_kind or (seen.outcome == "gated" and self.auth_kind not in LOOK_ALIKE_AUTH):
            self.auth_kind = _shared(seen.auth_kind)
        if seen.deep_postponed:
            self.deep_at = 0  # so that the next check reads what this one could not
        elif deep:
            self.deep_at = round


Hints = defaultdict[str, Hint]


def due_daily(key: str, last: float, now: float) -> bool:
    """True once a day, from a time of day that the key picks, so that daily work is spread over the day."""
    phase = crc32(key.encode()[::-1]) % DAY
    # A `last` on a later day came from a wrong clock, and is not waited for.
    return (now - phase) // DAY != (last - phase) // DAY


def load_hints(store: Store, since: float, now: float, urls: Iterable[str] = ()) -> Hints:
    """The `urls` serve as keys, which saves keeping a second copy of each."""
    hints: Hints = defaultdict(Hint, ((url, Hint()) for url in urls))
    window = {"since": int(since), "now": int(now)}
    for url, planned_at, turns in store.stream(_PLANNED, **window):
        hint = hints[url]
        hint.planned_at, hint.turns = _shared(planned_at), turns
    checks = store.stream(sql(__package__, "hints"), **window)
    for url, round, outcome, era, tools, reviewed, findings, auth_kind, session, address in checks:
        seen = CheckSummary(
            outcome=outcome,
            era=_shared(era),
            tool_hash=tools,
            tool_findings=tuple(findings) if reviewed else None,
            auth_kind=auth_kind,
            leaves_session=session,
        )
        (hint := hints[url]).learn(seen, _shared(round), deep=False)
        hint.address = sys.intern(address) if address else hint.address
    histories = store.stream(sql(__package__, "history"), unreached=[*SILENT, REFUSED], **window)
    for url, deep_at, failing_since, passed, unreached in histories:
        hint = hints[url]
        hint.deep_at, hint.failing_since = _shared(deep_at), _shared(failing_since)
        if passed:
            hint.note_reach(passed, unreached)
    for (url,) in store.stream(sql(__package__, "keys_that_worked")):
        hints[url].key_worked = True
    # After a pause, analytics still takes three silent failures for these.
    if any(hint.passing is None for hint in hints.values()):
        for (url,) in store.stream(sql(__package__, "passed_long_ago"), **window):
            if url in hints and hints[url].passing is None:
                hints[url].passing = True
    for url, paid_off_at in store.stream(sql(__package__, "tool_debts"), now=int(now)):
        hints[url].paid_off_at = paid_off_at
    return hints


def forget_lost_lists(store: Store, hints: Hints) -> None:
    """A list that a worker spooled may never arrive. The next check then sends it again, at no new cost."""
    unseen = [hint for hint in hints.values() if hint.unseen_charge]
    query = "SELECT tool_hash FROM raw_tool_lists WHERE tool_hash IN {hashes:Array(String)}"
    for some in chunked(unseen, _HASHES_PER_QUERY):
        stored = {found for (found,) in store.stream(query, hashes=[hint.tool_hash for hint in some])}
        for hint in some:
            if hint.tool_hash not in stored:
                hint.tool_hash = None
                hint.paid_off_at -= hint.unseen_charge
            hint.unseen_charge = 0
