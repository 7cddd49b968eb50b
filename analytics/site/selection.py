"""Lists of endpoints as arrays of their numbers, so that filtering a long one touches no endpoint."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analytics.site.cache import EndpointStatus, SiteData, per_version

Numbers = NDArray[np.intp]
Flags = NDArray[np.bool_]
"""One for each endpoint of the site, by its number."""

_HASHES = "SELECT DISTINCT cityHash64(url) AS key, url FROM listing_spans ORDER BY key"


def numbers_of(endpoints: Iterable[EndpointStatus]) -> Numbers:
    return np.fromiter((each.number for each in endpoints), np.intp)


def flags_of(data: SiteData, numbers: Numbers) -> Flags:
    flags = np.zeros(len(data.numbered), bool)
    flags[numbers] = True
    return flags


def with_hashes(data: SiteData, hashes: Sequence[int]) -> Numbers:
    """The endpoints that may be shown, of those whose URLs have these hashes in the store."""
    known, numbers = _by_hash(data)
    sought = np.sort(np.array(hashes, np.uint64))
    first, after = known.searchsorted(sought), known.searchsorted(sought, "right")
    return numbers.take(first[first < after])


@per_version
def _by_hash(data: SiteData) -> tuple[NDArray[np.uint64], Numbers]:
    public = data.endpoints
    found = {key: public[url].number for key, url in data.store.stream(_HASHES) if url in public}
    return np.fromiter(found, np.uint64), np.fromiter(found.values(), np.intp)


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
