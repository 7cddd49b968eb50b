"""Opens a ClickHouse session with temporary tables of its own, and loads Parquet files into tables."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from muster_core.errors import MusterError
from muster_core.store.client import Store


@contextmanager
def own_session(store: Store) -> Iterator[Store]:
    """Yield a new connection that can hold temporary tables, and drop those tables afterwards."""
    with Store(store.url) as session:
        with session.client() as client:
            client.set_client_setting("session_id", str(uuid.uuid4()))
            client.set_client_setting("session_timeout", 3600)
            client.command("SELECT 1")
            # From here on, a server that does not have this session refuses the query and starts no empty
            # session.
            client.set_client_setting("session_check", 1)
        try:
            yield session
        finally:
            with suppress(MusterError):
                for row in session.rows("SHOW TEMPORARY TABLES"):
                    session.execute("DROP TEMPORARY TABLE {name:Identifier}", name=row["name"])


def load_parquet(store: Store, table: str, path: Path) -> None:
    """Insert a Parquet file into a table. Columns that an older release did not write get their defaults."""
    settings = {"async_insert": 0, "input_format_parquet_allow_missing_columns": 1}
    with store.writing() as client, path.open("rb") as file:
        client.raw_insert(table, insert_block=file, fmt="Parquet", settings=settings)
