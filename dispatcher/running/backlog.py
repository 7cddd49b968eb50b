"""Spaces out the retries of checks that workers returned unmade because a rate limit had no room.

The workers enforce the rate limits themselves. Without this spacing, each check that waits for a crowded host
or address would go to a worker, and through DNS, every few seconds until it found room.
"""

import sys
from collections import Counter
from collections.abc import Iterable, Sequence

from muster_core.records.jobs import KINDS, Job, address_gap

_REMEMBERED_ADDRESSES = 10_000


class Backlog:
    """Keeps a waiting line for each host and IP address, for checks that a rate limit turned away."""

    def __init__(self, host_gap: float) -> None:
        self._host_gap = host_gap
        self._ends: dict[tuple[str, bool], float] = {}
        """When the line of checks for a host or an address ends. Urgent checks form a line of their own."""
        self._handed_back: Counter[str] = Counter()

    def join(self, job: Job, addresses: Sequence[str], earliest: float) -> float:
        """Put a job at the end of the lines for its host and its addresses, and return when it is due."""
        lines = {(address, job.urgent): address_gap(self._host_gap) for address in addresses}
        lines[job.host, KINDS[job.kind].urgent] = self._host_gap
        due = earliest
        for line, gap in lines.items():
            moment = max(earliest, self._ends.get(line, 0))
            self._ends[line] = moment + gap
            due = max(due, moment)
        self._handed_back.update(addresses)
        return due

    def most_crowded(self, addresses: Sequence[str]) -> str:
        """Return whichever of a host's IP addresses has had the most checks put off by rate limits."""
        return sys.intern(min(addresses, key=lambda address: (-self._handed_back[address], address)))

    def begin_round(self, hosts: Iterable[str], now: float) -> None:
        """Reset the waiting lines of rate-limited checks for a new round, given each planned check's host.

        A host's line begins after the time that its planned checks need, since a check that came back
        earlier would mostly take the turn of another.
        """
        self._ends = {(host, False): now + size * self._host_gap for host, size in Counter(hosts).items()}
        self._handed_back = Counter(dict(self._handed_back.most_common(_REMEMBERED_ADDRESSES)))
