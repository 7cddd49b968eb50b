"""A reader can work out uptime from the export, and can trace a citation through its revisions."""

import json
from datetime import timedelta

import duckdb
import pytest

from analytics.export import publishing
from analytics.importing.exports import import_export
from analytics.report.figures import gather
from muster_core.records.plan import Plan
from tests.analytics.export.exported import (
    SHY,
    day_folder,
    export,
    fill,
    index,
    opt_out,
    other_store,
    query,
    rebuilt,
    totals,
)
from tests.analytics.export.test_queries import IN_THE_EXPORT
from tests.analytics.history import ERROR, UP, at, check, entry, listing, url, write


def described(folder, position=-1):
    return json.loads((day_folder(folder, position) / "datapackage.json").read_text())["muster"]


def answer(folder, text):
    with duckdb.connect() as connection:
        connection.execute("SET VARIABLE export = ?", [str(folder)])
        connection.execute((folder / "views.sql").read_text())
        return connection.execute(text).fetchall()


def test_a_watched_server_s_uptime_follows_from_the_export(store, tmp_path):
    public, private, ordinary = url(0), url(1), url(2)
    store.insert("listing_spans", [listing(one, one) for one in (public, private, ordinary)])
    store.insert("raw_privacy", [{"url": private, "private": True, "changed_at": at()}])
    write(store, [check(one, at()) for one in (public, private, ordinary)])
    start = at(0, 5)
    for seconds, seen in ((30, UP), (21, ERROR), (30, ERROR), (30, UP)):
        store.insert("raw_planned_checks", [entry(one, start) for one in (public, private)])
        store.insert("raw_checks", [check(one, start, **seen) for one in (public, private)])
        closes_at = start + timedelta(seconds=5)
        plan = Plan(round=start, round_seconds=seconds, planned=2, closes_at=closes_at, every=30, tries=1)
        store.insert("raw_plans", [plan])
        start += timedelta(seconds=seconds)
    export(store, tmp_path)

    worked_out = dict(answer(tmp_path, IN_THE_EXPORT["Uptime from the verdicts"]))
    assert worked_out == dict(answer(tmp_path, "SELECT url, uptime FROM uptime_30d"))
    assert sorted(worked_out.values()) == [120 / 171, 120 / 171, 1]
    named = answer(tmp_path, "SELECT url FROM verdicts UNION SELECT url FROM endpoint_latency")
    assert {one for (one,) in named} == set(worked_out) > {public, ordinary} and private not in worked_out
    with rebuilt(store, tmp_path) as other:
        assert totals(other) == totals(store)


def test_a_citation_outlasts_an_opt_out_and_can_be_traced_after_the_figures_change(store, tmp_path):
    fill(store)
    export(store, tmp_path)
    first = gather(store)
    assert described(tmp_path)["citation"] == first["citation"]
    assert first["citation"].endswith(f"2026-03-02. Method 4, data ID {first['data_id']}.")
    assert first["citation"] in (day_folder(tmp_path) / "README.md").read_text()

    def versions():
        changes = day_folder(tmp_path, 0) / "tool_changes.parquet"
        return {version for (version,) in query(f"SELECT server_version FROM '{changes}'")}

    assert versions() == {"open 1", "shy 1"}
    opt_out(store, "shy-corp.com", "https://shared.p50.com/shy-path")
    export(store, tmp_path)
    assert versions() == {"open 1", None}
    assert (described(tmp_path)["revision"], described(tmp_path)["citation"]) == (2, first["citation"])
    with rebuilt(store, tmp_path) as other:
        assert gather(other)["citation"] == first["citation"]

    write(store, [check(SHY, at(1, 120), "down")])
    export(store, tmp_path)
    now = described(tmp_path)
    assert now["data_id"] == index(tmp_path)["days"][-1]["data_id"] == gather(store)["data_id"]
    assert now["data_id"] != first["data_id"]
    assert [(one["revision"], one["data_id"]) for one in now["replaces"]] == [
        (1, first["data_id"]),
        (2, first["data_id"]),
    ]


def test_days_that_lack_a_table_still_import_and_are_revised(store, tmp_path):
    store.insert("listing_spans", [listing("a", url(0))])
    write(store, [check(url(0), at(day)) for day in (0, 1)])
    with pytest.MonkeyPatch.context() as older:
        tables = [table for table in publishing.TABLES if table.name not in ("verdicts", "endpoint_latency")]
        older.setattr(publishing, "TABLES", tables)
        older.setattr(publishing, "data_id", lambda *_: None)
        export(store, tmp_path)
    with other_store(store) as other:
        assert len(import_export(other, tmp_path).days) == 2

    days = "SELECT count(DISTINCT day) FROM verdicts JOIN endpoint_latency USING (day)"
    assert export(store, tmp_path, only=at(1).date()) == [(2, 2, ["format"])]
    assert answer(tmp_path, days) == [(1,)]
    assert export(store, tmp_path) == [(1, 2, ["format"])]
    assert answer(tmp_path, days) == [(2,)]
