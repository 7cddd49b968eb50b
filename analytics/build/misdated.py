"""Finds the rounds that were recorded under a wrong time, so that the figures can ignore them.

Rounds are numbered in the order in which they were planned. If a round starts before the round that was
planned before it, the clock jumped back: either it was ahead before the jump, or it is behind since.

Rounds made on a wrong clock leave a gap among the correctly dated rounds, so a group that fits such a gap is
taken to be wrong. If the gaps do not decide, the smaller group is wrong. This works even if the store's own
clock was wrong too.
"""

from collections.abc import Sequence
from datetime import datetime

from muster_core.store.client import Store
from muster_core.store.clocks import TOLERANCE

# A round has no number if it was imported, or planned while the store was away. Such a round is included only
# if its place in the order is certain: it is older than every numbered round, or its date is later than the
# time at which it was stored. A round of watched servers has the number of the ordinary round in which it
# began, and is misdated if that round is.
_STARTS = """
SELECT toUInt32(round) FROM raw_plans FINAL
WHERE every = 0 AND (
    sequence > 0 OR round > least({latest:DateTime64(3, 'UTC')}, inserted_at + INTERVAL 2 DAY)
    OR round < (SELECT min(round) FROM raw_plans WHERE sequence > 0)
)
ORDER BY sequence, round
"""
_WATCHED_WITHIN = """
SELECT toUInt32(round) FROM raw_plans
WHERE every > 0 AND sequence IN (
    SELECT sequence FROM raw_plans WHERE sequence > 0 AND toUInt32(round) IN {starts:Array(UInt32)}
)
"""
_TOLERANCE = TOLERANCE.total_seconds()


def misdated_rounds(store: Store, now: datetime) -> set[int]:
    starts = [start for (start,) in store.stream(_STARTS, latest=now + TOLERANCE)]
    wrong = out_of_order(starts, now.timestamp())
    return wrong and wrong | {start for (start,) in store.stream(_WATCHED_WITHIN, starts=sorted(wrong))}


def out_of_order(starts: Sequence[int], now: float) -> set[int]:
    """Return the start times that came from a wrong clock.

    `starts` are Unix times, in the order in which the rounds were planned.
    """
    wrong: set[int] = set()
    for step in range(1, len(starts)):
        last, following = starts[step - 1], starts[step]
        if last <= following + _TOLERANCE:
            continue
        ahead = {start for start in starts[:step] if start > following + _TOLERANCE}
        behind = {start for start in starts[step:] if start < last - _TOLERANCE}
        earlier, later = set(starts[:step]) - ahead, set(starts[step:]) - behind
        # Rounds made on a wrong clock leave a gap of their own length among those before and after them.
        ahead_fits = bool(earlier) and max(ahead) - min(ahead) < following - max(earlier)
        behind_fits = bool(later) and max(behind) - min(behind) < min(later) - last
        yet_to_come = min(ahead) > now + _TOLERANCE
        if behind_fits and not ahead_fits:
            wrong |= behind
        elif len(ahead) < len(behind) or (ahead_fits and yet_to_come):
            wrong |= ahead
        elif len(behind) < len(ahead) and (earlier or not yet_to_come):
            wrong |= behind
    return wrong
