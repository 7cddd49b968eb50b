"""A build may go on from the day's last observations, and must come out as if it had read every check."""

import random

import msgspec

from analytics.build.analyze import analyze
from analytics.discounts.decisions import overrule
from muster_core.store.schema import migrate
from tests.analytics.history import at, check, entry, half_hours, table, url, write

OBSERVED = "SELECT * EXCEPT build FROM day_observations WHERE build IN current_builds ORDER BY url"
SIGHTS = {
    "era": ["modern", "handshake", "unknown"],
    "sdk": ["python", "unknown", None],
    "deep": [True, False, False],
    "reviewed": [True, False, False],
    "findings": [[], ["throttled"], ["notification_not_202", "oauth_no_pkce"]],
    "review_findings": [[], ["oauth_no_pkce"]],
    "auth_kind": ["none", "oauth", None],
    "tool_hash": ["a", "b", None],
    "described": [True, False],
    "capabilities": [["tools"], ["prompts"]],
    "working_clients": [["python-1"], []],
}


def varied(one, chance):
    return msgspec.structs.replace(one, **{name: chance.choice(values) for name, values in SIGHTS.items()})


def figures(store):
    return table(store, OBSERVED), store.value("SELECT fingerprint FROM analysed_days")


def test_round_by_round_equals_all_at_once(store):
    chance, rounds = random.Random(0), half_hours(4)

    def some(start, urls=range(60), attempt=1):
        outcomes = ["up", "up", "gated", "degraded", "unmeasured"]
        return [varied(check(url(n), start, chance.choice(outcomes), attempt=attempt), chance) for n in urls]

    def equals_a_build_from_nothing():
        analyze(store)
        so_far = figures(store)
        store.execute("TRUNCATE TABLE day_builds")
        analyze(store)
        return figures(store) == so_far

    write(store, some(rounds[0]))
    analyze(store)
    write(store, some(rounds[1], range(20, 70)))
    assert equals_a_build_from_nothing()
    write(store, some(rounds[0], attempt=2) + some(rounds[2], range(30)))
    assert equals_a_build_from_nothing()
    overrule(store, rounds[1], "a", discounted=True, reason="ours")
    write(store, some(rounds[3], range(30)))
    assert equals_a_build_from_nothing()


def test_earlier_rounds_are_not_read_again_unless_their_observations_are_lost(store):
    write(store, [check(url(0), at(), framing="sse")])
    analyze(store)
    store.execute("ALTER TABLE day_observations UPDATE framing = 'kept' WHERE 1 SETTINGS mutations_sync = 2")
    write(store, [check(url(0), at(0, 30))])
    analyze(store)
    assert table(store, "SELECT framing FROM census_endpoints") == [("kept",)]

    # As in a store of the release before, which did not count a row's checks.
    store.execute("ALTER TABLE day_observations DROP COLUMN checks")
    store.execute("ALTER TABLE schema_migrations DELETE WHERE version = 29 SETTINGS mutations_sync = 2")
    migrate(store)
    write(store, [check(url(0), at(0, 60))])
    analyze(store)
    assert table(store, "SELECT framing FROM census_endpoints") == [("sse",)]


def test_a_region_that_made_no_check_all_day_is_judged_like_any_other(store):
    write(store, [], unreported=[entry(url(0), at(), "b")])
    analyze(store)
    assert table(store, "SELECT region, planned, measured, chance FROM rounds") == [("b", 1, 0, 1)]
