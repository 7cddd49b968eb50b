import itertools
from collections import Counter, defaultdict

import pytest

from dispatcher.catalog.endpoints import Endpoint
from dispatcher.planning.hints import DAY, Hint, due_daily
from dispatcher.planning.planner import assign_regions, select_due, spread
from dispatcher.planning.regions import Regions, split_regions
from dispatcher.planning.timing import Timing

TIMING = Timing(1800, 20)
START = 1_800_000_000
THREE = Regions(["a", "b", "c"])


def endpoints(count, host=None, tier="standard"):
    hosts = [host or f"h{number}.test" for number in range(count)]
    return [Endpoint(f"https://{name}/{n}", None, name, name, tier) for n, name in enumerate(hosts)]


def plan_rounds(catalog, count, hints=None, regions=THREE):
    hints, host_gap = hints or defaultdict(Hint), 1
    for start in range(START, START + count * 1800, 1800):
        due = select_due(catalog, hints, host_gap, TIMING, start).endpoints
        checks = assign_regions(due, hints, regions, start)
        spread(checks, hints, host_gap, start, TIMING.span(len(checks)))
        yield checks


def test_each_endpoint_visits_every_region_in_turn_and_shares_are_even():
    rounds = list(plan_rounds(endpoints(3000), 3))
    for checks in rounds:
        assert all(900 < share < 1100 for share in Counter(check.region for check in checks).values())
    assert len({(check.endpoint.url, check.region) for checks in rounds for check in checks}) == 9000


@pytest.mark.parametrize("tier, leaves_session", [("slow", False), ("standard", True)])
def test_the_slow_tier_is_checked_every_sixth_round_from_each_region(tier, leaves_session):
    catalog = endpoints(1, tier=tier)
    hints = defaultdict(Hint, {catalog[0].url: Hint(leaves_session=leaves_session)})
    regions = {
        number: checks[0].region for number, checks in enumerate(plan_rounds(catalog, 18, hints)) if checks
    }
    assert list(regions) == [0, 6, 12]
    assert sorted(regions.values()) == ["a", "b", "c"]


def test_a_large_catalog_is_spread_evenly_over_four_fifths_of_the_round():
    (checks,) = plan_rounds(endpoints(29_000) + endpoints(1000, "gateway.test"), 1)
    minutes = Counter((check.due - START) // 60 for check in checks)
    assert sorted(minutes) == list(range(24))
    assert all(abs(count - 1250) < 150 for count in minutes.values())
    gateway = sorted(check.due for check in checks if check.endpoint.host == "gateway.test")
    assert min(later - earlier for earlier, later in itertools.pairwise(gateway)) >= 1


def test_a_small_catalog_is_not_stretched_out():
    (checks,) = plan_rounds(endpoints(300), 1)
    assert max(check.due for check in checks) <= START + 15


def test_a_crowded_host_is_covered_fairly_and_delays_no_other():
    catalog = endpoints(3600, "gateway.test") + endpoints(10)
    assert select_due(catalog, defaultdict(Hint), 1, TIMING, START).deferred == {"gateway.test": 2160}
    rounds = list(plan_rounds(catalog, 5))
    times = Counter(check.endpoint.url for checks in rounds for check in checks)
    assert Counter(times.values()) == {2: 3600, 5: 10}
    assert max(check.due for check in rounds[0]) < START + 1440
    assert max(check.due for check in rounds[0] if check.endpoint.host != "gateway.test") < START + 75


def test_a_crowded_host_keeps_room_to_confirm_its_failures():
    catalog = endpoints(2000, "gateway.test")
    hints = defaultdict(lambda: Hint(passing=False))
    assert len(select_due(catalog, hints, 1, TIMING, START).endpoints) == 720


def test_a_crowded_address_is_shared_between_providers_and_serves_the_longest_unchecked():
    farm = [
        Endpoint(f"https://{n}.farm.test/", None, f"{n}.farm.test", "farm.test", "standard")
        for n in range(20_000)
    ]
    alone = endpoints(5)
    hints = defaultdict(lambda: Hint(address="192.0.2.1", planned_at=START - 1800, checked_in=START - 1800))
    planned_in_vain = farm[-100:]
    for endpoint in planned_in_vain:
        hints[endpoint.url].checked_in -= 1800
    due, deferred = select_due(farm + alone, hints, 1, TIMING, START)
    assert (len(due), deferred) == (14_400, {"192.0.2.1": 5605})
    assert {endpoint.url for endpoint in due} >= {endpoint.url for endpoint in alone + planned_in_vain}


def test_the_slow_tier_does_not_wait_for_a_round_dated_in_the_future():
    hints = defaultdict(lambda: Hint(planned_at=START + DAY))
    assert select_due(endpoints(1, tier="slow"), hints, 1, TIMING, START).endpoints


def test_a_region_on_trial_gets_a_few_checks_on_distinct_providers():
    catalog = endpoints(1000, "gateway.test") + endpoints(500)
    (checks,) = plan_rounds(catalog, 1, regions=split_regions({"a", "b"}, {"b"}))
    trial = [check.endpoint.provider for check in checks if check.region == "b"]
    assert len(trial) == len(set(trial)) == 60


def test_where_every_region_is_troubled_all_keep_their_share():
    assert split_regions({"a", "b"}, {"a", "b"}) == Regions(["a", "b"])


def test_daily_work_happens_once_a_day_and_is_spread_over_it():
    last = {endpoint.url: START for endpoint in endpoints(2400)}
    per_round = []
    for now in range(START + 1800, START + DAY + 1, 1800):
        due = [url for url, at in last.items() if due_daily(url, at, now)]
        last |= dict.fromkeys(due, now)
        per_round.append(len(due))
    assert sum(per_round) == 2400
    assert max(per_round) < 100


@pytest.mark.parametrize(
    ("seconds", "checks", "regions", "span"),
    [
        (1800, 100, 1, 5),
        (1800, 700_000, 1, 1440),
        (1800, 800_000, 1, 1600),
        (1800, 1_000_000, 1, 1710),
        (1800, 1_000_000, 2, 1440),
        (1800, 100_000, 0, 1440),  # a successor that no worker has reached yet
        (60, 1_000_000, 1, 48),
    ],
)
def test_only_a_region_that_would_be_rushed_gets_more_of_the_round(seconds, checks, regions, span):
    assert Timing(seconds, 20).span(checks, regions) == span
