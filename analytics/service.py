"""The analytics role: keeps the derived tables up to date as rounds close and late rows arrive."""

import logging
import threading

from prometheus_client import Counter, Gauge

from analytics.analyze import analyze
from muster_core.chores import repeat
from muster_core.settings import Settings
from muster_core.store import Store

ROUNDS = Counter("muster_rounds_analysed", "Rounds analysed, counting those that were done again.")
ANALYSED_AT = Gauge("muster_analysis_timestamp_seconds", "When the figures were last found up to date.")

log = logging.getLogger(__name__)


def keep_analysing(store: Store, settings: Settings, stop: threading.Event) -> None:
    def bring_up_to_date() -> None:
        if rounds := analyze(store).rounds:
            ROUNDS.inc(rounds)
            log.info("Analysed.", extra={"rounds": rounds})
        ANALYSED_AT.set_to_current_time()

    repeat("Analysis", bring_up_to_date, max(1, min(settings.round_seconds / 10, 5)), stop)
