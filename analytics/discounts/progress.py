"""Lets a day's build go on from the one before, while the rounds that it settled rest on the same."""

import hashlib
from dataclasses import dataclass, field
from typing import Any

import msgspec
import numpy as np

from analytics.discounts.checks import Checks, Mask, any_by
from analytics.discounts.history import History
from analytics.discounts.loading import StagedDay


@dataclass
class Tally:
    """What settling a day saw, which the day's tables must bear out."""

    read_checks: int = 0
    counted_checks: int = 0
    uncounted_checks: int = 0
    region_rounds: int = 0
    passes: int = 0
    fails: int = 0
    remembered: bool = False
    carried_incidents: int = 0
    incidents: int = 0

    def add(self, checks: Checks, counts: Mask, endpoints: int) -> None:
        passed = any_by(checks.endpoint, checks.passed & counts, endpoints)
        failed = any_by(checks.endpoint, checks.failed & counts, endpoints)
        self.read_checks += len(counts)
        self.counted_checks += int(np.count_nonzero(counts))
        self.uncounted_checks += int(np.count_nonzero((checks.passed | checks.failed) & ~counts))
        self.passes += int(np.count_nonzero(passed))
        self.fails += int(np.count_nonzero(failed & ~passed))


@dataclass
class Progress:
    """With the history, the state of a day after one of its rounds."""

    tally: Tally
    incidents: list[dict[str, Any]] = field(default_factory=list)
    """As the rounds left them, before any ended by retirement."""
    last_round: int = 0
    premises: str = ""


class Premises:
    """All that settled rounds rest on besides their checks. Make it before any round is settled."""

    def __init__(
        self, carried: int, history: History, staged: StagedDay, region_rounds: list[dict[str, Any]]
    ) -> None:
        # A provider that is away has a name in the day's rounds only once it has an endpoint that day.
        away = [staged.providers[number] for number in np.flatnonzero(history.away())]
        self._of_the_day = msgspec.json.encode([carried, history.platforms, away])
        self._rounds = [(row["round"].timestamp(), msgspec.json.encode(row)) for row in region_rounds]
        self._staged = staged

    def resume(self, history: History, kept: History | None) -> Progress | None:
        """If the build that left `kept` rested on the same, brings `history` to its last round."""
        if not (kept and kept.progress):
            return None
        progress = msgspec.json.decode(kept.progress, type=Progress)
        if progress.premises != self.digest(kept, progress.last_round):
            return None
        history.take_over(kept)
        return progress

    def digest(self, history: History, last_round: int) -> str:
        """`history` is as it stood after that round. Endpoints first checked later change nothing."""
        rounds = [row for start, row in self._rounds if start <= last_round]
        return hashlib.sha256(
            b"".join([self._of_the_day, *rounds, self._staged.places_checked(history).tobytes()])
        ).hexdigest()
