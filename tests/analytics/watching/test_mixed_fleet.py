"""Watched servers and ordinary ones are each judged by their own rounds."""

from datetime import UTC, datetime, timedelta

from analytics.build.analyze import analyze
from analytics.build.unbuilt import UnbuiltRounds
from analytics.metrics import last_round
from analytics.site.cache import SiteData, Version
from analytics.site.fulltext import TextIndex
from analytics.watching.metrics import WatchedServers
from dispatcher.planning.regions import troubled_regions
from muster_core.records.plan import Plan
from muster_core.runtime.settings import Settings
from tests.analytics.history import at, check, entry, listing, url
from tests.analytics.watching.test_metrics import values

OWN, OTHER = url(0), url(1)


def run_round(store, start, urls, every=0, checked=True):
    store.insert("raw_planned_checks", [entry(one, start) for one in urls])
    store.insert("raw_checks", [check(one, start) for one in urls if checked])
    closes_at = start + timedelta(seconds=5)
    plan = Plan(round=start, round_seconds=every or 1800, planned=len(urls), closes_at=closes_at, every=every)
    store.insert("raw_plans", [plan])


def test_a_watched_server_goes_stale_in_minutes_on_its_page_and_in_the_metrics(store):
    def stale(minutes):
        now = at(1) + timedelta(minutes=minutes)
        data = SiteData(store, Version(0, 0), "withheld_urls", now, TextIndex())
        metrics = values(WatchedServers(store, Settings(watch="*")), now)
        found = {one for one in (OWN, OTHER) if data.is_stale(data.endpoints[one], now)}
        assert found == {one for one in (OWN, OTHER) if metrics[one]["stale"]}
        return found

    store.insert("listing_spans", [listing(one, one, at(0)) for one in (OWN, OTHER)])
    run_round(store, at(1), [OTHER])
    run_round(store, at(1) + timedelta(seconds=1), [OWN], every=30)
    analyze(store)
    assert [stale(minutes) for minutes in (6, 8, 92)] == [set(), {OWN}, {OWN, OTHER}]

    run_round(store, at(1) + timedelta(minutes=30), [OWN, OTHER])
    analyze(store)
    assert stale(55) == set()


def test_bad_ordinary_rounds_are_forgotten_once_every_server_is_watched(store):
    start = datetime.now(UTC).replace(microsecond=0) - timedelta(hours=2)
    first, second, emptied = (start + timedelta(minutes=minutes) for minutes in (0, 30, 60))
    for round in (first, second):
        run_round(store, round, [OWN], checked=False)
    run_round(store, second + timedelta(seconds=1), [OTHER], every=30)
    analyze(store)
    assert troubled_regions(store) == {"a"} and [row["round"] for row in last_round(store)] == [second]

    run_round(store, emptied, [])
    run_round(store, emptied + timedelta(seconds=1), [OWN, OTHER], every=30)
    analyze(store)
    assert not troubled_regions(store) and [row["coverage"] for row in last_round(store)] == [1]


def test_the_first_result_of_a_new_server_or_after_a_pause_does_not_wait_for_the_analysis_to_rest(store):
    def can_wait(seconds, urls):
        run_round(store, start := at(1) + timedelta(seconds=seconds), urls, every=30)
        found = UnbuiltRounds(store).read(now := start + timedelta(seconds=10)).can_wait
        analyze(store, now)
        return found

    store.insert("listing_spans", [listing(one, one, at(0)) for one in (OWN, OTHER)])
    given = {"source": "list", "every": 30, "changed_at": at(0)}
    store.insert("listing_labels", [given | {"listing": one, "url": one} for one in (OWN, OTHER)])
    rounds = {0: [OWN], 30: [OWN], 60: [OWN, OTHER], 3600: [OWN, OTHER]}
    assert [can_wait(*each) for each in rounds.items()] == [False, True, False, False]
