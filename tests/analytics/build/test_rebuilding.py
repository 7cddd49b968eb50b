"""A day that is built again takes in all that has become known since its last build."""

from analytics.build import steps
from analytics.build.analyze import analyze
from tests.analytics.history import ERROR, UP, at, check, entry, listing, table, url, write


def test_an_opt_out_ends_an_incident_only_until_a_later_round_says_more(store):
    urls, left = [url(1, number) for number in range(4)], at(0, 45)
    write(store, [check(one, at(0, 30 * n), **ERROR if n else UP) for one in urls for n in range(2)])
    store.insert("listing_spans", [listing(one, one, at(), left) for one in urls])
    store.insert("raw_opt_outs", [{"target": "p1.com"}])
    analyze(store)
    assert table(store, "SELECT ended_at FROM incidents") == [(left,)]

    store.insert("listing_spans", [listing(one, one, at(0, 50)) for one in urls])
    write(store, [check(one, at(0, 60), **ERROR) for one in urls])
    analyze(store)
    assert table(store, "SELECT ended_at, failed_rounds FROM incidents") == [(None, 2)]


def test_a_late_check_of_the_day_before_reaches_the_rounds_that_were_settled(store):
    write(store, [check(url(0), at(day), era="modern") for day in range(2)])
    analyze(store)
    store.insert("raw_checks", [check(url(0), at(), attempt=2, era="handshake")])
    analyze(store)
    assert table(store, "SELECT round, from_era FROM era_moves WHERE to_era = 'modern'") == [
        (at(1), "handshake")
    ]


def test_a_region_that_made_no_check_all_day_is_judged_like_any_other(store):
    write(store, [], unreported=[entry(url(0), at(), "b")])
    analyze(store)
    assert table(store, "SELECT region, planned, measured, chance FROM rounds") == [("b", 1, 0, 1)]


def test_a_key_that_arrives_unmasked_during_a_build_never_reaches_the_figures(store, monkeypatch):
    bare, masked = url(0) + "/key", url(0) + "/masked"
    store.insert("secret_urls", [{"url": masked, "secret_url": bare, "bare_url": bare}])
    write(store, [check(masked, at(), "down")])
    late, run, published = [check(bare, at(), attempt=2)], steps.Build.run, set()

    def run_as_a_spool_drains(build, *arguments, **more):
        store.insert("raw_checks", [late.pop()] if late else [])
        run(build, *arguments, **more)
        published.update(table(store, "SELECT url, passed FROM uptime_30d"))

    monkeypatch.setattr(steps.Build, "run", run_as_a_spool_drains)
    analyze(store)
    assert published == {(masked, 1)}
    assert table(store, "SELECT DISTINCT url FROM checks") == [(masked,)]
