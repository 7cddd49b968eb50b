"""The names of the keys that workers use in Redis. The gateway grants them to each joined region."""

from hashlib import blake2b
from typing import NamedTuple, Self

JOB_FORMAT = "muster:job_format"
TICKETS = ":tickets"
"""This follows a queue's name. The key is a sorted set of "<sent at> <id>", scored by each batch's expiry."""

FREE_HOSTS = "muster:hosts:free"
"""Scores each host with the time from which it may be visited again."""
HELD_HOSTS = "muster:hosts:held"
"""Scores the `held_name` of each host that sent a 429 with the time until which nothing may start there."""
SLOWED_HOSTS = "muster:hosts:slowed"
"""Scores each host that sent a 429 with the time at which its rate is back to normal."""
TAKEN_SLOTS = "muster:addresses:taken"
"""Scores each booked slot of an address with the time at which the slot ends."""
PACER = (FREE_HOSTS, HELD_HOSTS, SLOWED_HOSTS, TAKEN_SLOTS)


def held_name(host: str) -> str:
    """Return a host's name in `HELD_HOSTS`. It is a hash, because a partner's workers read that whole key."""
    return blake2b(host.encode(), digest_size=8).hexdigest()


class WorkerKeys(NamedTuple):
    """The keys that workers write. Workers that hold the centre's own passwords share these defaults."""

    heartbeats: str = "muster:workers"
    metrics: str = "muster:metrics"
    reports: str = "muster:reports"
    answers: str = "muster:rechecks:answers"
    quotas: str = "muster:rechecks:address"
    unacked: str = "unacked"
    unacked_index: str = "unacked_index"
    unacked_mutex: str = "unacked_mutex"

    @classmethod
    def of(cls, region: str | None) -> Self:
        """Return the keys of a region that joined with a token, or the shared keys for None."""
        return cls(*(f"muster:region:{region}:{name}" for name in cls._fields)) if region else cls()
