"""A connection with temporary tables of its own, and the way that files get into a table."""

import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from muster_core.errors import MusterError
from muster_core.store.client import Store


@contextmanager
def own_session(store: Store) -> Iterator[Store]:
    with Store(store.url) as session:
        with session.client() as client:
            client.set_client_setting("session_id", str(uuid.uuid4()))
            client.set_client_setting("session_timeout", 3600)
            client.command("SELECT 1")
            # From here on a server without this session refuses, and does not begin an empty one.
            client.set_client_setting("session_check", 1)
        try:
            yield session
        finally:
            with suppress(MusterError):
                for row in session.rows("SHOW TEMPORARY TABLES"):
                    session.execute("DROP TEMPORARY TABLE {name:Identifier}", name=row["name"])


def load_parquet(store: Store, table: str, path: Path) -> None:
    """An older release's file lacks the newer columns."""
    settings = {"async_insert": 0, "input_format_parquet_allow_missing_columns": 1}
    with store.client() as client, path.open("rb") as file:
        client.raw_insert(table, insert_block=file, fmt="Parquet", settings=settings)
