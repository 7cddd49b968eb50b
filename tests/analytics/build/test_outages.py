from datetime import timedelta

from analytics.build.analyze import analyze
from analytics.report.figures import gather
from tests.analytics.events.test_watched_servers import OWN, Watch
from tests.analytics.export.exported import export, rebuilt
from tests.analytics.history import ERROR, UP, at, check, half_hours, listing, table, tried, url, write


def test_an_outage_is_named_by_its_commonest_reason(store):
    rounds = half_hours(146)
    reasons = ["connection_reset", *["certificate_expired"] * 144]
    checks = [check(url(0), round, "down", reason=why) for round, why in zip(rounds, reasons, strict=False)]
    write(store, [*checks, check(url(0), rounds[-1])])
    analyze(store)
    assert table(store, "SELECT started_at, ended_at, reason, reasons FROM outages") == [
        (rounds[0], rounds[-1], "certificate_expired", {"certificate_expired": 144, "connection_reset": 1})
    ]


def test_an_outage_ends_when_the_endpoint_leaves_the_catalog_and_no_sooner(store):
    left, moment = at(0, 100), timedelta(seconds=1)
    spans = {
        "retired": [(at(), left)],
        "retired on a day without rounds": [(at(), at(1, 5))],
        "still in another list": [(at(), left), (at(), None)],
        "its list has moved": [(at(), left), (left + moment, None)],
        "only ever scanned": [(left, left)],
        "listed again": [(at(), left), (at(2), None)],
    }
    urls = {name: url(n) for n, name in enumerate(spans)}
    store.insert(
        "listing_spans",
        [listing(f"{name} {n}", urls[name], *span) for name in spans for n, span in enumerate(spans[name])],
    )
    checks = [*tried(urls.values(), half_hours(3), lambda _, n: ERROR if n else UP)]
    write(store, [*checks, *tried([urls["listed again"]], [at(2, 30), at(2, 60)], lambda *_: ERROR)], tries=3)
    analyze(store)
    assert table(store, "SELECT url, ended_at, retired FROM outages ORDER BY url, started_at") == [
        (urls["retired"], left, True),
        (urls["retired on a day without rounds"], at(1, 5), True),
        (urls["still in another list"], None, False),
        (urls["its list has moved"], None, False),
        (urls["only ever scanned"], None, False),
        (urls["listed again"], left, True),
        (urls["listed again"], None, False),
    ]


def test_a_late_pass_does_not_make_two_outages_overlap(store):
    watch = Watch(store, at(0, 60))
    watch.round()
    first, _, passed, second, _ = (watch.round(OWN[:1], seconds=10, closed=False) for _ in range(5))
    store.insert("raw_checks", [check(OWN[0], passed, attempt=4, checked_at=passed + timedelta(seconds=43))])
    analyze(store)
    assert table(store, "SELECT started_at, ended_at FROM outages ORDER BY started_at") == [
        (first, second - timedelta(seconds=1)),
        (second, None),
    ]


def test_a_hang_over_midnight_ends_when_the_server_answers_and_an_import_agrees(store, tmp_path):
    watch = Watch(store, at(1) - timedelta(seconds=90))
    watch.round()
    began = watch.hang([[1, 22, 43], [22, 43], [43, 64], [73]], 80)
    export(store, tmp_path, now=at(3))
    outages = "SELECT started_at, ended_at, failed_rounds FROM outages"
    assert table(store, outages) == [(began, at(1) + timedelta(seconds=20), 2)]
    with rebuilt(store, tmp_path) as other:
        assert table(other, outages) == table(store, outages)
        assert gather(other)["data_id"] == gather(store)["data_id"]
