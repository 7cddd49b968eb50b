"""Analytics and the plain statement of the rules must agree on random histories, however the rows arrive."""

import pytest

from tests.analytics.history import at, table
from tests.analytics.plain_rules import Figures
from tests.analytics.random_histories import History, analyze_in_two_parts


@pytest.mark.parametrize(
    ("seed", "regions", "days", "providers", "shows"),
    [
        (1, "abc", [0, 1, 2], 90, {"region", "portal", "platform", "reason", "retired"}),
        (2, "a", [0, 1, 2, 4, 8, 10], 45, {"region", "portal", "operator", "set aside"}),
        (3, "ab", [0, 1, 3], 45, {"fleet", "provider"}),
        (4, "ab", [0, 1, 2], 2, {"no_witness"}),
    ],
)
def test_every_figure_agrees(store, seed, regions, days, providers, shows):
    history = History(seed, regions, days, providers)
    analyze_in_two_parts(store, history, seed, at(days[-2]))
    plain = Figures(history.entries, history.checks, history.listings, history.decisions, history.tries)
    rounds = plain.discounts

    assert keyed(store, "SELECT round, region, cause FROM rounds", 2) == {
        key: (cause,) for key, cause in rounds.causes.items()
    }
    assert (
        keyed(store, "SELECT round, region, providers, dropouts, unwitnessed FROM rounds", 2)
        == rounds.evidence
    )
    assert keyed(store, "SELECT round, region, threshold FROM rounds", 2) == {
        key: (pytest.approx(threshold),) for key, threshold in rounds.thresholds.items()
    }
    assert set(table(store, "SELECT round, region, arrayJoin(set_aside) FROM rounds")) == rounds.set_aside
    assert keyed(store, "SELECT url, round, verdict FROM verdicts", 2) == {
        key: (verdict,) for key, verdict in plain.verdicts.items()
    }
    assert keyed(store, "SELECT * FROM outages", 2) == plain.outages()
    assert keyed(store, INCIDENTS, 3) == plain.incidents()
    assert set(table(store, "SELECT * EXCEPT day FROM era_moves")) == plain.era_moves()
    for day in (at(number).date() for number in range(days[-1] + 1)):
        assert keyed(store, UPTIME, 1, day=day) == plain.uptime(day)
        assert keyed(store, CENSUS_ENDPOINTS, 1, day=day) == plain.census_endpoints(day)
        assert keyed(store, CENSUS, 2, day=day) == plain.census(day)

    shown = {*rounds.causes.values(), *(kind for kind, _, _ in plain.incidents())}
    shown |= {"set aside" for _ in rounds.set_aside}
    shown |= {"retired" for *_, retired in plain.outages().values() if retired}
    assert shows <= shown and plain.outages() and plain.era_moves()


INCIDENTS = """
SELECT multiIf(provider != '', 'provider', platform != '', 'platform', 'reason'),
    provider || platform || reason, started_at, ended_at, providers, endpoints, failed_rounds
FROM incidents
"""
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
