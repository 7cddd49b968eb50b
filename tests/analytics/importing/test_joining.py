from analytics.build.analyze import analyze
from analytics.importing.exports import import_export
from analytics.importing.joining import Joined, join, unjoined
from muster_core.catalog.spelling import Spelling
from tests.analytics.export.exported import export, other_store
from tests.analytics.history import at, check, listing, table, write

ALONE = "https://a.example.com/mcp?token=hunter2"
TWINS = {name: f"https://b.example.com/mcp?token={name}-secret" for name in ("one", "two")}


def test_an_endpoint_with_a_secret_keeps_one_history_after_import_and_scan(store, tmp_path):
    real = {"": ALONE, **TWINS}
    there = {name: Spelling(store).of_url(url) for name, url in real.items()}
    store.insert("listing_spans", [listing(name or url, url) for name, url in there.items()])
    write(store, [check(url, at()) for url in there.values()])
    record = {
        "source": "list",
        "listing": "one",
        "seen_at": at(),
        "urls": [there["one"]],
        "transports": ["sse"],
    }
    store.insert("raw_registry_entries", [record])
    export(store, tmp_path)

    with other_store(store) as other:
        here = {name: Spelling(other).of_url(url) for name, url in real.items()}
        import_export(other, tmp_path)
        other.insert("listing_spans", [listing(url, url, at(1), at(1)) for url in here.values()])
        write(other, [check(url, at(1)) for url in here.values()])
        analyze(other)
        assert len(unjoined(other)) == 3

        twins = sorted(there[name] for name in TWINS)
        assert join(other, [("", ALONE), ("", TWINS["one"])]) == Joined(1, twins)
        assert join(other, [("one", TWINS["one"]), (there["two"], TWINS["two"])]) == Joined(2, [])
        import_export(other, tmp_path)
        analyze(other)
        assert unjoined(other) == {}
        latest = "SELECT url, passed FROM uptime_30d WHERE day = '2026-03-02'"
        assert dict(table(other, latest)) == dict.fromkeys(here.values(), 2)
        assert table(other, "SELECT url FROM registry_records") == [(here["one"],)]
        assert other.value("SELECT uniqExact(url) FROM listings") == 3
