"""Derives every duration in a round from two settings: the round's length and the check timeout."""

from typing import NamedTuple

from muster_core.method.tries import WAKING_SECONDS
from muster_core.records.jobs import KINDS, witness_seconds

RELEASE_SHARE = 0.8
"""First checks are released over this much of a round. The rest is room for confirmations and delays."""
BATCH_PACE = 100
"""The most checks a second in one batch. A busier region gets several batches, for several processes."""
_LEAST_PACE = 20
_HIGH_PACE = 500
"""Above this many checks a second in a region, the checks are spread over more of the round if possible."""
_LEAST_ROOM_SECONDS = 90
_SMALL_CATALOG = 500
_WRITE_SECONDS = 3
SECOND_ROUND_SECONDS = 21
"""When a watched server starts to fail, its next round begins at most this long after the failed one began.

An outage takes two failed rounds. With this gap, a restart of 20 seconds cannot fail both, and an outage is
still known within a minute if the server is checked every 30 seconds.
"""
_WATCHED_WINDOW = 1


class Timing(NamedTuple):
    """The waits and deadlines of a round, in seconds."""

    round_seconds: int
    timeout: float
    attended: bool = False
    """Whether a person is waiting for the round, as in a scan, so that lost checks are repeated sooner."""
    watched: bool = False
    """Whether the rounds are for watched servers, which have `round_seconds` as an interval of their own."""

    @property
    def every(self) -> int:
        """The interval of the watched servers that the rounds are for, or 0 for the ordinary rounds."""
        return self.round_seconds if self.watched else 0

    @property
    def window(self) -> float:
        """The time that one batch covers. A batch holds the checks that are due within one window."""
        return min(self._longest_window, _WATCHED_WINDOW) if self.watched else self._longest_window

    @property
    def _longest_window(self) -> float:
        return max(0.25, self.timeout / 4)

    @property
    def pause(self) -> float:
        """The wait before a failed check is repeated, or a check that hit a rate limit is sent again."""
        return min(self.window, self.round_seconds / 8, 5)

    @property
    def recovery(self) -> float:
        """The wait before a region repeats a check that failed through our own fault."""
        return self.pause if self.attended else max(self.pause, self.round_seconds / 60)

    @property
    def waking(self) -> float:
        """The time that a sleeping server is given to wake before it is tried again.

        It is 0, for no such try, if the server is watched so closely that its next round comes as soon.
        """
        if self.watched and self.round_seconds <= WAKING_SECONDS:
            return 0
        return min(WAKING_SECONDS, 3.75 * self.timeout, self.round_seconds)

    @property
    def store_seconds(self) -> float:
        """How long the dispatcher waits for an answer from ClickHouse before it carries on without one."""
        return max(2, min(self.round_seconds / 10, 30))

    @property
    def patience(self) -> float:
        """The total time that a check may wait for the rate limits of all the hosts that it contacts."""
        return 2 * self._longest_window + 1

    @property
    def batch_seconds(self) -> float:
        """The longest time from a worker taking a batch until the worker reports on it."""
        return self.window + self.patience + 1.25 * self.timeout + self._after_check_seconds

    @property
    def _after_check_seconds(self) -> float:
        """The time that a worker may need after a check, to test its own network and to store the result."""
        return 2 * witness_seconds(self.timeout) + _WRITE_SECONDS

    @property
    def silence(self) -> float:
        """A worker that has not been heard from for this long is gone."""
        return max(3, min(self.round_seconds / 4, 30))

    @property
    def lease(self) -> float:
        """The leading dispatcher stops leading if it has not renewed its lock in Redis for this long."""
        return min(self.silence, 15)

    def span(self, checks: int, regions: int = 1) -> float:
        """Return the seconds over which to spread a round's first checks.

        This is normally `RELEASE_SHARE` of the round. A small catalog takes less time, and a huge one takes
        more.
        """
        usual = RELEASE_SHARE * self.round_seconds * min(1, checks / _SMALL_CATALOG)
        stretched = min(checks / max(1, regions) / _HIGH_PACE, self.round_seconds - _LEAST_ROOM_SECONDS)
        return min(max(usual, stretched), checks / _LEAST_PACE)

    def deadline(self, start: int, kind: str | None = None) -> float:
        """Return the last moment at which a job of this kind may start, in the round that begins at `start`.

        Retries may start a little after the round's end. Without a `kind`, return the latest deadline of any
        job.
        """
        grace = KINDS[kind].grace if kind else max(row.grace for row in KINDS.values())
        return start + self.round_seconds + grace * self.timeout

    def closes_at(self, start: int) -> float:
        """Return the last moment at which a result can arrive for the round that begins at `start`."""
        return self.deadline(start) + self.timeout + self._after_check_seconds
