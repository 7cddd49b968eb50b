"""The SQL and the plain statement of the rules must agree on random histories, however the rows arrive."""

import random
from datetime import timedelta

import msgspec
import pytest

from analytics.build.analyze import analyze
from tests.analytics.history import at, check, entry, listing, plan, table, url
from tests.analytics.plain_rules import Figures

OUTCOMES = ["up", "gated", "degraded", "down", "unmeasured"]
# Rounds start at both ends of a day, so that checks run over midnight.
MINUTES = [0, 200, 400, 600, 800, 1000, 1200, 1439.99]


def random_history(seed, regions, days):
    chance = random.Random(seed)
    urls = [url(provider, n) for provider in range(45) for n in range(6 if provider < 2 else 1)]
    urls += [f"{url(2)}/{n}" for n in range(3)]
    weights = {u: chance.choice([[90, 5, 1, 2, 2]] * 8 + [[3, 1, 2, 3, 1], [0, 0, 0, 9, 1]]) for u in urls}
    lost_for_good = set(chance.sample(urls, 42))
    entries, checks, decisions = [], [], {}
    rounds = [at(day, minute).replace(microsecond=0) for day in days for minute in MINUTES]
    for number, round in enumerate(rounds):
        loss = {region: chance.choice([0] * 8 + [0.7, 1]) for region in regions}
        if number > 16 and chance.random() < 0.2:
            decisions[round, chance.choice(regions)] = chance.random() < 0.5
        for position, u in enumerate(urls):
            if chance.random() < 0.03:
                continue
            entries.append(entry(u, round, regions[(position + number) % len(regions)]))
            for attempt in (1, 2):
                region = regions[(position + number + attempt - 1) % len(regions)]
                lost = chance.random() < loss[region] or (region == "a" and number > 4 and u in lost_for_good)
                outcome = "down" if lost else chance.choices(OUTCOMES, weights[u])[0]
                if chance.random() > 0.03:
                    checks += reports(chance, u, round, outcome, region, attempt)
                if outcome in ("up", "gated") and chance.random() < 0.97:
                    break
    listings = [
        listing(u, u, at(chance.choice(days), 5), chance.choice([None, at(days[-1] - 1, 7), at(days[-1], 7)]))
        for u in [*urls[::2], url(98), url(99)]
    ]
    return entries, checks, listings, decisions


def reports(chance, u, round, outcome, region, attempt):
    seen = {}
    if outcome in ("up", "degraded"):
        seen = {
            "era": chance.choice(["modern"] * 6 + ["handshake", "unknown"]),
            "protocol_version": chance.choice(["2026-07-28", "2025-06-18", None]),
        }
    first = check(u, round, outcome, region, attempt, **seen)
    if chance.random() > 0.05:
        return [first]
    later = first.checked_at + timedelta(seconds=chance.choice([-0.5, 9]))
    return [first, first, check(u, round, chance.choice(OUTCOMES), region, attempt, checked_at=later)]


@pytest.mark.parametrize(
    ("seed", "regions", "days"), [(1, "abc", [0, 1, 2]), (2, "a", [0, 1, 2, 4, 6, 8]), (3, "ab", [0, 1, 3])]
)
def test_every_figure_agrees(store, seed, regions, days):
    entries, checks, listings, decisions = random_history(seed, regions, days)
    random.Random(seed).shuffle(checks)
    late = [c for c in checks[::7] if c.round >= at(days[-2])]
    plan(store, entries)
    store.insert("raw_checks", [c for n, c in enumerate(checks) if n % 7 or c.round < at(days[-2])])
    store.insert("listing_spans", [msgspec.structs.replace(row, retired_at=None) for row in listings])
    store.insert(
        "round_decisions",
        [{"round": round, "region": region, "discounted": d} for (round, region), d in decisions.items()],
    )
    analyze(store)
    store.insert("raw_checks", late)
    store.insert("listing_spans", [row for row in listings if row.retired_at])
    analyze(store)

    plain = Figures(entries, checks, listings, decisions)
    assert plain.test.discounted and plain.test.set_aside and plain.outages() and plain.era_moves()
    assert set(table(store, "SELECT round, region FROM rounds WHERE discounted")) == plain.test.discounted
    assert keyed(store, "SELECT round, region, providers, dropouts FROM rounds", 2) == plain.test.evidence
    set_aside = table(store, "SELECT round, region, arrayJoin(set_aside) FROM rounds")
    assert set(set_aside) == plain.test.set_aside
    assert sorted(table(store, "SELECT url, round, verdict FROM verdicts")) == sorted(
        (*key, verdict) for key, verdict in plain.verdicts.items()
    )
    assert set(table(store, "SELECT * FROM outages")) == plain.outages()
    assert set(table(store, "SELECT * EXCEPT day FROM era_moves")) == plain.era_moves()
    for day in (at(number).date() for number in range(days[-1] + 1)):
        assert keyed(store, UPTIME, 1, day=day) == plain.uptime(day)
        assert keyed(store, CENSUS_ENDPOINTS, 1, day=day) == plain.census_endpoints(day)
        assert keyed(store, CENSUS, 2, day=day) == plain.census(day)


UPTIME = """
SELECT url, passed, failed, uptime, raw_uptime, first_try_uptime, coverage, band, provisional
FROM uptime_30d WHERE day = {day:Date}
"""
CENSUS_ENDPOINTS = "SELECT url, outcome, era, protocol_version FROM census_endpoints WHERE day = {day:Date}"
CENSUS = """
SELECT dimension, value, endpoints, hosts, endpoint_total, host_total
FROM census WHERE day = {day:Date} AND dimension IN ('outcome', 'era', 'protocol_version')
"""


def keyed(store, query, width, **parameters):
    rows = table(store, query, **parameters)
    found = {(row[0] if width == 1 else row[:width]): row[width:] for row in rows}
    assert len(found) == len(rows)
    return found
