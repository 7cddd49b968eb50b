"""Every duration of a round, derived from its length and the check timeout."""

from typing import NamedTuple

RELEASE_SHARE = 0.8
"""First checks are released over this much of a round. The rest is room for confirmations and delays."""
_LEAST_PACE = 20
_SMALL_CATALOG = 500
_WRITE_SECONDS = 3


class Timing(NamedTuple):
    round_seconds: int
    timeout: float

    @property
    def window(self) -> float:
        """A batch holds the checks due within this time, so about five are in flight in a region."""
        return max(0.25, self.timeout / 4)

    @property
    def pause(self) -> float:
        """The wait before a confirmation, or before a check that found no room is tried again."""
        return min(self.window, self.round_seconds / 8, 5)

    @property
    def store_seconds(self) -> float:
        """How long the dispatcher waits for ClickHouse before it goes on without."""
        return max(2, min(self.round_seconds / 10, 30))

    @property
    def patience(self) -> float:
        """Other regions' batches may have reserved a host for a window or two before this one asks."""
        return 2 * self.window + 1

    @property
    def batch_seconds(self) -> float:
        """The longest from a worker taking a batch to its report, with robots.txt before a check."""
        return self.window + self.patience + 1.25 * self.timeout + _WRITE_SECONDS

    @property
    def silence(self) -> float:
        """A worker or a dispatcher that has not been heard from for this long is gone."""
        return max(3, min(self.round_seconds / 4, 30))

    def span(self, checks: int) -> float:
        """The time to spread first checks over. A small catalog is not stretched out."""
        return min(RELEASE_SHARE * self.round_seconds * min(1, checks / _SMALL_CATALOG), checks / _LEAST_PACE)

    def deadline(self, start: int, attempt: int) -> float:
        """The last moment for a check to start."""
        return start + self.round_seconds + (2 * self.timeout if attempt == 2 else 0)

    def closes_at(self, start: int) -> float:
        """The last moment at which a check could report."""
        return self.deadline(start, 2) + self.timeout + _WRITE_SECONDS
