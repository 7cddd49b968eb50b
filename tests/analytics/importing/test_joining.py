from msgspec.structs import replace

from analytics.build.analyze import analyze
from analytics.build.retention import expire_raw_checks
from analytics.importing.exports import import_export
from analytics.importing.joining import Joined, join, unjoined
from muster_core.catalog.spelling import Spelling
from tests.analytics.export.exported import all_text, export, opt_out, other_store
from tests.analytics.history import at, backdate, check, listing, table, url, write

ALONE = "https://a.example.com/mcp?token=hunter2"
TWINS = {name: f"https://b.example.com/mcp?token={name}-secret" for name in ("one", "two")}


def declare_public(store, *urls):
    store.insert("raw_privacy", [{"url": url, "private": False, "changed_at": at()} for url in urls])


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
    declare_public(store, *there.values())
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


def test_an_opt_out_outlasts_a_join_and_reaches_a_day_whose_checks_have_expired(store, tmp_path):
    there = Spelling(store).of_url(ALONE)
    store.insert("listing_spans", [listing(there, there)])
    write(store, [check(there, at(day)) for day in (0, 1)])
    declare_public(store, there)
    export(store, tmp_path / "theirs")

    with other_store(store) as other:
        import_export(other, tmp_path / "theirs")
        backdate(other)
        export(other, tmp_path / "ours")
        assert expire_raw_checks(other, 1) == [at().date()]
        opt_out(other, there)
        join(other, [("", ALONE)])
        assert table(other, "SELECT url FROM opted_out_urls") == [(Spelling(other).of_url(ALONE),)]
        export(other, tmp_path / "ours")
        assert "example.com" not in all_text(tmp_path / "ours")


def test_a_record_follows_a_url_whose_key_the_import_masks(store, tmp_path):
    public = "https://a.example.com/Zq8xT3vB9kLm2Wp7Rd4Y/mcp"
    store.insert("listing_spans", [replace(listing("a", public, at(), at()), source="scan:registry")])
    record = {"source": "scan:registry", "listing": "a", "seen_at": at()}
    store.insert("raw_registry_entries", [record | {"urls": [public], "transports": ["sse"]}])
    write(store, [check(public, at())])
    export(store, tmp_path)

    with other_store(store) as other:
        for _ in range(2):
            import_export(other, tmp_path)
            [(masked,)] = table(other, "SELECT DISTINCT url FROM checks")
            assert table(other, "SELECT url FROM registry_records") == [(masked,)] != [(public,)]


def test_a_list_that_is_imported_and_scanned_on_one_day_counts_once(store):
    store.insert(
        "listing_spans",
        [replace(listing("a", url(0), at(), at()), source=source) for source in ("import:x", "scan:a.csv")],
    )
    write(store, [check(url(0), at())])
    analyze(store)
    assert table(store, "SELECT DISTINCT listing_total FROM uptime_bands") == [(1,)]
