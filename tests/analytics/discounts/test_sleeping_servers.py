import pytest

from analytics.build.analyze import analyze
from tests.analytics.history import UP, at, check, url, write

ASLEEP = {"outcome": "down", "reason": "read_timeout"}


@pytest.mark.parametrize(("scheme", "regions"), [("https", "aba"), ("https", "abc"), ("http", "aaa")])
def test_a_list_of_sleeping_servers_is_not_taken_for_our_own_fault(store, scheme, regions):
    urls = [url(provider).replace("https", scheme) for provider in range(8)]
    tries = [ASLEEP, ASLEEP, UP | {"findings": ["slow_to_wake"]}]
    checks = [
        check(one, at(minute=minute), region=regions[attempt - 1], attempt=attempt, **seen)
        for one in urls
        for minute in (0, 30)
        for attempt, seen in enumerate(tries, 1)
    ]
    write(store, checks, tries=3)
    analyze(store)
    assert store.value("SELECT countIf(verdict = 'pass') FROM verdicts") == 16
    assert store.value("SELECT countIf(discounted) FROM rounds") == 0


@pytest.mark.parametrize(
    ("scheme", "asleep", "regions", "discounted"),
    [
        ("http", {"outcome": "down", "reason": "waking_up", "statuses": [503]}, "aaa", False),
        ("http", {"outcome": "down", "reason": "server_error", "statuses": [502]}, "aa", False),
        ("https", ASLEEP | {"tls_version": "TLSv1.3"}, "ab", False),
        ("http", ASLEEP, "ab", True),
    ],
)
def test_sleepers_cause_a_discount_only_if_nothing_shows_that_they_were_reached(
    store, scheme, asleep, regions, discounted
):
    tries = [asleep] * (len(regions) - 1) + [UP | {"findings": ["slow_to_wake"]}]
    checks = [
        check(url(provider).replace("https", scheme), at(), region=region, attempt=attempt, **seen)
        for provider in range(8)
        for attempt, (region, seen) in enumerate(zip(regions, tries, strict=True), 1)
    ]
    write(store, checks, tries=3)
    analyze(store)
    assert store.value("SELECT countIf(verdict = 'pass') FROM verdicts") == 8
    assert store.value("SELECT countIf(discounted) FROM rounds") == discounted
