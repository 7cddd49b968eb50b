"""Our faults cost a server nothing, and its own outages always count, however many share them."""

import pytest

from analytics.build.analyze import analyze
from analytics.discounts.decisions import evidence_of, list_rounds, overrule
from muster_core.catalog.endpoint import normalise
from muster_core.records.plan import PlannedCheck
from tests.analytics.history import (
    ERROR,
    GATED,
    NO_NAME,
    REFUSED,
    SPELLINGS,
    TIMEOUT,
    UP,
    at,
    check,
    entry,
    half_hours,
    listing,
    plan,
    table,
    tried,
    url,
    write,
)

ROUNDS = half_hours(11)
INCIDENTS = "SELECT provider, platform, reason, providers, started_at, ended_at FROM incidents"


def some_urls(count):
    return [url(n) for n in range(count)]


def analysed(store, checks):
    write(store, list(checks), tries=3)
    analyze(store)


def causes(store):
    return table(store, "SELECT round, cause FROM rounds WHERE discounted ORDER BY round, region")


def verdicts(store):
    return dict(table(store, "SELECT toString(verdict), count() FROM verdicts GROUP BY verdict"))


@pytest.mark.parametrize(
    ("providers", "hit", "seen", "regions"),
    [
        (20, 10, ERROR, "a"),
        (100, 12, ERROR | {"statuses": [500]}, "abc"),
        (20, 20, ERROR, "ab"),
        (20, 10, REFUSED, "a"),
    ],
)
def test_errors_that_many_providers_share_count_as_one_incident(store, providers, hit, seen, regions):
    urls = some_urls(providers)
    analysed(store, tried(urls, ROUNDS, lambda u, n: seen if u in urls[:hit] and 3 <= n < 9 else UP, regions))
    assert causes(store) == []
    assert verdicts(store) == {"fail": 6 * hit, "pass": 11 * providers - 6 * hit}
    assert table(store, "SELECT started_at, ended_at FROM outages") == [(ROUNDS[3], ROUNDS[9])] * hit
    assert table(store, INCIDENTS) == [("", "", seen["reason"], hit, ROUNDS[3], ROUNDS[9])]


def test_a_platform_that_falls_silent_counts_and_the_same_loss_across_platforms_does_not(store):
    platform = {url(n): ["vercel", "render", None][n % 3] for n in range(45)}
    lost = dict.fromkeys((3, 4), [*platform][::3]) | {7: [*platform][:24]}
    analysed(
        store,
        tried(
            platform, ROUNDS, lambda u, n: TIMEOUT if u in lost.get(n, ()) else UP | {"platform": platform[u]}
        ),
    )
    assert causes(store) == [(ROUNDS[7], "region")]
    assert table(store, INCIDENTS) == [("", "vercel", "", 15, ROUNDS[3], ROUNDS[5])]
    assert verdicts(store)["fail"] == 30


@pytest.mark.parametrize("servers", [1, 3])
@pytest.mark.parametrize(
    "seen", [NO_NAME, TIMEOUT, NO_NAME | {"outcome": "unmeasured", "reason": "resolver_unreachable"}]
)
def test_silence_without_a_witness_is_unmeasured_on_the_shortest_list(store, servers, seen):
    analysed(store, tried(some_urls(servers), ROUNDS[:4], lambda _, n: seen if n in (1, 2) else UP))
    assert causes(store) == [(ROUNDS[1], "no_witness"), (ROUNDS[2], "no_witness")]
    assert verdicts(store) == {"pass": 2 * servers, "unmeasured": 2 * servers}
    assert table(store, "SELECT * FROM outages") == []


