"""A round's checks as parallel arrays."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Numbers = NDArray[np.integer[Any]]

IS_401 = 2
"""This bit of `Checks.plain_reply` is set if the reply's status was 401."""


class Checks(NamedTuple):
    """Endpoints, providers and platforms are numbered as in `History`, regions and reasons for the day."""

    endpoint: Numbers
    provider: Numbers
    region: Numbers
    attempt: Numbers
    reason: Numbers
    platform: Numbers
    passed: Mask
    failed: Mask
    replied: Mask
    """It passed or failed, with an HTTP reply or a refused connection."""
    silent: Mask
    """Nothing replied, and that may be our fault. It failed, or is unmeasured."""
    unresolved: Mask
    """Its silence was that of DNS."""
    named: Mask
    """Its host is a name, and not an address or localhost."""
    witnessed: Mask
    plain_reply: Numbers
    """A hash of a reply that anyone could have sent: not MCP, and without verified TLS. Else 0."""
    last_region: Mask
    """Only some regions check the endpoint, and none of those was left to try."""
    control_reply: Numbers
    """A hash of the control URL's reply beside the check, or 0 without one."""
    control_genuine: Mask
    """That reply was of a kind that no portal or filter sends."""

    def where(self, which: Mask) -> "Checks":
        positions = np.flatnonzero(which)
        columns: list[Any] = [column.take(positions) for column in self]
        return Checks(*columns)


def count_by(numbers: Numbers, which: Mask, size: int) -> Numbers:
    return np.bincount(numbers.compress(which), minlength=size)


def any_by(numbers: Numbers, which: Mask, size: int) -> Mask:
    found = np.zeros(size, bool)
    found[numbers.compress(which)] = True
    return found


def commonest_by(numbers: Numbers, values: Numbers, words: Sequence[str], size: int) -> Numbers:
    """For each number, the commonest of its values, which are positions in `words`. It is 0 without any.

    Of equals it is the first in the alphabet, so that nothing depends on the order of the checks.
    """
    pairs, counts = np.unique(numbers * len(words) + values, return_counts=True)
    owner, value = np.divmod(pairs, max(1, len(words)))
    order = np.lexsort((np.argsort(np.argsort(words))[value], -counts, owner))
    best = order[np.diff(owner[order], prepend=-1) > 0]
    found = np.zeros(size, np.intp)
    found[owner[best]] = value[best]
    return found
