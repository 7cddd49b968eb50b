"""Finds the rounds that a wrong clock dated, even one that the store shared. They count for nothing.

Rounds are numbered as they are planned. Where the next round starts before the last, the clock was either
fast before or is slow now, and the side with fewer rounds is taken to be wrong.
"""

from collections.abc import Sequence
from datetime import datetime

from muster_core.store.client import Store
from muster_core.store.clocks import TOLERANCE

# A round without a number was imported, or planned without the store. It can only be told by its date.
_STARTS = """
SELECT toUInt32(round) FROM raw_plans FINAL
WHERE sequence > 0 OR round > {latest:DateTime64(3, 'UTC')}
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
        gap = following - max(set(starts[:step]) - ahead, default=following + 1)
        # Rounds that are yet to come, and that just fill a gap in the past, were made during that gap.
        if len(ahead) < len(behind) or (min(ahead) > now + _TOLERANCE and max(ahead) - min(ahead) < gap):
            wrong |= ahead
        elif len(behind) < len(ahead):
            wrong |= behind
    return wrong
