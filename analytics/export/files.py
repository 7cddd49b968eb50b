"""Writes one table of the export as CSV or Parquet, and describes the file for `datapackage.json`.

The description follows the Frictionless Data standard. ClickHouse produces the file's bytes, and this module
streams them to disk.
"""

import hashlib
import os
import re
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from clickhouse_connect.driver.binding import format_str

from analytics.export.folder import Resource
from analytics.export.screening import Screen
from analytics.export.spreadsheets import kept_as_text
from analytics.export.tables import MEDIA_TYPES, PROSE, Table
from analytics.privacy.rule import Rule
from analytics.privacy.withholding import public_query, with_functions
from muster_core.store.client import Store, sql

_FORMATS = {"csv": "CSVWithNames", "parquet": "Parquet"}
_SETTINGS = {
    # ClickHouse then reports a failure with an HTTP status, instead of appending it to the file.
    "wait_end_of_query": 1,
    "max_threads": 1,
    "max_block_size": 8192,
    "max_bytes_before_external_sort": 64 << 20,
    "max_bytes_ratio_before_external_sort": 0,
    # These keep memory low, since the merge holds a block and a buffer for each sorted run on disk.
    "prefer_external_sort_block_bytes": 1 << 20,
    "temporary_files_buffer_size": 64 << 10,
    "date_time_output_format": "iso",
    "format_csv_null_representation": "",
    "output_format_json_quote_64bit_integers": 0,
    "output_format_parquet_string_as_string": 1,
    "output_format_parquet_compression_method": "zstd",
    "output_format_parquet_row_group_size": 100_000,
    "output_format_parquet_row_group_size_bytes": 32 << 20,
}
_FIELD_TYPES = {
    "String": "string",
    "Enum": "string",
    "Bool": "boolean",
    "UInt": "integer",
    "Int": "integer",
    "Float": "number",
    "Date": "date",
    "DateTime": "datetime",
    "Array": "array",
    "Map": "object",
}
_GREATEST = 2**63 - 1
_COMMENTS = (
    "SELECT name, comment FROM system.columns WHERE database = currentDatabase() AND table = {view:String}"
)


class _Column(NamedTuple):
    name: str
    type: str
    description: str
    stored: str


# Each table's columns are remembered here. They change only with a release, and finding them costs as much as
# planning the query.
_columns: dict[str, list[_Column]] = {}


class Writer:
    """Writes tables to files, and replaces the names of servers that are private or have opted out.

    The ClickHouse session must have the temporary table `hidden`, which holds those names. To write the
    servers' tool lists it also needs `list_days`, which says in which day's file each list belongs.
    """

    def __init__(self, session: Store, rule: Rule) -> None:
        self._session = session
        self._screen = Screen(session, rule)

    def write(self, table: Table, stem: Path, parameters: dict[str, Any]) -> list[Resource]:
        """Write the table in each of its formats, to `stem` with that format's suffix."""
        parameters = {"dimensions": []} | parameters
        columns = self._describe(table, parameters)
        types = {column.name: column.stored for column in columns}
        rows = self._screen.applied(_query(table), types, PROSE.get(table.name, ()), parameters)
        return [self._write(table, rows, stem.with_suffix(f".{form}"), parameters) for form in table.formats]

    def _write(self, table: Table, rows: str, path: Path, parameters: dict[str, Any]) -> Resource:
        form, columns = path.suffix[1:], _columns[table.name]
        cells = ", ".join(f"{_cell(column, form)} AS `{column.name}`" for column in columns)
        order = ", ".join(f"t.`{name}`" for name in table.key)
        query = with_functions(f"SELECT {cells} FROM (\n{rows}) AS t ORDER BY {order}")
        digest = hashlib.sha256()
        with (
            self._session.client() as client,
            client.raw_stream(self._session.expanded(query), parameters, _SETTINGS, _FORMATS[form]) as reply,
            path.open("wb") as file,
        ):
            while block := cast(BinaryIO, reply).read(1 << 16):
                digest.update(block)
                file.write(block)
            file.flush()
            os.fsync(file.fileno())
        return Resource(
            name=f"{table.name}-{form}",
            # Frictionless verifies the checksum of a Parquet file only if it does not open it as a table.
            type="table" if form == "csv" else "file",
            path=path.name,
            description=table.description,
            format=form,
            mediatype=MEDIA_TYPES[form],
            bytes=path.stat().st_size,
            hash=f"sha256:{digest.hexdigest()}",
            schema={
                "fields": [{"name": c.name, "type": c.type, "description": c.description} for c in columns]
            },
            # Stated, since readers that guess take the apostrophe before a text for a quote.
            dialect={"csv": {"delimiter": ",", "quoteChar": '"'}} if form == "csv" else None,
            encoding="utf-8" if form == "csv" else None,
        )

    def _describe(self, table: Table, parameters: dict[str, Any]) -> list[_Column]:
        if table.name not in _columns:
            comments = {row["name"]: row["comment"] for row in self._session.rows(_COMMENTS, view=table.view)}
            query = f"DESCRIBE (\n{with_functions(_query(table))})"
            _columns[table.name] = [
                _Column(row["name"], _field_type(row["type"]), comments[row["name"]], row["type"])
                for row in self._session.rows(query, **parameters)
            ]
        return _columns[table.name]


def _query(table: Table) -> str:
    return public_query(__package__, table.name, day_listings=sql(__package__, "day_listings"))


def _field_type(stored: str) -> str:
    """Return the type that `datapackage.json` gives a column of this ClickHouse type."""
    return _FIELD_TYPES[re.sub(r"LowCardinality\(|Nullable\(|[\d()].*", "", stored)]


def _cell(column: _Column, form: str) -> str:
    """Return the SQL that converts a column to the form in which the file should hold it.

    Left to itself, ClickHouse may write dates, times and enums to Parquet as bare numbers or bytes.
    """
    value = f"t.`{column.name}`"
    match column.type, form:
        case "string", "csv":
            return kept_as_text(f"toString({value})")
        case "string", _:
            return f"toString({value})"
        case "number", "csv":
            # Readers that guess types would take a column of whole shares for integers.
            return rf"replaceRegexpOne(toString({value}), '^\\d+$', '\\0.0')"
        case ("object", _) | ("array", "csv"):
            return f"toJSONString({value})"
        case "integer", _:
            # The difference of two unsigned numbers wraps round, or overflows.
            return f"toInt64(if({value} > {_GREATEST}, {_GREATEST}, {value}))"
        case "array", _:
            return f"CAST({value}, {format_str(re.sub(r'UInt[0-9]+', 'Int64', column.stored))})"
        case "date", "parquet":
            return f"toDate32({value})"
        case "datetime", "parquet":
            return f"toDateTime64({value}, 6, 'UTC')"
    return value
