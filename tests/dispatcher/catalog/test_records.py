import json
from datetime import UTC, datetime

import pytest

from dispatcher.catalog.endpoints import record_scan
from dispatcher.catalog.sources.entry_masking import EntryMask
from dispatcher.catalog.sources.records import MAX_ENTRY_BYTES, OFFICIAL_META
from muster_core.catalog.masking import mask_url
from tests.analytics.history import at, table
from tests.dispatcher.catalog.loopback_registry import row

KEY = "Zq8xT3vB9kLm2Wp7Rd4Y"
URL = "https://a.test/mcp"


def entry(
    name="a", *remotes, published="2026-01-05T10:00:00.123456Z", status="active", latest=True, **server
):
    made = row(name, *(remotes or [URL]), status=status, latest=latest)
    made["server"] |= server
    made["_meta"][OFFICIAL_META] |= {"publishedAt": published, "updatedAt": published}
    return made


def reply(*entries):
    return json.dumps({"servers": entries})


def test_a_record_is_kept_whole_and_a_change_adds_one(store, add):
    both = [URL, {"type": "streamable-http", "url": URL}, "https://{tenant}.a.test/"]
    first = entry("a", *both, repository={"url": "https://code.test/a"}, unheard_of={"é": [1.5, None]})
    older = entry(published="2025-11-01T00:00:00Z", latest=False)
    written = set()
    for day in (0, 1):
        add(reply(first, older, entry("never listed", status="deleted")), at(day))
        written.add(store.value("SELECT max(inserted_at) FROM raw_registry_entries"))
    assert len(written) == 1
    assert [json.loads(kept) for (kept,) in table(store, "SELECT entry FROM registry_entries")] == [first]
    published, earliest = datetime(2026, 1, 5, 10, 0, 0, 123000, UTC), datetime(2025, 11, 1, tzinfo=UTC)
    assert table(store, "SELECT * EXCEPT source FROM registry_records ORDER BY transport") == [
        (
            "a",
            URL,
            transport,
            at(),
            None,
            "1.0.0",
            "active",
            published,
            published,
            earliest,
            "https://code.test/a",
        )
        for transport in ("sse", "streamable-http")
    ]

    add(reply(entry(version="2", description="one")), at(2))
    add(reply(entry(version="2", description="two")), at(3))
    assert (
        store.value("SELECT JSONExtractString(entry, 'server', 'description') FROM registry_entries") == "two"
    )
    add(reply(entry(version="2", status="deleted"), entry("b", "https://b.test/")), at(4))
    history = """
        SELECT DISTINCT seen_at, replaced_at, version, status, first_published_at
        FROM registry_records WHERE listing = 'a' ORDER BY seen_at
    """
    assert table(store, history) == [
        (at(0), at(2), "1.0.0", "active", earliest),
        (at(2), at(4), "2", "active", earliest),
        (at(4), None, "2", "deleted", earliest),
    ]


def test_odd_details_cost_no_listing_and_no_secret_is_kept(store, add, read):
    secret_url = f"https://k.test/s/{KEY}/mcp?token=hunter22"
    deep = json.loads("[" * 600 + "]" * 600)
    content = reply(
        entry("odd", {"url": URL, "type": 7}, published="0001-01-01T00:00:00Z", version=2, repository="x"),
        entry("large", description="x" * MAX_ENTRY_BYTES, published="yesterday"),
        entry("nested", more=deep, published=5),
        entry(
            "secret",
            secret_url,
            description="Log in with hunter22",
            repository={"url": "https://me:hunter22@code.test/"},
        ),
    )
    assert len(add(content, at()).added) == 4
    record_scan(store, store, [read(content)], at())
    query = """
        SELECT DISTINCT listing, transports, version, published_at IS NULL, entry IS NULL
        FROM registry_entries ORDER BY listing
    """
    assert table(store, query) == [
        ("large", ["sse"], "1.0.0", True, True),
        ("nested", ["sse"], "1.0.0", True, True),
        ("odd", ["unknown"], None, True, False),
        ("secret", ["sse"], "1.0.0", False, False),
    ]
    assert store.value("SELECT count() FROM registry_records JOIN listings USING (source, listing, url)") == 8
    kept = str(store.rows("SELECT * FROM raw_registry_entries"))
    assert KEY not in kept and "hunter22" not in kept
    assert store.value("SELECT min(position(entry, urls[1])) FROM registry_entries") > 0


def test_a_scan_records_only_what_it_takes(store, read):
    store.insert("raw_opt_outs", [{"target": "shy.test", "origin": "operator", "changed_at": at()}])
    shy = "https://shy.test/mcp"
    record_scan(store, store, [read(reply(entry("a", URL, shy), entry("b", shy)))], at())
    assert table(store, "SELECT listing, url FROM registry_records") == [("a", URL)]


@pytest.mark.parametrize(
    "value",
    [
        {"name": "Authorization", "value": "Bearer {token}", "isSecret": True},
        {"name": "Authorization", "value": "App {API_KEY}"},
        {"name": "MAX_TOKENS", "default": "4096"},
        {"name": "JWT_ALGORITHM", "default": "HS256", "choices": ["HS256", "HS512"]},
        {"url": "https://{tenant}.a.test/mcp?api_key={key}"},
        {"fileSha256": "fe33" * 16, "authorizationUrl": "https://a.test/authorize"},
    ],
)
def test_what_is_no_secret_stays(value):
    assert EntryMask([], mask_url).of(value) == value


@pytest.mark.parametrize(
    "value",
    [
        {"name": "Authorization", "value": "Bearer hunter22"},
        {"name": "X-Team", "value": "hunter22 {team}", "isSecret": True},
        {"name": "X-Team", "choices": ["hunter22"], "isSecret": True},
        {"name": "--password", "default": "hunter22"},
        {"name": "Cookie", "value": "a=hunter22"},
        {"variables": {"api_key": {"default": "hunter22"}}},
        {"_meta": {"com.vendor": {"clientSecret": "hunter22"}}},
        {"name": "DATABASE_URL", "default": "postgres://me:hunter22@db.test/x"},
        {"url": "https://{tenant}.a.test/mcp?token=hunter22"},
        {"description": f"Try it with {KEY}."},
        {KEY: 1},
    ],
)
def test_a_secret_is_masked_wherever_it_stands(value):
    masked = str(EntryMask([], mask_url).of(value))
    assert "masked" in masked and "hunter22" not in masked and KEY not in masked
