import json

import pytest

from analytics.build.analyze import analyze
from analytics.build.misdated import out_of_order
from analytics.export.daily import export_now
from muster_core.records.plan import Plan
from tests.analytics.history import at, check, entry, table, url

HOUR = 3600


@pytest.mark.parametrize(
    ("hours", "now", "wrong"),
    [
        ([1, 2, 3], 0, []),
        ([1, 1442, 3], 3, [1442]),
        ([1, 1442, 1443, 1444, 5], 5, [1442, 1443, 1444]),
        ([1, 1442, 3, 4], 2000, [1442]),
        ([1442, 3], 3, []),
        ([1442, 3, 4], 4, [1442]),
        ([1441, 1442, 3], 3, []),
        ([1441, 1442, 3], 1443, [3]),
        ([1441, 1442, 3, 4, 5, 1446], 1446, [3, 4, 5]),
        ([1, 2, 4, 5, 6, 3], 3, [3]),
        ([1, 2, 4, 5, 6, 3, 8], 8, [3]),
    ],
)
def test_the_side_with_fewer_rounds_is_misdated_unless_it_fills_a_gap(hours, now, wrong):
    assert out_of_order([hour * HOUR for hour in hours], now * HOUR) == {hour * HOUR for hour in wrong}


def run_round(store, sequence, start, outcome):
    store.insert("raw_planned_checks", [entry(url(0), start)])
    store.insert("raw_checks", [check(url(0), start, outcome)])
    store.insert(
        "raw_plans",
        [Plan(round=start, round_seconds=60, planned=1, closes_at=start, sequence=sequence, tries=1)],
    )


def test_a_misdated_round_leaves_the_figures_and_the_export_and_never_returns(store, tmp_path):
    run_round(store, 1, at(0), "up")
    run_round(store, 2, at(3), "up")
    export_now(store, tmp_path, "", at(3, 1))
    assert json.loads((tmp_path / "latest.json").read_text())["day"] == "2026-03-03"

    run_round(store, 3, at(0, 30), "down")
    export_now(store, tmp_path, "", at(0, 31))
    latest = json.loads((tmp_path / "latest.json").read_text())
    assert (latest["day"], latest["closed"]) == ("2026-03-01", False)
    assert len(list(tmp_path.glob("days/*/*"))) == 1
    assert table(store, "SELECT day, passed, failed FROM uptime_30d") == [(at().date(), 1, 1)]

    run_round(store, 4, at(1), "down")
    run_round(store, 5, at(4), "down")
    analyze(store, at(4, 1))
    assert table(store, "SELECT passed, failed FROM uptime_30d ORDER BY day DESC LIMIT 1") == [(1, 3)]
    assert store.value("SELECT count() FROM checks") == 5
