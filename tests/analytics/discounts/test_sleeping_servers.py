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
