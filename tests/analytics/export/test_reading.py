"""One export, as the programs that people use read it."""

import csv
import json
import re
import shutil
import subprocess
import sys

import msgspec
import pandas
import pytest

from analytics.build.analyze import analyze
from analytics.export.dictionary import dictionary
from analytics.export.folder import read_package
from analytics.export.spreadsheets import kept_as_text
from analytics.importing.exports import import_export
from muster_core.errors import BadInput
from tests.analytics.export.exported import (
    FORMULA,
    day_folder,
    export,
    fill,
    other_store,
    query,
    rebuilt,
    totals,
)
from tests.analytics.history import at, table
from tests.analytics.random_histories import History, analyze_in_two_parts
from tests.databases import scratch_store

DUCKDB_TYPES = {
    "string": "VARCHAR",
    "integer": "BIGINT",
    "number": "DOUBLE",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "datetime": "TIMESTAMP WITH TIME ZONE",
    "array": "[]",
    "object": "VARCHAR",
}


@pytest.fixture(scope="module")
def source(clickhouse):
    with scratch_store(f"{clickhouse.write}_exported") as store:
        fill(store)
        yield store


@pytest.fixture(scope="module")
def folder(source, tmp_path_factory):
    path = tmp_path_factory.mktemp("export")
    export(source, path)
    return path


def test_frictionless_passes_it_and_notices_a_changed_file(folder, tmp_path):
    copy = shutil.copytree(day_folder(folder), tmp_path / "day")
    changed = ["census.csv", "checks.parquet"]

    def invalid():
        command = [sys.executable, "-m", "frictionless", "validate", "--json", "datapackage.json"]
        report = json.loads(subprocess.run(command, cwd=copy, capture_output=True).stdout)
        assert len(report["tasks"]) == len(list(copy.iterdir())) - len(["datapackage.json", "README.md"])
        return [task["place"] for task in report["tasks"] if not task["valid"]]

    assert invalid() == []
    for name in changed:
        (copy / name).write_bytes((copy / name).read_bytes().replace(b"outcome", b"outcomE"))
    assert invalid() == changed


def test_duckdb_and_pandas_find_the_stated_types(folder):
    day = day_folder(folder)
    package = json.loads((day / "datapackage.json").read_text())
    assert package["licenses"] == [{"name": "CC-BY-4.0"}]
    assert package["muster"]["method_version"] == 4
    for resource in package["resources"]:
        if resource["format"] == "parquet" or resource["path"] in ("uptime.csv", "bands.csv", "outages.csv"):
            found = query(f"DESCRIBE FROM '{day / resource['path']}'")
            for field, (name, kind, *_) in zip(resource["schema"]["fields"], found, strict=True):
                assert name == field["name"]
                assert DUCKDB_TYPES[field["type"]] in kind, (resource["path"], name)
                assert not kind.startswith("U"), (resource["path"], name)
                assert field["description"], (resource["path"], name)
    checks = pandas.read_parquet(day / "checks.parquet")
    assert checks["round"].min() == pandas.Timestamp("2026-03-02", tz="UTC")
    assert set(checks["outcome"]) == {"up", "down"}
    uptime = pandas.read_csv(day / "uptime.csv")
    assert [uptime[name].dtype.kind for name in ("passed", "uptime", "provisional")] == ["i", "f", "b"]
    assert query(f"SELECT count(), count(DISTINCT day) FROM '{folder}/bands_history.csv'") == [(6, 2)]
    # Four of the twenty are down when the first day ends, which does not move adoption.
    modern = query(f"SELECT endpoints FROM '{folder}/adoption_history.parquet' WHERE value = 'modern'")
    assert modern == [(20,), (20,)]


def test_a_count_that_falls_has_a_negative_difference(folder):
    adoption = pandas.read_parquet(folder / "adoption_history.parquet")
    assert adoption[adoption["value"] == "up"]["endpoints"][::-1].diff().iloc[-1] == -4
    assert query(f"SELECT min(endpoints - endpoint_total) FROM '{folder}/bands_history.parquet'") == [(-20,)]


def test_a_range_and_a_version_are_marked_as_text_in_csv_only(folder):
    for read, form, mark in ((pandas.read_csv, "csv", "'"), (pandas.read_parquet, "parquet", "")):
        values = set(read(day_folder(folder) / f"census.{form}")["value"])
        assert {f"{mark}1-5", f"{mark}2026-07-28", "modern"} <= values


