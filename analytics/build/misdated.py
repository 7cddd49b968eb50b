"""Finds the rounds that a wrong clock dated, even one that the store shared. They count for nothing.

Rounds are numbered as they are planned. Where the next round starts before the last, the clock was either
fast before or is slow now, and the gaps around that step tell which. Else the majority is right.
"""

from collections.abc import Sequence
from datetime import datetime

from muster_core.store.client import Store
from muster_core.store.clocks import TOLERANCE

# A round without a number was imported, or planned without the store. It takes part only where its place is
# certain: before the first numbered round, or dated after it was stored.
_STARTS = """
SELECT toUInt32(round) FROM raw_plans FINAL
WHERE sequence > 0 OR round > least({latest:DateTime64(3, 'UTC')}, inserted_at + INTERVAL 2 DAY)
    OR round < (SELECT min(round) FROM raw_plans WHERE sequence > 0)
ORDER BY sequence, round
"""
_TOLERANCE = TOLERANCE.total_seconds()


def misdated_rounds(store: Store, now: datetime) -> set[int]:
    starts = [start for (start,) in store.stream(_STARTS, latest=now + TOLERANCE)]
    return out_of_order(starts, now.timestamp())


def out_of_order(starts: Sequence[int], now: float) -> set[int]:
    """`starts` are Unix times, in the order in which the rounds were planned."""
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
