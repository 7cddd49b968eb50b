from datetime import timedelta

import pytest
from msgspec.structs import replace

from analytics.build.analyze import analyze
from tests.analytics.history import at, check, entry, listing, table, url, write


def history(endpoint, rounds, fails):
    return [
        check(endpoint, at() + timedelta(seconds=n), "down" if n < fails else "up") for n in range(rounds)
    ]


def test_a_lower_edge_belongs_to_its_band_and_a_listing_is_as_good_as_its_best_endpoint(store):
    edges = [(1000, 1), (999, 1), (20, 1), (19, 1)]
    checks = [c for n, edge in enumerate(edges) for c in history(url(n), *edge)]
    write(store, [*checks, check(url(4), at(), "gated")], unreported=[entry(url(5), at())])
    store.insert(
        "listing_spans",
        [
            listing("both", url(1)),
            listing("both", url(3)),
            listing("same", url(1)),
            listing("unseen", url(5)),
        ],
    )
    analyze(store)
    assert table(store, "SELECT band, provisional, coverage FROM uptime_30d ORDER BY url") == [
        *((band, True, 1) for band in ("99.9+", "95-99.9", "95-99.9", "under-95", "99.9+")),
        (None, False, 0),
    ]
    assert table(store, "SELECT band, endpoints, gated, listings, share FROM uptime_bands ORDER BY band") == [
        ("95-99.9", 2, 0, 2, 0.4),
        ("99.9+", 2, 1, 0, 0.4),
        ("under-95", 1, 0, 0, 0.2),
    ]


def test_the_window_is_30_days_and_a_listing_that_moved_is_judged_by_its_new_address(store):
    write(store, [check(url(0), at(0, 1439), "down"), check(url(0), at(1)), check(url(1), at(30), "down")])
    store.insert("listing_spans", [listing("moved", url(0), at(), at(2)), listing("moved", url(1), at(2))])
    analyze(store)
    query = (
        "SELECT passed, failed FROM uptime_30d WHERE url = {url:String} AND day >= {day:Date} ORDER BY day"
    )
    assert table(store, query, url=url(0), day=at(29).date()) == [(1, 1), (1, 0)]
    bands = "SELECT band, endpoints, listings FROM uptime_bands WHERE day = {day:Date} ORDER BY band"
    assert table(store, bands, day=at(30).date()) == [("95-99.9", 0, 0), ("99.9+", 1, 0), ("under-95", 1, 1)]


def test_a_providers_outage_is_one_incident_across_midnight_and_its_dead_endpoints_are_no_part(store):
    rounds = [at(0, 1380), at(0, 1410), at(1), at(1, 30), at(1, 60)]
    write(
        store,
        [
            check(url(provider, n), round, "down" if n >= 4 or (provider == 0 and 1 <= number <= 3) else "up")
            for number, round in enumerate(rounds)
            for provider in (0, 1)
            for n in range(10)
        ],
    )
    analyze(store)
    assert table(store, "SELECT * FROM incidents") == [("p0.com", rounds[1], rounds[4], 4, 3, "", "", 1)]


def test_latency_is_over_first_checks_that_passed(store):
    checks = [check(url(0), at(0, n), total_ms=n + 1) for n in range(99)]
    checks += [check(url(0), at(0, 100), "down", total_ms=20_000), check(url(0), at(0, 100), "up", "b", 2)]
    write(store, [*checks, check(url(1), at(), "down", "b", total_ms=5)])
    analyze(store)
    expected = [("a", 100, 0.99, 50, 95), ("b", 1, 0, None, None)]
    for view in ("region_latency", "endpoint_latency"):
        query = f"SELECT region, measured, reachability, p50_ms, p95_ms FROM {view} ORDER BY region"
        assert table(store, query) == expected


def test_uptime_has_its_wilson_interval_and_a_band_its_never_passed_part(store):
    # The first four are the worked examples of Newcombe, Statistics in Medicine 17 (1998), table 1.
    intervals = {(263, 182): (0.2553, 0.3662), (148, 133): (0.0624, 0.1605), (20, 20): (0, 0.1611)}
    intervals |= {(29, 28): (0.0061, 0.1718), (20, 0): (0.8389, 1)}
    checks = [c for n, counts in enumerate(intervals) for c in history(url(n), *counts)]
    write(store, [replace(c, first_byte_ms=1) for c in checks], unreported=[entry(url(5), at())])
    analyze(store)
    *found, unmeasured = table(store, "SELECT uptime_low, uptime_high FROM uptime_30d ORDER BY url")
    assert found == [pytest.approx(interval, abs=5e-5) for interval in intervals.values()]
    assert (found[2][0], found[4][1], unmeasured) == (0, 1, (None, None))
    assert table(store, "SELECT endpoints, never_passed FROM uptime_bands ORDER BY band") == [
        (0, 0),
        (1, 0),
        (4, 1),
    ]


def test_the_top_band_is_provisional_under_1000_verdicts_however_many_days_it_has(store):
    rounds = [at(day, minute) for day in range(7) for minute in range(143)][:1000]
    checks = [check(url(0), round) for round in rounds] + [check(url(1), round) for round in rounds[1:]]
    checks += [check(url(2), round) for round in rounds[::6]]
    checks += [check(url(3), round, "up" if n else "down") for n, round in enumerate(rounds[::6])]
    write(store, checks)
    analyze(store)
    last = "day = (SELECT max(day) FROM analysed_days)"
    assert table(store, f"SELECT band, provisional FROM uptime_30d WHERE {last} ORDER BY url") == [
        ("99.9+", False),
        ("99.9+", True),
        ("99.9+", True),
        ("95-99.9", False),
    ]
    assert table(
        store, f"SELECT endpoints, provisional FROM uptime_bands WHERE {last} AND band = '99.9+'"
    ) == [(3, 2)]
