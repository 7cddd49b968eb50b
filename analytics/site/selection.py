"""Lists of endpoints as arrays of their numbers, so that filtering a long one touches no endpoint."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analytics.site.cache import EndpointStatus, SiteData

Numbers = NDArray[np.intp]
Flags = NDArray[np.bool_]
"""One for each endpoint of the site, by its number."""


def numbers_of(endpoints: Iterable[EndpointStatus]) -> Numbers:
    return np.fromiter((each.number for each in endpoints), np.intp)


def flags_of(data: SiteData, numbers: Numbers) -> Flags:
    flags = np.zeros(len(data.numbered), bool)
    flags[numbers] = True
    return flags


class Selection(Sequence[EndpointStatus]):
    def __init__(self, data: SiteData, numbers: Numbers) -> None:
        self._data, self._numbers = data, numbers

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, at: Any) -> Any:
        every, chosen = self._data.numbered, self._numbers[at]
        return [every[number] for number in chosen] if isinstance(at, slice) else every[chosen]

    def among(self, flags: Flags) -> "Selection":
        return Selection(self._data, self._numbers[flags[self._numbers]])

    def ending_with(self, flags: Flags) -> "Selection":
        """The flagged ones move to the end, and the order is otherwise kept."""
        last = flags[self._numbers]
        return Selection(self._data, np.concatenate([self._numbers[~last], self._numbers[last]]))
