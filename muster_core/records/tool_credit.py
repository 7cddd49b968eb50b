"""Limits how much storage one endpoint's tool lists can use, in case they change with every check.

Each endpoint has an allowance of 5 MiB, which refills at 1 MiB a day. Storing a list uses up its size. The
state is a single number, `paid_off_at`, which is the time when the allowance will be full again.
"""

import math

CREDIT_BYTES = 5 * 2**20
_BYTES_PER_SECOND = 2**20 / 86_400


def seconds_to_pay(size: int) -> int:
    """Return the seconds in which an endpoint's storage allowance for tool lists refills by `size` bytes."""
    return math.ceil(size / _BYTES_PER_SECOND)


def has_credit(paid_off_at: int, now: int) -> bool:
    """Return whether the endpoint has any of its storage allowance left for another tool list.

    `paid_off_at` is the time when the allowance will be full again. Any remaining allowance is enough, so
    that a very large list that changes once is stored in both versions.
    """
    return paid_off_at - now < seconds_to_pay(CREDIT_BYTES)


def charged(paid_off_at: int, size: int, now: int) -> int:
    """Return when an endpoint's storage allowance will be full again, after it stores `size` more bytes.

    `paid_off_at` is the time when the allowance would have been full without them.
    """
    return max(paid_off_at, now) + seconds_to_pay(size)
