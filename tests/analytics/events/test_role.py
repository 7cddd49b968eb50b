import threading
import time
from datetime import UTC, datetime, timedelta

from prometheus_client import REGISTRY

from analytics.service import run_analytics
from muster_core.runtime.settings import Settings
from tests.analytics.history import check, listing, table, url, write


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_the_role_exports_and_analyses_while_a_receiver_hangs(store, receiver, tmp_path):
    now = datetime.now(UTC).replace(microsecond=0)
    released, stop = threading.Event(), threading.Event()
    receiver.answer = lambda _: (200 * released.wait(120), {})
    store.insert("listing_spans", [listing("mine", url(0))])
    write(store, [check(url(0), now - timedelta(days=1, minutes=10))])
    store.insert("webhook_watches", [{"choice": "mine", "after_round": now - timedelta(hours=1)}])
    settings = Settings(home=tmp_path, round_seconds=2, webhook_url=receiver.url, webhook_listings="mine")
    others = set(threading.enumerate())
    threading.Thread(target=run_analytics, args=(store, settings, stop), daemon=True).start()
    try:
        write(store, [check(url(0), now - timedelta(minutes=minutes), "down") for minutes in (6, 5)])
        eventually(lambda: receiver.posts)
        write(store, [check(url(0), now - timedelta(minutes=4))])
        eventually(lambda: table(store, "SELECT 1 FROM outages WHERE ended_at IS NOT NULL"))
        eventually((tmp_path / "export" / "latest.json").exists)
        eventually(lambda: REGISTRY.get_sample_value("muster_export_timestamp_seconds") > now.timestamp())
        released.set()
        eventually(lambda: receiver.posts[-1]["event"] == "recovery")
    finally:
        released.set()
        stop.set()
        for thread in set(threading.enumerate()) - others:
            thread.join(60)
