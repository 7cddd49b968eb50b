"""The analytics role: keeps the derived tables up to date, publishes the export and sends webhooks."""

import logging
import threading
import time

from prometheus_client import Counter, Gauge

from analytics.build.analyze import analyze
from analytics.build.retention import expire_raw_checks
from analytics.events.sending import Webhook
from analytics.export.daily import DailyExport
from analytics.metrics import last_round
from muster_core.runtime.repeating import repeat, repeat_in_background
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.store.schema import require_current

ROUNDS = Counter("muster_rounds_analysed", "Rounds that have entered the figures.")
ANALYSED_AT = Gauge("muster_analysis_timestamp_seconds", "When the figures were last found up to date.")
EXPORTED_AT = Gauge("muster_export_timestamp_seconds", "When the export was last found up to date.")
WEBHOOKS = Counter("muster_webhooks_delivered", "Events that the webhook's receiver has accepted.")

_EXPIRY_SECONDS = 3600

log = logging.getLogger(__name__)


def run_analytics(store: Store, settings: Settings, stop: threading.Event) -> None:
    """The export and the webhooks have threads of their own, so a slow disk or receiver delays no figure."""
    seconds = max(1, min(settings.round_seconds / 10, 5))
    export, webhook = DailyExport(store, settings), Webhook(store, settings)

    def publish() -> None:
        require_current(store)
        if export.catch_up(trusted_now(store)):
            EXPORTED_AT.set_to_current_time()

    def notify() -> None:
        require_current(store)
        WEBHOOKS.inc(webhook.send_due(trusted_now(store)))

    repeat_in_background("The export", publish, 3 * seconds, stop)
    if settings.webhook_url:
        repeat_in_background("Sending webhooks", notify, seconds, stop)
    _keep_analysing(store, settings, seconds, stop)


def _tell_of_witnesses(store: Store) -> None:
    if regions := [row["region"] for row in last_round(store) if row["unwitnessed"]]:
        log.error(
            "No witness in %s: servers were silent, and nothing shows that our network or resolver works. "
            "They are unmeasured. See `muster rounds list`.",
            ", ".join(sorted(regions)),
        )


def _keep_analysing(store: Store, settings: Settings, seconds: float, stop: threading.Event) -> None:
    expire_at = 0.0

    def bring_up_to_date() -> None:
        nonlocal expire_at
        require_current(store)
        if rounds := analyze(store, polling=True).rounds:
            ROUNDS.inc(rounds)
            log.info("Analysed.", extra={"rounds": rounds})
            _tell_of_witnesses(store)
        ANALYSED_AT.set_to_current_time()
        if time.monotonic() >= expire_at:
            expire_at = time.monotonic() + _EXPIRY_SECONDS
            if days := expire_raw_checks(store, settings.retention_days):
                log.info("Deleted old raw checks.", extra={"days": len(days)})

    repeat("Analysis", bring_up_to_date, seconds, stop)
