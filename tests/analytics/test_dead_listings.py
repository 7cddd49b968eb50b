"""Tests the documented query that tells a registry's maintainers which listings are dead."""

from analytics.build.analyze import analyze
from tests.analytics.export.test_queries import IN_THE_STORE
from tests.analytics.history import ERROR, UP, at, check, entry, listing, url, write

LAST = 30
UNMEASURED = {"outcome": "unmeasured"}
# What each endpoint's check saw on a day. None means that the planned check was never reported.
SEEN = {
    "dead": lambda day: ERROR,
    "dead too": lambda day: None if day in (10, 11) else ERROR,
    "alive": lambda day: UP,
    "gated": lambda day: {"outcome": "gated"},
    "degraded": lambda day: {"outcome": "degraded", "statuses": [200]},
    "passed once": lambda day: UP if day == 12 else ERROR,
    "died a day later": lambda day: ERROR if day else UP,
    "never measured": lambda day: UNMEASURED,
    "never reported": lambda day: None,
    "seldom measured": lambda day: UNMEASURED if 3 < day < 20 else ERROR,
    "no longer measured": lambda day: UNMEASURED if day > LAST - 2 else ERROR,
}
URLS = {name: url(number) for number, name in enumerate(SEEN)}


def test_only_a_listing_whose_every_endpoint_was_seen_dead_for_30_days_is_named(store):
    seen = [(URLS[name], at(day), see(day)) for name, see in SEEN.items() for day in range(LAST + 1)]
    checks = [check(one, round, **saw) for one, round, saw in seen if saw]
    write(store, checks, unreported=[entry(one, round) for one, round, saw in seen if not saw])
    pairs = [
        listing(f"dead and {other}", URLS[name])
        for other in ("dead too", "alive", "never measured")
        for name in ("dead", other)
    ]
    delisted = listing("delisted", URLS["dead"], at(), at(5))
    store.insert("listing_spans", [*(listing(name, one) for name, one in URLS.items()), *pairs, delisted])
    analyze(store)

    rows = store.rows(IN_THE_STORE["Listings that have been dead for 30 days"])
    assert [(row["listing"], row["url"], row["failed_days"]) for row in rows] == [
        ("dead", URLS["dead"], 30),
        ("dead and dead too", URLS["dead"], 30),
        ("dead and dead too", URLS["dead too"], 28),
        ("dead too", URLS["dead too"], 28),
    ]
    evidence = [rows[0][name] for name in ("last_failed_on", "failed_rounds", "regions", "reason")]
    assert evidence == [at(LAST).date(), 30, 1, "server_error"]
    assert rows[0]["failing_since"].date() == at().date()
