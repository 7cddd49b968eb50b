"""The analytics role: keeps the derived tables up to date, publishes the export and sends messages."""

import logging
import math
import threading
import time

from prometheus_client import Counter, Gauge

from analytics.build.analyze import analyze
from analytics.build.retention import expire_raw_checks
from analytics.build.unbuilt import UnbuiltRounds
from analytics.discounts.decisions import without_witness
from analytics.discounts.unreachable import alarm, all_clear, recent_reach, unreachable_rounds
from analytics.events.heartbeat import Heartbeat
from analytics.events.maintenance import Windows
from analytics.events.notifier import Notifier
from analytics.events.sending import Messenger
from analytics.export.daily import DailyExport
from analytics.metrics import last_round
from muster_core.runtime.repeating import repeat, repeat_in_background
from muster_core.runtime.settings import Settings
from muster_core.store.changes import OnChange, Polled
from muster_core.store.client import Store
from muster_core.store.clocks import trusted_now
from muster_core.store.schema import require_current

ROUNDS = Counter("muster_rounds_analysed", "The number of rounds that have been analysed.")
ANALYSED_AT = Gauge("muster_analysis_timestamp_seconds", "When the figures were last found up to date.")
EXPORTED_AT = Gauge("muster_export_timestamp_seconds", "When the export was last found up to date.")
UNREACHABLE = Gauge(
    "muster_unreachable_rounds",
    "How many of the latest rounds in a row were left out of the figures in every region. Rounds in "
    "which only servers in maintenance could not be reached are not counted.",
)

_EXPIRY_SECONDS = 3600
_PREVIEW_SECONDS = 1
_CHOICES_SECONDS = 60
_LAST_DELIVERY_SECONDS = 5
_LONGEST_REST_SECONDS = 240
_POLLS_SKIPPED = 60
"""While nothing is written to the store, the analysis and the export skip at most this many polls."""
# A round can close without any write, when its time is up.
_OPEN_ROUNDS = """
SELECT groupArray(toFloat64(closes_at)) FROM raw_plans
WHERE round > now() - INTERVAL 2 DAY AND closes_at > toDateTime64({now:Float64}, 3)
"""

log = logging.getLogger(__name__)


def run_analytics(store: Store, settings: Settings, stop: threading.Event) -> None:
    """Run the analysis, the export and the messages again and again, until `stop` is set.

    The export and the messages have threads of their own, so a slow disk or receiver delays no figure.
    """
    seconds = max(1, min(settings.round_seconds / 10, 5))
    messenger = Messenger(store, settings)
    messenger.require_servers()
    export, figures = DailyExport(store, settings), OnChange(store, _POLLS_SKIPPED * seconds)
    is_exported = False

    def catch_up() -> None:
        nonlocal is_exported
        require_current(store)
        is_exported = export.catch_up(trusted_now(store))

    def publish() -> None:
        figures.run(catch_up, time.gmtime().tm_yday)
        if is_exported:
            EXPORTED_AT.set_to_current_time()

    repeat_in_background("The export", publish, 3 * seconds, stop)
    notifier = Notifier(store, messenger, seconds)
    repeat_in_background("Sending messages", lambda: notifier.send(time.monotonic()), _PREVIEW_SECONDS, stop)
    if messenger.destinations:
        repeat_in_background("Choosing servers for messages", notifier.check_choices, _CHOICES_SECONDS, stop)
    if settings.heartbeat_url:
        heartbeat = Heartbeat(store, settings, notifier.trouble)
        repeat_in_background("The heartbeat", lambda: heartbeat.beat(trusted_now(store)), seconds, stop)
    _keep_analysing(store, settings, seconds, stop)
    # A message that was accepted but not recorded would be sent again after a restart.
    messenger.join(_LAST_DELIVERY_SECONDS)


def _tell_of_reach(store: Store, was_unreachable: bool) -> bool:
    """Log any checks of the last round that our own network may have spoilt.

    Return True if no region could measure the servers at all. If that has just ended, log the recovery.
    """
    rounds = recent_reach(store)
    unreachable = unreachable_rounds(rounds)
    windows = Windows(store, unreachable[-1]["round"]) if unreachable else None
    UNREACHABLE.set(sum(not windows.explain(row) for row in unreachable) if windows else 0)
    if unreachable:
        log.error("%s", alarm(unreachable[0]))
        return True
    if was_unreachable and rounds:
        log.warning("%s", all_clear(rounds[-1]))
    for row in last_round(store):
        if row["unwitnessed"]:
            log.error(
                "Some checks from %s do not count: %s.", row["region"], without_witness(row["unwitnessed"])
            )
    return False


def _keep_analysing(store: Store, settings: Settings, seconds: float, stop: threading.Event) -> None:
    """Update the figures every `seconds`, and delete old raw checks once an hour.

    Watched servers have a round every few seconds, and each would have its day built again. While nothing
    changes in those rounds, the analysis therefore rests for up to `_LONGEST_REST_SECONDS`.
    """
    expire_at, built_at = 0.0, -math.inf
    rest = min(settings.round_seconds / 6, _LONGEST_REST_SECONDS)
    unreachable: bool | None = None
    checks, unbuilt = OnChange(store, _POLLS_SKIPPED * seconds, checks=True), UnbuiltRounds(store)
    closing_times = Polled(store, lambda: store.value(_OPEN_ROUNDS, now=time.time()))

    def bring_up_to_date() -> None:
        nonlocal expire_at, unreachable, built_at
        require_current(store)
        began = time.monotonic()
        if unbuilt.may_rest(trusted_now(store), (began - built_at) / rest):
            return
        analysis = analyze(store, polling=True)
        if analysis.days:
            built_at = began
        if rounds := analysis.rounds:
            ROUNDS.inc(rounds)
            log.info("Analysed.", extra={"rounds": rounds})
        if analysis.days or unreachable is None:
            unreachable = _tell_of_reach(store, bool(unreachable))
        if time.monotonic() >= expire_at:
            expire_at = time.monotonic() + _EXPIRY_SECONDS
            if days := expire_raw_checks(store, settings.retention_days):
                log.info("Deleted old raw checks.", extra={"days": len(days)})

    def poll() -> None:
        is_resting = time.monotonic() < built_at + rest
        checks.run(bring_up_to_date, is_resting, sum(at > time.time() for at in closing_times()))
        ANALYSED_AT.set_to_current_time()

    repeat("Analysis", poll, seconds, stop)
