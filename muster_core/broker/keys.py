"""Names the Redis keys that workers use, which are the only keys that a remote region may touch."""

import re
from hashlib import blake2b
from typing import NamedTuple, Self

from muster_core.errors import BadInput

REGION_NAME = r"[a-z0-9][a-z0-9_-]{0,39}"
"""A region's name is part of its keys, so it holds only these characters."""
JOB_FORMAT = "muster:job_format"
TICKETS = ":tickets"
"""Added to a queue's name, this gives the key that lists the batches that may still be started.

The key is a sorted set of "<sent at> <id>", scored by each batch's expiry.
"""

FREE_HOSTS = "muster:hosts:free"
"""Scores each host with the time from which it may be visited again."""
HELD_HOSTS = "muster:hosts:held"
"""A sorted set of the hashed names of hosts that sent a 429, scored by when checks may resume."""
SLOWED_HOSTS = "muster:hosts:slowed"
"""Scores each host that sent a 429 with the time at which its rate is back to normal."""
TAKEN_SLOTS = "muster:addresses:taken"
"""A sorted set of the time slots that checks have booked at each IP address, scored by their ends."""
PACER = (FREE_HOSTS, HELD_HOSTS, SLOWED_HOSTS, TAKEN_SLOTS)


def valid_region(name: str) -> str:
    if not re.fullmatch(REGION_NAME, name):
        raise BadInput(f"{name!r} cannot name a region. Use up to 40 of a-z, 0-9, - and _, such as eu-west.")
    return name


def held_name(host: str) -> str:
    """Return the hash under which a host is listed in Redis while it is paused after a 429.

    The name is hashed because workers that other people run can read the whole list.
    """
    return blake2b(host.encode(), digest_size=8).hexdigest()


class WorkerKeys(NamedTuple):
    """Names the Redis keys that workers write.

    Workers that connect to Redis directly share these defaults. A region that joined with a token has its
    own.
    """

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