def test_only_text_that_a_spreadsheet_would_change_is_marked(source):
    changed = ["1-5", "6-20", "2025-06-18", "1.10", "007", "1e5", "3/4", "12:30", "5%", "$5", "(5)", "1,000"]
    changed += ["1234567890123456", "march1", "1-May", "Sep 2", "2025-06-18T10:00:00Z", "#N/A", "5+"]
    changed += ["=1", " +1", "-x", "@x", "\tx", "'quoted"]
    kept = [
        "",
        "0",
        "42",
        "99.9+",
        "95-99.9",
        "under-95",
        "192.0.2.1",
        "TLSv1.3",
        "x402",
        "marketing-1",
        "1.com",
    ]
    text = f"SELECT arrayMap(x -> {kept_as_text('x')}, {{texts:Array(String)}})"
    assert source.value(text, texts=changed + kept) == [f"'{one}" for one in changed] + kept


def test_the_dictionary_explains_each_column_and_the_licence(folder):
    package, text = read_package(day_folder(folder)), (day_folder(folder) / "README.md").read_text()
    for resource in package.resources:
        (section,) = (part for part in text.split("\n## ")[1:] if f"`{resource.path}`" in part)
        assert re.findall(r"^\| `(\w+)`", section, re.M) == [one["name"] for one in resource.schema["fields"]]
    assert "CC-BY-4.0" in text and "No licence" not in text
    assert "No licence is stated" in dictionary(msgspec.structs.replace(package, licenses=[]))


def test_a_formula_stays_text_in_csv_and_exact_in_parquet(folder):
    with (day_folder(folder) / "listings.csv").open(encoding="utf-8") as file:
        assert f"'{FORMULA}" in [row["listing"] for row in csv.DictReader(file)]
    assert FORMULA in set(pandas.read_parquet(day_folder(folder) / "listings.parquet")["listing"])


def test_a_rebuilt_store_has_the_same_figures_and_schedules_nothing(source, folder):
    assert table(source, "SELECT cause FROM rounds WHERE discounted ORDER BY round") == [
        ("region",),
        ("operator",),
    ]
    with rebuilt(source, folder) as other:
        import_export(other, folder)
        import_export(other, day_folder(folder, 0))
        for text in (
            "SELECT day, rounds, fingerprint FROM analysed_days",
            "SELECT * EXCEPT inserted_at FROM checks",
            "SELECT url, listing, added_at FROM listings",
            "SELECT * FROM census",
            "SELECT * FROM endpoint_latency",
            "SELECT * FROM tool_changes",
        ):
            assert sorted(table(other, text), key=repr) == sorted(table(source, text), key=repr) != []
        assert table(other, "SELECT DISTINCT toString(toDate(retired_at)) FROM listings") == [("2026-03-02",)]


def test_a_troubled_history_has_the_same_figures_elsewhere(store, tmp_path):
    """The export's end is no retirement, and its plans say how many tries each round had."""
    analyze_in_two_parts(store, History(3, "ab", [0, 1, 2], 30), 3, at(2))
    assert table(store, "SELECT DISTINCT retired, ended_at IS NULL FROM outages ORDER BY ALL") == [
        (False, False),
        (False, True),
        (True, False),
    ]
    # One of its endpoints has an internal address, and would be exported under an opaque id.
    store.execute("INSERT INTO raw_privacy (url, private, changed_at) SELECT url, false, now() FROM listings")
    export(store, tmp_path, now=at(4))
    with other_store(store) as other:
        assert import_export(other, tmp_path).caveats == []
        analyze(other)
        assert totals(other) == totals(store)
        fingerprints = "SELECT day, fingerprint FROM analysed_days ORDER BY day"
        assert table(other, fingerprints) == table(store, fingerprints)


def test_import_refuses_what_it_cannot_trust_and_stores_nothing(source, folder, store, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")

    def refused(into, path, cause):
        with pytest.raises(BadInput, match=cause):
            import_export(into, path)

    refused(source, copy, "this very store")
    refused(store, tmp_path, "not an export")
    checks = day_folder(copy) / "checks.parquet"
    checks.write_bytes(checks.read_bytes()[:-1])
    refused(store, copy, "checks.parquet does not match its checksum")
    checks.unlink()
    refused(store, copy, "checks.parquet is missing")
    (copy / "index.json").write_text('{"format_version": 3, "days": {}}')
    refused(store, copy, "format 3.*Upgrade")
    (copy / "index.json").write_text("<html>")
    refused(store, copy, "damaged")
    assert table(store, "SELECT 1 FROM checks UNION ALL SELECT 1 FROM listings") == []

    assert "lacks the checks of 2026-03-01" in import_export(store, day_folder(folder)).caveats[0]
    assert store.value("SELECT count() FROM tool_lists") == 4
    with pytest.raises(BadInput, match="another store"):
        export(store, folder)
