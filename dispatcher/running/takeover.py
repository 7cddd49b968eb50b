"""Continues a round after its dispatcher has stopped, and tries again if the first attempt fails."""

import logging
from collections.abc import Callable

from dispatcher.planning.timing import Timing
from muster_core.broker.client import RoundState
from muster_core.errors import MusterError
from muster_core.runtime.repeating import log_failure, log_recovery

_CHORE = "Taking up the round"
_RETRY_SECONDS = 1

log = logging.getLogger(__name__)


class Takeover:
    """Times the attempts to continue a round, and stops them before they could delay the next round."""

    def __init__(self, state: RoundState, timing: Timing) -> None:
        self._state = state
        self._ends_at = state.start + state.seconds
        # An attempt takes `store_seconds` if ClickHouse hangs, so the last attempt must start that early.
        self._last_try_at = self._ends_at - timing.store_seconds
        self._next_try_at = 0.0
        self.problem = ""

    def attempt(self, resume: Callable[[RoundState], None], now: float) -> bool:
        """Call `resume` if an attempt is due. Return True once the round has been resumed or has ended."""
        if self.problem and now >= self._ends_at:
            log.error(
                "The previous dispatcher's round ended before this dispatcher could continue it. Its "
                "remaining checks count as unmeasured, and the next round starts as usual."
            )
            return True
        if self.problem and not self._next_try_at <= now < self._last_try_at:
            return False
        try:
            resume(self._state)
        except MusterError as error:
            if not self.problem:
                log_failure(_CHORE, error)
            self.problem = f"It cannot take up the round that the previous dispatcher began. {error}"
            self._next_try_at = now + _RETRY_SECONDS
            return False
        if self.problem:
            log_recovery(_CHORE)
        return True
