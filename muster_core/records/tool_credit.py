"""Bounds the tool lists that one endpoint can make us keep.

Each stored list is a debt, paid off at 1 MiB a day, so one moment says all: when the endpoint owes nothing.
"""

import math

CREDIT_BYTES = 5 * 2**20
_BYTES_PER_SECOND = 2**20 / 86_400


def seconds_to_pay(size: int) -> int:
    return math.ceil(size / _BYTES_PER_SECOND)


def has_credit(paid_off_at: int, now: int) -> bool:
    """Any credit is enough for one more list, so that a large one that changes once is stored both times."""
    return paid_off_at - now < seconds_to_pay(CREDIT_BYTES)


def charged(paid_off_at: int, size: int, now: int) -> int:
    return max(paid_off_at, now) + seconds_to_pay(size)
