import json

from analytics.export.tables import CHECKS, TABLES
from muster_core.records.check import FIELDS
from muster_core.records.fields import Export
from tests.analytics.export.exported import all_text, day_folder, export, fill

BOOKKEEPING = {"build", "causes", "day", "inserted_at", "members"}


def test_every_exported_file_and_every_column_of_its_view_has_a_class(store, tmp_path):
    fill(store)
    export(store, tmp_path)
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} == {
        *(f"{table.name}.{form}" for table in TABLES for form in table.formats),
        *(f"{name}_history.{form}" for name in ("bands", "adoption") for form in ("csv", "parquet")),
        *("datapackage.json", "index.json", "latest.json", "README.md", "views.sql", ".lock"),
    }
    resources = json.loads((day_folder(tmp_path) / "datapackage.json").read_text())["resources"]
    published = {one["path"]: {field["name"] for field in one["schema"]["fields"]} for one in resources}
    for table in TABLES:
        left_out = {row["name"] for row in store.rows(f"DESCRIBE {table.view}")} - BOOKKEEPING
        left_out -= published[f"{table.name}.parquet"]
        private = {field.name for field in FIELDS if field.export is Export.NEVER and table is CHECKS}
        assert left_out == private, table.name


def test_a_column_that_nobody_declared_is_not_exported(store, tmp_path):
    fill(store)
    export(store, tmp_path / "before")
    figures = ("rounds", "verdicts", "uptime", "bands", "census", "outages", "incidents", "latency")
    figures += ("census_endpoints", "era_moves", "tool_changes")
    raw = ("checks", "planned_checks", "plans", "tool_lists")
    for table in (*(f"day_{name}" for name in figures), *(f"raw_{name}" for name in raw), "round_decisions"):
        store.execute(f"ALTER TABLE {table} ADD COLUMN novelty String DEFAULT 'undeclared'")
    for view, table in (*((name, f"raw_{name}") for name in raw), ("decisions", "round_decisions")):
        store.execute(f"CREATE OR REPLACE VIEW {view} AS SELECT * FROM {table} FINAL")
    export(store, tmp_path / "after")
    text = all_text(tmp_path / "after")
    assert "open server" in text and "undeclared" not in text
