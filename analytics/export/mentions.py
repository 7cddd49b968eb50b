"""Tells whether a published day shows a newly hidden name, far sooner than writing it again would.

Hiding a name changes only the rows that hold it. So each text of the day is read, whatever its column.
"""

from pathlib import Path

from clickhouse_connect.driver.binding import quote_identifier

from analytics.export.folder import Resource, read_package
from analytics.export.session import load_parquet
from analytics.privacy.withholding import public_query
from muster_core.errors import StoreRefused
from muster_core.store.client import Store

_TEXT = "LowCardinality(String)"
_TEXT_TYPES = {"string": _TEXT, "object": _TEXT, "array": f"Array({_TEXT})"}
# A tool list is withheld with its endpoint, whatever it names.
_NOT_BY_NAME = "tool_lists-parquet"
# A shared word stays in view, but for the rows of a hidden endpoint, which hold its URL.
_SOUGHT = """
CREATE OR REPLACE TEMPORARY TABLE sought ENGINE = Memory AS
SELECT kind, name FROM hidden WHERE kind != 'shared word' AND cityHash64(kind, name) IN wanted_names
"""


def seek(session: Store, digests: set[int]) -> None:
    """Sets the names to look for: the rows of `hidden` that have these digests."""
    session.execute("CREATE OR REPLACE TEMPORARY TABLE wanted_names (digest UInt64) ENGINE = Memory")
    session.insert("wanted_names", [{"digest": digest} for digest in digests])
    session.execute(_SOUGHT)


def is_mentioned(session: Store, revision: Path) -> bool:
    """A file that cannot be read may hold anything."""
    try:
        return any(
            _file_mentions(session, revision / file.path, file)
            for file in read_package(revision).resources
            if file.format == "parquet" and file.name != _NOT_BY_NAME
        )
    except (FileNotFoundError, StoreRefused):
        return True


def _file_mentions(session: Store, path: Path, file: Resource) -> bool:
    types = {quote_identifier(field["name"]): field["type"] for field in file.schema["fields"]}
    if not (texts := {name: kind for name, kind in types.items() if kind in _TEXT_TYPES}):
        return False
    columns = ", ".join(f"{name} {_TEXT_TYPES[kind]}" for name, kind in texts.items())
    cells = " UNION ALL ".join(
        f"SELECT DISTINCT {f'arrayJoin({name})' if kind == 'array' else name} AS cell FROM published_texts"
        for name, kind in texts.items()
    )
    session.execute(
        f"CREATE OR REPLACE TEMPORARY TABLE published_texts ({columns}) ENGINE = MergeTree ORDER BY tuple()"
    )
    load_parquet(session, "published_texts", path)
    return bool(session.value(public_query(__package__, "mentions", cells=cells)))
