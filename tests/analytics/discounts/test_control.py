"""A control URL with its normal reply outranks every guess. Without one, Muster says that it cannot tell."""

from datetime import timedelta

from analytics.build.analyze import analyze
from analytics.discounts.unreachable import alarm, recent_reach, unreachable_rounds
from tests.analytics.history import (
    ERROR,
    GATED,
    REFUSED,
    TIMEOUT,
    UP,
    at,
    check,
    half_hours,
    table,
    tried,
    url,
    write,
)

URLS = [url(n).replace("https", "http") for n in range(6)]
NORMAL, OTHER = {"control_reply": 7, "witnessed": True}, {"control_reply": 9, "witnessed": True}
GENUINE = OTHER | {"control_genuine": True}


def causes(store):
    return [cause for (cause,) in table(store, "SELECT cause FROM rounds ORDER BY round, region")]


def test_only_a_normal_reply_makes_the_failures_count(store):
    cases = [
        (REFUSED | GENUINE, ""),
        (UP | NORMAL, ""),
        (REFUSED | NORMAL, ""),
        (UP, ""),
        (TIMEOUT | NORMAL, ""),
        (UP, ""),
        (ERROR | NORMAL, ""),
        (UP, ""),
        (ERROR, "portal"),
        (ERROR | OTHER, "portal"),
        (GATED | OTHER, "portal"),
        (GATED | OTHER, "portal"),
        (TIMEOUT | OTHER, "region"),
        (TIMEOUT | NORMAL, ""),
    ]
    # The normal reply is remembered across midnight.
    rounds = [at(1) + timedelta(minutes=30 * (n - 4)) for n in range(len(cases))]
    write(store, list(tried(URLS, rounds, lambda _, n: cases[n][0])), tries=3)
    analyze(store)
    assert causes(store) == [cause for _, cause in cases]
    assert store.value("SELECT countIf(verdict = 'fail') FROM verdicts") == 5 * 6
    assert [alarm(row)[:52] for row in recent_reach(store) if row["unreachable"]] == [
        'None of your 6 servers can be reached from "a". Eith'
    ] * 5


def test_other_regions_bear_a_control_url_out_or_contradict_it(store):
    urls = [url(n) for n in range(12)]

    def round(number, seen):
        for n, endpoint in enumerate(urls):
            for attempt in (1, 2, 3):
                region = "ab"[(n + attempt) % 2]
                yield check(endpoint, at(0, 30 * number), region=region, attempt=attempt, **seen[region])
                if seen[region] is UP:
                    break

    rounds = [(UP, UP), (TIMEOUT | GENUINE, UP), (TIMEOUT | GENUINE, TIMEOUT | {"witnessed": True})]
    checks = [c for n, seen in enumerate(rounds) for c in round(n, dict(zip("ab", seen, strict=True)))]
    write(store, checks, tries=3)
    analyze(store)
    assert causes(store) == ["", "", "region", "", "", ""]
    assert store.value("SELECT countIf(verdict = 'fail') FROM verdicts") == 12
    assert not any(row["unreachable"] for row in recent_reach(store))


def test_a_server_that_a_later_try_reached_from_another_region_is_not_unreachable(store):
    write(store, [check(url(0), at(), **TIMEOUT), check(url(0), at(), region="b", attempt=2)], tries=3)
    analyze(store)
    assert causes(store) == ["no_witness", ""]
    assert [row["unreachable"] for row in recent_reach(store)] == [False]


def test_servers_behind_one_login_count_from_the_start_and_when_they_recover(store):
    def see(endpoint, number):
        return ERROR if number == 1 and endpoint in URLS[:4] else GATED

    write(store, list(tried(URLS, half_hours(3), see)), tries=3)
    analyze(store)
    assert causes(store) == [""] * 3
    assert store.value("SELECT countIf(verdict = 'pass') FROM verdicts") == 6 + 2 + 6


def test_a_round_that_was_mostly_unmeasured_does_not_end_a_spell(store):
    rounds = half_hours(4)
    seen = [UP, REFUSED, {"outcome": "unmeasured", "reason": "probe_error"}, REFUSED]
    checks = tried(URLS, rounds, lambda endpoint, n: REFUSED if (endpoint, n) == (URLS[0], 2) else seen[n])
    write(store, list(checks), tries=3)
    analyze(store)
    assert causes(store) == ["", "portal", "", "portal"]
    assert [row["round"] for row in unreachable_rounds(recent_reach(store))] == [rounds[3], rounds[1]]
