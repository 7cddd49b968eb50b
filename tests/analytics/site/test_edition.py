from analytics.build.analyze import analyze
from analytics.site.edition import Editions
from analytics.site.tallies import Tally
from muster_core.store.client import Store
from tests.analytics.history import at, check, url, write


def test_outages_across_days_are_whole_and_a_rebuilt_day_is_read_again(store):
    days = ["pff", "ffpffpff", "fp"]
    write(
        store,
        [
            check(url(0), at(day, minute), "up" if verdict == "p" else "down")
            for day, verdicts in enumerate(days)
            for minute, verdict in enumerate(verdicts)
        ],
    )
    analyze(store)
    with Store(store.url) as reader:
        editions = Editions(reader)
        first = editions.current()
        outages = first.outages([url(0)])
        write(store, [check(url(0), at(2, 2))])
        analyze(store)
        second = editions.current()

    assert [(row["started_at"], row["ended_at"], row["failed_rounds"]) for row in outages] == [
        (at(1, 6), at(2, 1), 3),
        (at(1, 3), at(1, 5), 2),
        (at(0, 1), at(1, 2), 4),
    ]
    assert {tally for *_, tally in first.history(url(1))} == {Tally()}
    assert [tally[:2] for *_, tally in second.history(url(0))] == [(2, 1), (2, 6), (1, 2)]
    assert sum(tallies is first.tallies.get(build) for build, tallies in second.tallies.items()) == 2
