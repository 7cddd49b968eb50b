"""Holds a round's checks as NumPy arrays, and has the functions that group them.

Throughout this package, an array "over checks" has one element for each check. An array over endpoints or
over providers has one for each endpoint or provider, in the order of their keys in `History`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.bool_]
Numbers = NDArray[np.integer[Any]]

IS_401 = 2
"""This bit of `Checks.plain_reply` is set if the reply's status was 401."""


class Checks(NamedTuple):
    """Holds some checks as parallel arrays, with one element for each check.

    Names are replaced by numbers. `History` numbers the endpoints, providers and platforms, and `StagedDay`
    numbers the regions and reasons.
    """

    endpoint: Numbers
    provider: Numbers
    region: Numbers
    attempt: Numbers
    reason: Numbers
    platform: Numbers
    passed: Mask
    failed: Mask
    replied: Mask
    """The check passed or failed, and got an HTTP reply or a refused connection."""
    silent: Mask
    """The check got no reply, which may be our fault. It either failed or is unmeasured."""
    unresolved: Mask
    """The check got no reply because the DNS lookup failed."""
    named: Mask
    """The endpoint's host is a DNS name, and not an IP address or localhost."""
    witnessed: Mask
    """The worker found evidence that its own network worked at the time of the check."""
    plain_reply: Numbers
    """The hash of a reply that anyone could have sent, because it was not MCP and had no verified TLS.

    It is 0 for any other reply.
    """
    last_region: Mask
    """With this check, every live region that may check the endpoint had tried."""
    control_reply: Numbers
    """The hash of the control URL's reply at the time of the check, or 0 if there was no reply.

    The control URL is an address that should always answer, and so tests our own network.
    """
    control_genuine: Mask
    """The URL that tests our own network gave a reply that no captive portal or filter would send."""

    def where(self, which: Mask) -> "Checks":
        """Return only the checks that the mask selects."""
        positions = np.flatnonzero(which)
        columns: list[Any] = [column.take(positions) for column in self]
        return Checks(*columns)


def count_by(numbers: Numbers, which: Mask, size: int) -> Numbers:
    """Count the selected checks of each endpoint or provider.

    `numbers` gives each check's endpoint or provider, `which` selects checks, and the result has `size`
    elements.
    """
    return np.bincount(numbers.compress(which), minlength=size)


def any_by(numbers: Numbers, which: Mask, size: int) -> Mask:
    """Say for each endpoint or provider whether any of its checks is selected. See `count_by`."""
    found = np.zeros(size, bool)
    found[numbers.compress(which)] = True
    return found


def commonest_by(numbers: Numbers, values: Numbers, words: Sequence[str], size: int) -> Numbers:
    """Return the commonest value of each endpoint or provider, or 0 if it has no values.

    `numbers` says to whom each of the `values` belongs, and a value is a position in `words`. A tie goes to
    the word that is first in the alphabet, so that the order of the checks does not matter.
    """
    pairs, counts = np.unique(numbers * len(words) + values, return_counts=True)
    owner, value = np.divmod(pairs, max(1, len(words)))
    order = np.lexsort((np.argsort(np.argsort(words))[value], -counts, owner))
    best = order[np.diff(owner[order], prepend=-1) > 0]
    found = np.zeros(size, np.intp)
    found[owner[best]] = value[best]
    return found
