"""Real commands under libfaketime. test_misdated.py covers a store that shares the wrong clock."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from tests.analytics.history import at, check, url, write

DAY = 86_400


@pytest.mark.parametrize("days", [730, -60])
def test_a_wrong_clock_dates_no_figure_or_listing_and_deletes_no_check(
    muster, store, servers, tmp_path, days
):
    write(store, [check(url(0), at(day)) for day in range(3)])
    for command in (["analyze"], ["export"], ["targets", "add", servers]):
        done = muster(*command, clock=days * DAY, clickhouse_url=store.url, retention_days=1)
        assert done.returncode == 0, done.stderr
    assert store.value("SELECT count() FROM checks") == 3
    assert store.value("SELECT max(day) FROM day_builds") == at(2).date()
    assert store.value("SELECT countIf(abs(now() - toDateTime(added_at)) < 3600) FROM listings") == 4
    latest = json.loads((tmp_path / "home/export/latest.json").read_text())
    assert abs(datetime.fromisoformat(latest["published_at"]) - datetime.now(UTC)) < timedelta(hours=1)


def test_a_scan_whose_clock_disagrees_with_the_store_says_so_and_dates_nothing(
    muster, store, servers, on_loopback
):
    done = muster("scan", servers, clock=60 * DAY, clickhouse_url=store.url, **on_loopback)
    assert (done.returncode, "ClickHouse's says" in done.stderr) == (1, True)
    assert store.value("SELECT (SELECT count() FROM plans) + (SELECT count() FROM listings)") == 0
