"""Keeps a schedule for each interval at which servers are checked, and says when each has a round due.

Most servers are checked in the ordinary rounds. A watched server has a shorter interval of its own, and the
servers that share an interval have rounds of their own. All rounds follow the same rules. Because a round of
watched servers holds no others, a mass failure in the ordinary list cannot cast doubt on it.

A round is identified by the second in which it starts, so no two rounds start in the same second. This module
does no I/O.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.planning.timing import Timing
from dispatcher.running.open_round import OpenRound
from dispatcher.running.schedule import Schedule
from muster_core.records.plan import SLOW_TIER_ROUNDS
from muster_core.store.clocks import TOLERANCE


class Timetable:
    """Holds the ordinary schedule, and a schedule for each interval that watched servers have."""

    def __init__(self, ordinary: Schedule) -> None:
        self.ordinary = ordinary
        self._watched: dict[int, Schedule] = {}
        self._last_rounds: dict[int, OpenRound] = {}
        self._latest_start = 0

    @property
    def schedules(self) -> list[Schedule]:
        return [self.ordinary, *self._watched.values()]

    def due_start(self, timing: Timing, last_start: int, seconds: int, now: float) -> int | None:
        """Return the start time of the next round if that round is due, and None otherwise.

        The previous round began at `last_start` and lasts `seconds`. A round normally starts exactly when the
        previous one ends. After a pause, the next round starts now, and the missed rounds are skipped.
        """
        due = 0 if is_misdated(last_start, now) else last_start + seconds
        start = due if now - due <= max(1, timing.pause) else int(now)
        if not is_misdated(self._latest_start, now):
            start = max(start, self._latest_start + 1)
        return start if start <= now else None

    def due_watched(
        self, watched: Iterable[Endpoint], now: float
    ) -> tuple[Schedule, int, list[Endpoint]] | None:
        """Return the schedule, start time and endpoints of a round of watched servers, if one is due."""
        by_interval = defaultdict(list)
        for endpoint in watched:
            by_interval[self._interval_of(endpoint)].append(endpoint)
        for every, endpoints in sorted(by_interval.items()):
            schedule, last = self._schedule_for(every), self._last_rounds.get(every)
            previous = (last.start, last.seconds) if last else (0, 0)
            if start := self.due_start(schedule.timing, *previous, now):
                return schedule, start, endpoints
        return None

    def has_begun(self, watched: Iterable[Endpoint]) -> bool:
        """Return whether each interval of these watched servers has had a round."""
        return all(self._interval_of(endpoint) in self._last_rounds for endpoint in watched)

    def count(self, watched: Iterable[Endpoint]) -> dict[int, int]:
        """Count the watched servers that are checked at each interval."""
        return dict(Counter(self._interval_of(one) for one in watched if not one.robots_forbidden))

    def note(self, round: OpenRound) -> None:
        """Record that a round has begun."""
        self._last_rounds[round.timing.every], self._latest_start = round, round.start

    def _interval_of(self, endpoint: Endpoint) -> int:
        """Return the seconds between a watched server's rounds.

        A server that keeps each check's session open could be harmed by frequent checks, so its interval is
        `SLOW_TIER_ROUNDS` times as long as its list asks.
        """
        return endpoint.every * (SLOW_TIER_ROUNDS if self.ordinary.hints[endpoint.url].leaves_session else 1)

    def _schedule_for(self, every: int) -> Schedule:
        if every not in self._watched:
            main = self.ordinary
            timing = Timing(every, main.timing.timeout, watched=True)
            self._watched[every] = Schedule(timing, main.hints, main.host_gap, main.robots, beside=main)
        return self._watched[every]


def is_misdated(start: int, now: float) -> bool:
    """Return whether a round starts in the future, which means that a fast clock dated it."""
    return start > now + TOLERANCE.total_seconds()
