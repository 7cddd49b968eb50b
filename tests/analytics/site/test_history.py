"""The 30 days that a status page shows."""

from analytics.build.analyze import analyze
from analytics.site.cache import SiteCache
from analytics.site.server.history import histories_of, outages_of, strip_of
from analytics.site.server.subject import Subject
from muster_core.store.client import Store
from muster_core.store.schema import migrate
from tests.analytics.history import at, check, listing, url, write


def analyse(store, days):
    """`days` maps each to its verdicts, a letter a round."""
    store.insert("listing_spans", [listing("a", url(0)), listing("unchecked", url(1))])
    write(
        store,
        [
            check(url(0), at(day, minute), "up" if verdict == "p" else "down")
            for day, verdicts in days.items()
            for minute, verdict in enumerate(verdicts)
        ],
    )
    analyze(store)


def shown(store, endpoint):
    with Store(store.url) as reader:
        cache = SiteCache(reader)
        cache.show_private(True)  # A published site leaves out an endpoint that has never been checked.
        data = cache.current()
        subject = Subject(data, endpoint, [data.endpoints[endpoint]], {})
        histories = histories_of(subject)
        strip = strip_of(histories[endpoint]["days"] if histories else [], data.day)
        outages = outages_of(subject, histories)
    return (
        [(bar.passed, bar.failed) for bar in strip if bar.passed or bar.failed],
        [(row["started_at"], row["ended_at"], row["failed_rounds"]) for row in outages],
    )


def test_outages_across_days_are_whole_and_a_rebuilt_day_is_read_again(store):
    analyse(store, {0: "pff", 1: "ffpffpff", 2: "fp"})
    outages = [(at(1, 6), at(2, 1), 3), (at(1, 3), at(1, 5), 2), (at(0, 1), at(1, 2), 4)]
    assert shown(store, url(0)) == ([(1, 2), (2, 6), (1, 1)], outages)
    assert shown(store, url(1)) == ([], [])
    write(store, [check(url(0), at(2, 2))])
    analyze(store)
    assert shown(store, url(0)) == ([(1, 2), (2, 6), (2, 1)], outages)


def test_an_upgrade_fills_the_table_without_a_round_or_a_raw_check(store):
    analyse(store, {0: "pff", 1: "fp"})
    store.execute("DROP TABLE day_histories;\nTRUNCATE TABLE raw_checks")
    for _ in range(2):  # as when the first run is cut short
        store.execute("DELETE FROM schema_migrations WHERE version >= 15")
        migrate(store)
        assert shown(store, url(0)) == ([(1, 2), (1, 1)], [(at(0, 1), at(1, 1), 3)])
