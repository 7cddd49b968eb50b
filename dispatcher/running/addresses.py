"""How fast each IP address may be visited, whatever names lead to it. The workers enforce this.

Booking here only keeps checks from going to a worker, and through DNS, before their address has room.
"""

import sys
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

_REMEMBERED = 10_000


class Place(NamedTuple):
    """In the queue for an address."""

    address: str
    moment: float
    jumped: int
    """How many checks had jumped that queue when this was worked out."""


class Addresses:
    def __init__(self, gap: float) -> None:
        self.gap = gap
        self._free_at: dict[str, float] = {}
        self._jumped: Counter[str] = Counter()
        self._handed_back: Counter[str] = Counter()

    def join(self, address: str, earliest: float) -> Place:
        """Call this and `jump` in order of time."""
        moment = max(earliest, self._free_at.get(address, 0))
        self._free_at[address] = moment + self.gap
        return Place(address, moment, self._jumped[address])

    def jump(self, address: str, moment: float) -> None:
        """An urgent check goes at once, and the whole queue moves back for it."""
        self.join(address, moment)
        self._jumped[address] += 1

    def moved(self, place: Place) -> Place:
        jumped = self._jumped[place.address]
        return Place(place.address, place.moment + max(0, jumped - place.jumped) * self.gap, jumped)

    def tightest(self, addresses: Sequence[str], handed_back: bool) -> str:
        """The one that stands for all the addresses of a name: that which most often had no room."""
        if handed_back:
            self._handed_back.update(addresses)
        return sys.intern(min(addresses, key=lambda address: (-self._handed_back[address], address)))

    def forget_queues(self) -> None:
        """A queue that reaches past a new round's start holds only checks that are to be dropped."""
        self._free_at.clear()
        self._jumped.clear()
        self._handed_back = Counter(dict(self._handed_back.most_common(_REMEMBERED)))
