"""Unpacks a home that an earlier release wrote, and reads its store and its export."""

import json
import tarfile
from pathlib import Path

import duckdb


def unpacked(commit, folder):
    with tarfile.open(Path(__file__).with_name(f"home-{commit}.tar.xz")) as archive:
        archive.extractall(folder, filter="data")
    return folder


def as_released(home, view):
    """The rows of a view as the release itself printed them."""
    return [json.loads(line) for line in (home / f"{view}.jsonl").read_text().splitlines()]


def as_stored(muster, view):
    answer = muster("sql", f"SELECT * FROM {view}", "--format", "JSONEachRow")
    return [json.loads(line) for line in answer.stdout.splitlines()]


def all_exported(folder):
    """The text of every file of an export, by its path."""
    return {
        str(path): str(duckdb.read_parquet(str(path)).select("CAST(COLUMNS(*) AS TEXT)").fetchall())
        if path.suffix == ".parquet"
        else path.read_text()
        for path in folder.rglob("*")
        if path.is_file()
    }


def exported_checks(folder):
    """How many checks an export holds, and of how many endpoints."""
    return duckdb.sql(
        f"SELECT count(), count(DISTINCT url) FROM '{folder}/days/*/*/checks.parquet'"
    ).fetchall()
