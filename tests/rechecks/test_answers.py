"""The dispatcher judges a region's answer as it would judge a scheduled check of the same server."""

from datetime import UTC, datetime, timedelta

import pytest

from analytics.site.app import create_app
from analytics.site.cache import SiteCache
from dispatcher.rechecks.answers import judged
from muster_core.rechecks import results
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.analytics.history import check
from tests.analytics.site.test_planted_names import recheck_of
from tests.databases import as_reader

NOW = datetime.now(UTC).replace(microsecond=0)
URL = "https://203.0.113.7/mcp"
REPLIED = {"outcome": "up", "first_byte_ms": 5}
SILENT = {"outcome": "down", "reason": "read_timeout", "first_byte_ms": None}


@pytest.mark.parametrize(
    ("scheduled", "reason", "control_url", "outcome"),
    [
        ([("a", 10, REPLIED)], "read_timeout", "", "down"),
        ([], "read_timeout", "", "unmeasured"),
        ([("b", 10, REPLIED)], "read_timeout", "", "unmeasured"),
        ([("a", 90, REPLIED)], "read_timeout", "", "unmeasured"),
        ([("a", 40, REPLIED), ("a", 10, SILENT)], "read_timeout", "", "unmeasured"),
        ([("a", 10, REPLIED)], "dns_failure", "", "unmeasured"),
        ([("a", 10, REPLIED)], "read_timeout", "https://control.test/", "unmeasured"),
    ],
)
def test_a_hung_server_is_down_if_the_region_s_scheduled_checks_get_replies(
    store, scheduled, reason, control_url, outcome
):
    store.insert(
        "raw_checks",
        [
            check("https://other.test/mcp", NOW - timedelta(minutes=age), region=region, **seen)
            for region, age, seen in scheduled
        ],
    )
    recheck = recheck_of(check(URL, NOW, **SILENT | {"reason": reason}), "", False)
    (answer,), recheck.asked_at = recheck.checks, NOW
    answer.outcome, answer.note = "unmeasured", "The fault may be ours."
    got = judged(answer, recheck, store, Settings(control_url=control_url, round_seconds=1800))
    assert (got.outcome, bool(got.note)) == (outcome, outcome == "unmeasured")


@pytest.mark.parametrize(
    ("seen", "left_out", "outcome"),
    [
        ("gated", ["login"], "unmeasured"),
        ("gated", ["health check"], "gated"),
        ("gated", [], "gated"),
        ("down", ["login"], "down"),
    ],
)
def test_a_request_to_log_in_proves_nothing_if_the_operator_s_login_was_left_out(
    store, seen, left_out, outcome
):
    recheck = recheck_of(check(URL, NOW, outcome=seen), "None is needed.", False)
    recheck.left_out = left_out
    got = judged(recheck.checks[0], recheck, store, Settings())
    assert got.outcome == outcome
    assert ("muster recheck" in got.explanation.diagnosis.fix) == (outcome == "unmeasured")


def test_a_published_page_keeps_the_advice_about_the_login_when_it_withholds_the_reply(clickhouse, store):
    recheck = recheck_of(check(URL, NOW, outcome="gated", reason="login_required"), "A private reply.", True)
    recheck.listed, recheck.left_out = False, ["login"]
    recheck.checks = [judged(recheck.checks[0], recheck, store, Settings())]
    results.save(store, [recheck])
    with Store(as_reader(clickhouse, store.url)) as reader:
        app = create_app(Settings(site_url="https://status.test"), SiteCache(reader), lambda: NOW)
        page = app.test_client().get(f"/check/{recheck.id}").text
    assert "Wait for the next scheduled check" in page and "A private reply." not in page
