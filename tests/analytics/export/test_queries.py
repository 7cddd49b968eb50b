"""The export alone answers each documented query as the store does."""

import json
import re
from datetime import timedelta
from pathlib import Path

import duckdb
import msgspec
import pytest

from analytics.importing.exports import import_export
from tests.analytics.export.exported import export, fill, other_store, seen
from tests.analytics.history import at, check, listing, url, write
from tests.databases import scratch_store

DOCS = Path(__file__).parents[3] / "docs/reference"
LAST = 8
RAW = "Raw checks"


def queries(page):
    sections = (DOCS / page).read_text().split("\n## ")[1:]
    found = [(text.partition("\n")[0], re.findall(r"```sql\n(.*?)```", text, re.DOTALL)) for text in sections]
    return {
        heading + f" {number}" * bool(number): text
        for heading, texts in found
        for number, text in enumerate(texts)
    }


(_OF_THE_METHOD,) = queries("rules.md").values()
IN_THE_STORE = queries("queries.md") | {
    RAW: _OF_THE_METHOD.replace("now()", f"toDateTime('{at(LAST):%F}', 'UTC')")
}
IN_THE_EXPORT = IN_THE_STORE | queries("export-queries.md")


def varied(store):
    """A death, a birth, a move between eras, a delisting, clones, and a record that is replaced."""
    fill(store)
    checks = []
    for day in range(2, LAST + 1):
        checks += [check(url(6, 1), at(day), "down")]
        checks += [check(url(0), at(day), "down"), check(url(5), at(day), "gated", statuses=[403])]
        for number in (1, 2, 3, 4, *([40] if day > 3 else [])):
            more = {"platform": "vercel" if number % 2 else None, "sdk": "fastmcp", "framing": "json"}
            more |= {"era": "sse"} if number == 3 else {}
            more |= {"tool_hash": "reworded"} if number == 4 else {}
            checks.append(check(url(number), at(day), **seen(url(number), number + 2) | more))
    write(store, checks)
    tools = json.dumps([{"name": "open_True", "description": "Other words"}])
    store.insert("raw_tool_lists", [{"tool_hash": "reworded", "tools": tools}])
    spans = [listing(f"io.x/{n}", url(n), at(-50)) for n in (1, 2, 3)] + [listing("io.x/40", url(40), at(4))]
    spans.append(listing("io.x/dead", url(6, 1), at(2)))
    spans.append(listing("io.x/old", url(41), at(-90), at(-45)))
    store.insert("listing_spans", [msgspec.structs.replace(row, source="registry") for row in spans])
    records = [(row, row.added_at, "active") for row in spans] + [(spans[0], at(5), "deprecated")]
    store.insert(
        "raw_registry_entries",
        [
            {
                "source": "registry",
                "listing": row.listing,
                "seen_at": when,
                "status": status,
                "version": "1.10",
            }
            | {"urls": [row.url], "transports": ["streamable-http"]}
            | {"first_published_at": row.added_at - timedelta(days=40)}
            for row, when, status in records
        ],
    )


@pytest.fixture(scope="module")
def source(clickhouse):
    with scratch_store(f"{clickhouse.write}_queried") as store:
        varied(store)
        yield store


@pytest.fixture(scope="module")
def folder(source, tmp_path_factory):
    path = tmp_path_factory.mktemp("export")
    export(source, path, now=at(LAST + 1))
    return path


@pytest.fixture(scope="module")
def duck(folder):
    with duckdb.connect() as connection:
        connection.execute("SET VARIABLE export = ?", [str(folder)])
        connection.execute((folder / "views.sql").read_text())
        yield connection


def plain(value):
    if isinstance(value, list) and value and isinstance(value[0], tuple):
        value = dict(value)
    if isinstance(value, dict):
        return sorted((key, int(count)) for key, count in value.items())
    if hasattr(value, "timestamp"):
        return value.timestamp()
    return (
        value
        if value is None or isinstance(value, str | list) or hasattr(value, "day")
        else round(float(value), 9)
    )


def comparable(rows):
    """A file's path is opaque in the export."""
    return sorted(
        ([(name, plain(value)) for name, value in row.items() if name != "source"] for row in rows), key=repr
    )


def whole(query):
    """Rows that tie at a limit may be cut differently, and this history is too short for 30 days of death."""
    query = query.replace("<= u.day - 30", "<= u.day - 5").replace(">= 27", ">= 5")
    query = query.replace("latest_day - 30", "latest_day - 5")
    return re.sub(r"LIMIT \d+\n", "", query)


def test_each_query_of_its_own_stands_for_one_of_the_store():
    assert IN_THE_EXPORT.keys() == IN_THE_STORE.keys()


@pytest.mark.parametrize("heading", IN_THE_STORE)
def test_duckdb_gives_the_answer_of_the_store(source, duck, heading):
    found = duck.sql(whole(IN_THE_EXPORT[heading])).to_arrow_table().to_pylist()
    assert comparable(found) == comparable(source.rows(whole(IN_THE_STORE[heading]))) != []


def test_the_history_has_a_birth_a_death_and_a_delisting(duck):
    assert duck.sql("SELECT sum(born), sum(died), sum(delisted) FROM births_and_deaths").fetchall() == [
        (1, 1, 1)
    ]


def test_each_tool_list_that_a_day_refers_to_is_there_once(duck):
    referred = (
        "SELECT tool_hash FROM census_endpoints UNION SELECT unnest([from_hash, to_hash]) FROM tool_changes"
    )
    stored = duck.sql("SELECT tool_hash FROM tool_lists").fetchall()
    assert sorted(stored) == sorted(set(duck.sql(referred).fetchall()) - {(None,)}) != []


def test_an_import_has_the_whole_catalog_and_its_records(source, folder):
    with other_store(source) as other:
        import_export(other, folder)
        for text in (
            "SELECT url, listed_on, delisted_on FROM endpoint_lives",
            "SELECT * FROM registry_records",
        ):
            assert comparable(other.rows(text)) == comparable(source.rows(text)) != [], text
