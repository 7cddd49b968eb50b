from datetime import UTC, datetime, timedelta

import pytest

from dispatcher.catalog.endpoints import Endpoint, record_scan, scheduled_endpoints
from dispatcher.catalog.sources import removal, sync

T0, T1, T2 = (datetime(2026, 5, 1, tzinfo=UTC) + timedelta(days=days) for days in range(3))
A, B, C = (f"https://mcp.{name}.test/" for name in "abc")


def spans(store):
    query = "SELECT url, tier, added_at, retired_at FROM listings ORDER BY url, added_at"
    return [tuple(row.values()) for row in store.rows(query)]


def scheduled(store):
    return [endpoint.url for endpoint in scheduled_endpoints(store)]


def numbered(numbers):
    return "".join(f"https://s{number}.test/\n" for number in numbers)


def test_the_catalog_follows_a_file_and_keeps_its_history(store, add):
    add(f"url,tier\n{A}\n{B}\n{C}", T0)
    add(f"url,tier\n{A}\n{C},slow", T1)
    add(f"url,tier\n{A}\n{B}\n{C},slow", T2)
    assert spans(store) == [
        (A, "standard", T0, None),
        (B, "standard", T0, T1),
        (B, "standard", T2, None),
        (C, "standard", T0, T1),
        (C, "slow", T1, None),
    ]


def test_a_listing_returns_although_the_clock_stands_or_runs_back(store, add):
    add(A, T1)
    add(B, T1)
    add(A, T1)
    assert scheduled(store) == [A]
    add(B, T0)
    assert scheduled(store) == [B]
    assert all(retired is None or retired > added for _, _, added, retired in spans(store))


def test_where_listings_disagree_standard_and_a_named_provider_win(store, add):
    add(f"name,url,tier,provider\nx,{A},slow,zeta\ny,{B},slow\nz,{C},slow,zeta\nz,{C}", T0, "one.csv")
    add(f"{A}\n", T0, "two.txt")
    assert scheduled_endpoints(store) == [
        Endpoint(A, None, "mcp.a.test", "zeta", "standard"),
        Endpoint(B, None, "mcp.b.test", "b.test", "slow"),
        Endpoint(C, None, "mcp.c.test", "zeta", "standard"),
    ]
    add(f"{B}\n", T1, "one.csv")
    assert scheduled(store) == [A, B]


def test_a_slip_in_another_column_retires_nothing(store, add):
    add(f"url,tier\n{A}\n{B},slow", T0)
    add(f"url,tier\n{A}\n{B},sloow", T1)
    assert spans(store) == [(A, "standard", T0, None), (B, "slow", T0, None)]


def test_only_the_loss_of_many_endpoints_is_large(store, add, read):
    add(numbered(range(50)), T0)
    add(numbered(range(5)), T0, "few.txt")
    renamed = "name,url\n" + numbered(range(50)).replace("https", "new,https")
    assert not sync.compare(store, read(renamed)).large
    assert not sync.compare(store, read(numbered(range(40)))).large
    assert not sync.compare(store, read(numbered(range(1)), "few.txt")).large
    assert sync.compare(store, read(numbered(range(39)))).large
    assert sync.compare(store, read(numbered(range(100, 200)))).large


def test_two_syncs_at_once_read_as_one(store, read, add):
    for content, now in ((f"{A}\n{B}", T0), (f"url,tier\n{A},slow", T1)):
        for changes in [sync.compare(store, read(content)) for _ in range(2)]:
            sync.add(store, changes, now)
    assert spans(store) == [(A, "standard", T0, T1), (A, "slow", T1, None), (B, "standard", T0, T1)]
    assert scheduled(store) == [A]
    add(C, T2)
    assert scheduled(store) == [C]


def test_a_secret_is_kept_for_the_probe_and_in_no_other_table(store, add, read):
    real = [f"{A}?token=hunter2one", f"{A}?token=hunter2two", "https://me:hunter2three@b.test/"]
    content = f"name,url\n,{real[0]}\nkey hunter2two,{real[1]}\n{real[2]},{real[2]}"
    add(content, T0)
    assert sorted(endpoint.secret_url for endpoint in scheduled_endpoints(store)) == sorted(real)
    assert not add(content, T1).added
    record_scan(store, store, [read(content)], T1, None)
    copied = read("\n".join(scheduled(store)), "copied.txt")
    assert record_scan(store, store, [copied], T1, None) == scheduled_endpoints(store)
    removal.remove(store, removal.find(store, real[0]), T2)
    assert len(scheduled(store)) == 2
    assert "hunter2" in str(store.rows("SELECT * FROM {secrets}.secret_urls"))
    for table in ("listing_spans", "source_events"):
        assert "hunter2" not in str(store.rows("SELECT * FROM {table:Identifier}", table=table))


def test_a_removed_url_leaves_every_source_until_one_is_added_again(store, add):
    add(f"{A}\n{B}", T0, "one.txt")
    add(A, T0, "two.txt")
    removal.remove(store, removal.find(store, "HTTPS://mcp.a.test"), T1)
    assert scheduled(store) == [B]
    add(A, T2, "two.txt")
    assert scheduled(store) == [A, B]


def test_a_scan_is_history_and_leaves_the_schedule_alone(store, add, read):
    add(f"{A}\n{B}", T0)
    sources = [read(f"url,tier\n{A},slow\n{C}?key=hunter2"), read(f"url,provider\n{A},acme", "other.csv")]
    first, second = record_scan(store, store, sources, T0, None)
    assert first == Endpoint(A, None, "mcp.a.test", "acme", "standard")
    assert (second.secret_url, "hunter2" in second.url) == (f"{C}?key=hunter2", False)
    assert scheduled(store) == [A, B]
    assert [url for url, _, added, retired in spans(store) if added == retired] == [A, A, second.url]


@pytest.mark.parametrize(("sample", "count"), [(7, 7), (99, 20)])
def test_a_scan_records_only_its_sample(store, read, sample, count):
    endpoints = record_scan(store, store, [read(numbered(range(20)) * 2)], T0, sample)
    assert len(endpoints) == count
    assert sorted(endpoint.url for endpoint in endpoints) == [span[0] for span in spans(store)]