def test_what_is_a_witness(store):
    address = "https://192.0.2.1/mcp"
    cases = [
        (NO_NAME | {"witnessed": True}, None, "fail"),
        (NO_NAME, (url(1), UP), "fail"),
        (NO_NAME, (url(1), TIMEOUT), "fail"),
        (NO_NAME, (address, UP), "unmeasured"),
        (NO_NAME, (url(1), {"outcome": "down", "reason": "invalid_url"}), "unmeasured"),
        (NO_NAME, (url(1), TIMEOUT | {"reason": "some other monitor's word"}), "unmeasured"),
        (TIMEOUT | {"reason": "some other monitor's word"}, None, "fail"),
        (TIMEOUT, (address, REFUSED), "fail"),
        (TIMEOUT, (url(1), NO_NAME), "unmeasured"),
        (TIMEOUT, (url(1), UP | {"region": "b"}), "unmeasured"),
        (TIMEOUT | {"reason": "read_timeout", "statuses": [200, None]}, None, "fail"),
    ]
    checks = [check(url(0), round, **seen) for round, (seen, _, _) in zip(ROUNDS, cases, strict=False)]
    checks += [check(other[0], ROUNDS[n], **other[1]) for n, (_, other, _) in enumerate(cases) if other]
    write(store, checks)
    analyze(store)
    found = table(store, "SELECT verdict FROM verdicts WHERE url = {url:String} ORDER BY round", url=url(0))
    assert found == [(verdict,) for *_, verdict in cases]


@pytest.mark.parametrize("host", ["localhost", "app.localhost"])
def test_a_server_on_this_machine_says_nothing_of_the_resolver(store, host):
    local = f"http://{host}:8000/mcp"
    analysed(store, tried([local, url(0)], ROUNDS[:3], lambda u, n: NO_NAME if n and u != local else UP))
    assert verdicts(store) == {"pass": 4, "unmeasured": 2}


def test_how_many_failures_settle_a_round(store):
    """Each case follows a round that passed, and has its tries from these regions."""
    cases = [
        (ERROR, "a", "unmeasured"),
        (ERROR, "aa", "unmeasured"),
        (ERROR, "ab", "fail"),
        (TIMEOUT, "a", "unmeasured"),
        (TIMEOUT, "ab", "unmeasured"),
        (TIMEOUT, "aba", "fail"),
    ]
    checks = [check(url(n), at()) for n in range(len(cases))] + [
        check(url(8), ROUNDS[1]),
        check(url(9), ROUNDS[1], region="b"),
    ]
    for n, (seen, regions, _) in enumerate(cases):
        checks += [check(url(n), ROUNDS[1], region=r, attempt=a, **seen) for a, r in enumerate(regions, 1)]
    analysed(store, checks)
    found = table(
        store, "SELECT verdict FROM verdicts WHERE round > (SELECT min(round) FROM plans) ORDER BY url"
    )
    assert found[: len(cases)] == [(verdict,) for *_, verdict in cases]
    assert table(store, "SELECT uptime, raw_uptime, coverage FROM uptime_30d ORDER BY url LIMIT 1") == [
        (1, 0.5, 0.5)
    ]


def test_one_failure_is_enough_only_after_a_day_of_them(store):
    analysed(store, [check(url(0), round, **ERROR) for round in (at(), at(0, 1439), at(1))])
    assert table(store, "SELECT verdict FROM verdicts ORDER BY round") == [
        ("unmeasured",),
        ("unmeasured",),
        ("fail",),
    ]


@pytest.mark.parametrize(
    "reply",
    [
        {"outcome": "down", "reason": "not_mcp", "statuses": [200]},
        GATED | {"statuses": [302]},
        GATED | {"reason": "forbidden", "statuses": [403]},
        {"outcome": "unmeasured", "reason": "unexplained_refusal", "statuses": [403]},
    ],
)
def test_a_portal_or_filter_makes_no_outage_and_ends_none(store, reply):
    """It is there in a new home's first rounds, and comes back. Over TLS it shows as a wrong certificate."""
    urls = [url(n).replace("https", "http") for n in range(20)] + [url(n) for n in range(20, 30)]
    intercepted = (0, 1, 5, 6)

    def see(endpoint, number):
        if number in intercepted:
            return reply if endpoint.startswith("http:") else TIMEOUT | {"reason": "certificate_wrong_name"}
        return REFUSED if endpoint in urls[:3] else UP

    analysed(store, tried(urls, ROUNDS[:8], see))
    assert causes(store) == [(ROUNDS[number], "portal") for number in intercepted]
    assert table(store, "SELECT url, started_at, ended_at FROM outages ORDER BY url") == [
        (u, ROUNDS[2], None) for u in urls[:3]
    ]


