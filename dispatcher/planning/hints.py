"""Remembers what earlier checks showed about each endpoint, so that the next check can be planned well.

For example, a hint says which protocol to try first and whether the daily deep check is due. Hints only steer
checks, and no published figure is taken from them. They live in memory, and are rebuilt from the stored
checks when a dispatcher starts.
"""

import sys
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from zlib import crc32

import msgspec
from more_itertools import chunked

from dispatcher.running.retries import Past
from muster_core.catalog.access import Token
from muster_core.method.tries import DAY, REFUSED, SILENT, long_failure_seconds
from muster_core.records.check import LOOK_ALIKE_AUTH, PASSING, Era
from muster_core.records.jobs import NO_CHAINS, CheckSummary, Job, KnownChains
from muster_core.records.tool_credit import charged, seconds_to_pay

if TYPE_CHECKING:
    from muster_core.store.client import Store

_HASHES_PER_QUERY = 2000
_PLANNED = """SELECT url, toUnixTimestamp(max(round)), count() FROM raw_planned_checks
WHERE round BETWEEN toDateTime({since:UInt32}) AND toDateTime({now:UInt32}) GROUP BY url
SETTINGS optimize_aggregation_in_order = 1"""


@lru_cache(maxsize=2**14, typed=True)
def _shared(value: Any) -> Any:
    """Return a cached object equal to `value`, so that a million hints share a few objects in memory."""
    return value


class Hint(msgspec.Struct, gc=False):
    """Holds what earlier checks showed about one endpoint, for planning its next check.

    Rounds are given as their start times in Unix seconds.
    """

    era: Era = "unknown"
    tool_hash: str | None = None
    passing: bool | None = None
    failing_since: int = 0
    """The first round that the endpoint clearly failed since it last passed, or 0 if there is none."""
    leaves_session: bool | None = None
    address: str | None = None
    deep_at: int = 0
    planned_at: int = 0
    checked_in: int = 0
    """The last round in which a check of the endpoint was actually made."""
    turns: int = 0
    """How many rounds the endpoint has been planned in, which selects its next region.

    The round's number would not do, because an endpoint checked every sixth round could always get one
    region.
    """
    paid_off_at: int = 0
    """The time at which the endpoint's quota for storing its lists of tools has refilled.

    Each stored list moves this time later, so a server whose tools keep changing cannot fill the disk.
    """
    unseen_charge: int = 0
    """The storage quota, in seconds, that was charged for a list of tools not yet seen in the database.

    If the list never arrives, these seconds are taken off `paid_off_at` again.
    """
    tool_findings: tuple[str, ...] | None = None
    """The findings from reviewing the tool list that `tool_hash` identifies."""
    tool_seal: int | None = None
    chains: KnownChains = NO_CHAINS
    auth_kind: str | None = None
    token: Token | None = None
    waking: bool = False
    """Whether the last measured check failed in the way that a sleeping server does while it starts."""
    key_worked: bool = False
    """Whether the server has ever accepted the endpoint's URL, for a URL that seems to hold a key."""
    reached_from: frozenset[str] = frozenset()
    hidden_from: frozenset[str] = frozenset()
    """The regions that have never reached the endpoint, and failed to while another region succeeded."""

    def note_reach(self, passed: Iterable[str], unreached: Iterable[str] = ()) -> None:
        """Record the regions that reached the endpoint, and the regions that could not."""
        self.reached_from = _shared(self.reached_from.union(passed))
        self.hidden_from = _shared(self.hidden_from.union(unreached) - self.reached_from)

    def past(self, round: int, every: int = 0) -> Past:
        """Summarise the endpoint's history before `round`, for deciding how many tries a failure needs.

        `every` is the interval of a watched server, or 0 in an ordinary round.
        """
        since = self.failing_since
        passed, new = self.passing is not None and not 0 < since < round, self.passing is None
        return Past(passed, 0 < since <= round - long_failure_seconds(every), self.reached_from, new)

    def has_failed_for_a_day(self, round: int) -> bool:
        return 0 < self.failing_since <= round - DAY

    def gets_late_try(self, url: str, round: int) -> bool:
        """Return whether a server that seems asleep is tried again later in this round.

        Free hosting stops an idle server, and takes a while to start it. A server that has failed for a whole
        day gets the extra try only once a day, in the round of its daily thorough check.
        """
        deep = self.deep_at == round or due_daily(url, self.deep_at, round)
        return deep or not self.has_failed_for_a_day(round)

    def steer(self, job: Job) -> Job:
        """Fill in what the job's check should know from earlier checks, and return the job."""
        job.token = self.token if job.login and job.login.oauth else None
        job.era, job.deep = self.era, due_daily(job.url, self.deep_at, job.round)
        job.long_dead = self.has_failed_for_a_day(job.round)
        job.tool_hash, job.tool_seal, job.tool_findings = self.tool_hash, self.tool_seal, self.tool_findings
        job.chains, job.auth_kind, job.leaves_session = self.chains, self.auth_kind, self.leaves_session
        job.paid_off_at = self.paid_off_at if self.paid_off_at > job.round else 0
        return job

    def learn(self, seen: CheckSummary, round: int, deep: bool) -> None:
        """Update what is remembered about the endpoint from a finished check.

        `deep` says whether this was the daily thorough check, which also reads facts that rarely change.
        """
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
            # Forget the protocol era, or the next check would skip the step at which the server fails.
            self.era = "unknown"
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
    """Return whether a daily task for `key`, which was last done at `last`, is due again.

    Each key's day starts at a different time, derived from its hash, so that the work is spread over the day.
    """
    phase = crc32(key.encode()[::-1]) % DAY
    # If a wrong clock put `last` on a future day, the task is due now.
    return (now - phase) // DAY != (last - phase) // DAY


def load_hints(store: "Store", since: float, now: float, urls: Iterable[str] = ()) -> Hints:
    """Rebuild what the dispatcher remembers of each endpoint from the checks between `since` and `now`.

    Pass the catalog's `urls` so that their strings are reused as keys, which saves memory.
    """
    # Imported here, because `muster exporter` uses hints and has no memory to spare for the store's client.
    from muster_core.store.client import sql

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
    # After a long pause, analytics still remembers these endpoints' last pass, and so needs three unanswered
    # tries to count a failure. The dispatcher must ask for as many.
    if any(hint.passing is None for hint in hints.values()):
        for (url,) in store.stream(sql(__package__, "passed_long_ago"), **window):
            if url in hints and hints[url].passing is None:
                hints[url].passing = True
    for url, paid_off_at in store.stream(sql(__package__, "tool_debts"), now=int(now)):
        hints[url].paid_off_at = paid_off_at
    return hints


def forget_lost_lists(store: "Store", hints: Hints) -> None:
    """Forget the lists of tools that workers reported but that have not reached the database.

    A list that waits on a worker's disk may never arrive. Forgetting it makes the next check send the list
    again, and gives the endpoint back the storage quota that the list used.
    """
    unseen = [hint for hint in hints.values() if hint.unseen_charge]
    query = "SELECT tool_hash FROM raw_tool_lists WHERE tool_hash IN {hashes:Array(String)}"
    for some in chunked(unseen, _HASHES_PER_QUERY):
        stored = {found for (found,) in store.stream(query, hashes=[hint.tool_hash for hint in some])}
        for hint in some:
            if hint.tool_hash not in stored:
                hint.tool_hash = None
                hint.paid_off_at -= hint.unseen_charge
            hint.unseen_charge = 0
