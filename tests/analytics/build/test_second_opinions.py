from analytics.build.analyze import analyze
from tests.analytics.history import at, check, table, url, write


def test_a_failed_second_opinion_does_not_show_an_endpoint_that_passed_as_down(store):
    others = [check(url(number), at(), region="ab"[number % 2]) for number in range(1, 9)]
    tries = [
        check(url(0), at(), region="b"),
        check(url(0), at(), "down", region="a", attempt=2, reason="server_error"),
    ]
    write(store, [*tries, *others])
    analyze(store)

    query = "SELECT toString(outcome), checks FROM day_observations WHERE url = {url:String}"
    assert [*map(tuple, table(store, query, url=url(0)))] == [("up", 2)]