def test_a_server_that_always_refused_does_not_make_a_portal_of_a_blackout(store):
    analysed(
        store,
        tried(some_urls(20), ROUNDS[:3], lambda u, n: REFUSED if u == url(0) else TIMEOUT if n == 2 else UP),
    )
    assert causes(store) == [(ROUNDS[2], "region")]


def test_a_restored_round_needs_no_witness(store):
    analysed(store, tried([url(0)], ROUNDS[:2], lambda _, n: NO_NAME if n else UP))
    overrule(store, ROUNDS[1], None, discounted=False, reason="The domain lapsed")
    analyze(store)
    assert verdicts(store) == {"pass": 1, "fail": 1}
    [row] = list_rounds(store, at().date(), at().date(), everything=False, limit=5)
    assert "cannot tell" not in evidence_of(row)


@pytest.mark.parametrize(("regions", "fails", "flagged"), [("ab", 3 * 16, 0), ("a", 0, 3)])
def test_a_drop_that_lasts_for_a_day_stops_freezing_the_figures(store, regions, fails, flagged):
    urls, rounds = some_urls(40), [at(0, 240 * number) for number in range(12)]
    analysed(store, tried(urls, rounds, lambda u, n: TIMEOUT if n >= 3 and u in urls[:16] else UP, regions))
    assert sorted({round for round, _ in causes(store)}) == rounds[3:9]
    assert (verdicts(store)["pass"], verdicts(store).get("fail", 0)) == (3 * 40 + 3 * 24, fails)
    assert store.value("SELECT countIf(flagged) FROM rounds") == flagged


def provider_in_release_0_1(host):
    labels = host.split(".")
    return host if ":" in host or labels[-1].isdigit() else ".".join(labels[-2:])


@pytest.mark.parametrize("stored_by", ["this release", "release 0.1"])
def test_the_spellings_of_an_address_are_one_provider(store, stored_by):
    spelt = [f"http://{host}:81/{n}" for n, host in enumerate(SPELLINGS)]
    if stored_by == "this release":
        spelt = [*map(normalise, spelt)]
    checks = list(
        tried([*spelt, *some_urls(6)], ROUNDS[:5], lambda u, n: TIMEOUT if u in spelt and n > 2 else UP)
    )
    entries = [entry(c.url, c.round) for c in checks if c.attempt == 1]
    if stored_by == "release 0.1":
        entries = [
            PlannedCheck(e.url, e.round, "a", e.host, provider_in_release_0_1(e.host)) for e in entries
        ]
    plan(store, entries, lambda _: 3)
    store.insert("raw_checks", checks)
    analyze(store)
    assert table(store, "SELECT providers, dropouts, discounted FROM rounds ORDER BY round")[3] == (
        7,
        1,
        False,
    )
    assert verdicts(store)["fail"] == 2 * len(spelt)
    assert table(store, INCIDENTS) == [("127.0.0.1", "", "", 1, ROUNDS[3], None)]


def test_an_incident_ends_when_its_providers_last_endpoint_is_retired(store):
    urls = [url(provider, n) for provider in (0, 1) for n in range(3)]
    retired = dict(zip(urls, [at(0, 100), at(1, 10), at(0, 100), at(0, 100)], strict=False))
    store.insert("listing_spans", [listing(u, u, retired_at=retired.get(u)) for u in urls])
    analysed(store, [*tried(urls, ROUNDS[:3], lambda _, n: ERROR if n else UP), check(url(2), at(1, 30))])
    assert table(store, "SELECT provider, ended_at FROM incidents ORDER BY provider") == [
        ("p0.com", at(1, 10)),
        ("p1.com", None),
    ]
