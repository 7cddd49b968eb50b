"""The analytics role: keeps the derived tables up to date as rounds close and late rows arrive."""

import logging
import threading
import time

from prometheus_client import Counter, Gauge

from analytics.analyze import analyze
from analytics.retention import expire_raw_checks
from muster_core.chores import repeat
from muster_core.settings import Settings
from muster_core.store import Store

ROUNDS = Counter("muster_rounds_analysed", "Rounds that have entered the figures.")
ANALYSED_AT = Gauge("muster_analysis_timestamp_seconds", "When the figures were last found up to date.")

_EXPIRY_SECONDS = 3600

log = logging.getLogger(__name__)


def keep_analysing(store: Store, settings: Settings, stop: threading.Event) -> None:
    expire_at = 0.0

    def bring_up_to_date() -> None:
        nonlocal expire_at
        if rounds := analyze(store).rounds:
            ROUNDS.inc(rounds)
            log.info("Analysed.", extra={"rounds": rounds})
        ANALYSED_AT.set_to_current_time()
        if time.monotonic() >= expire_at:
            expire_at = time.monotonic() + _EXPIRY_SECONDS
            if days := expire_raw_checks(store, settings.retention_days):
                log.info("Deleted old raw checks.", extra={"days": len(days)})

    repeat("Analysis", bring_up_to_date, max(1, min(settings.round_seconds / 10, 5)), stop)
