"""Runs queries and inserts on ClickHouse, whether it is the embedded server or the operator's own.

Write query parameters as `{name:Type}`. The server binds them, so their values need no escaping.
"""

import logging
import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from pathlib import Path
from string import Template
from tempfile import SpooledTemporaryFile
from typing import Any, Protocol, Self, cast
from urllib.parse import parse_qsl, unquote, urlsplit

import clickhouse_connect
import msgspec
import urllib3
from clickhouse_connect.driver import Client, httputil
from clickhouse_connect.driver.binding import quote_identifier
from clickhouse_connect.driver.exceptions import ClickHouseError

from muster_core.errors import StoreRefused
from muster_core.store import bell
from muster_core.store.errors import REPLICA_HEADER, refusal, translated
from muster_core.store.tables import SECRET_TABLES

WORKER_TIMEOUT = 10
"""A worker waits this many seconds for ClickHouse before it saves its rows on disk to be sent later."""
_INSERT_SETTINGS = {
    "async_insert": 0,
    "date_time_input_format": "best_effort",
    "input_format_skip_unknown_fields": 0,
    "max_partitions_per_insert_block": 0,
}
_SKIP_BAD_ROWS = {"input_format_allow_errors_ratio": 1}
_CONNECT_SECONDS = 3
_RESULT_BYTES_IN_MEMORY = 64 << 20
_ERROR_BYTES = 32 << 10

# Failures are raised as errors of ours. The libraries would also print them, with a traceback.
logging.getLogger("clickhouse_connect").setLevel(logging.CRITICAL)
logging.getLogger("urllib3").setLevel(logging.ERROR)


@cache
def sql(package: str, name: str, **parts: str) -> str:
    """Return the text of `sql/<name>.sql` in a package, with each `$part` replaced.

    The parts are pasted in as SQL, so they must never come from user input.
    """
    return Template((files(package) / "sql" / f"{name}.sql").read_text("utf-8")).safe_substitute(parts)


def statements(script: str) -> list[str]:
    """Split a script at each semicolon that ends a line."""
    return [part for part in re.split(r";[ \t]*$", script, flags=re.MULTILINE) if part.strip()]


def json_lines(records: Iterable[object]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


class _Pool(urllib3.PoolManager):
    """A connection pool that turns off `wait_end_of_query`, which the client sets even while it connects.

    With that option, ClickHouse buffers the result in a file, and answers 200 with no rows if its disk is
    full.
    """

    def request(self, method: str, url: str, *arguments: Any, **options: Any) -> urllib3.BaseHTTPResponse:
        url = re.sub(r"(?<=[?&]wait_end_of_query=)1", "0", url)
        return super().request(method, url, *arguments, **options)


class RowStore(Protocol):
    """The database operations that a worker needs, to insert rows and to follow the schema's version.

    A remote worker that joined with a token has no access to ClickHouse, so it sends them through the central
    installation's gateway.
    """

    def insert_lines(self, table: str, lines: bytes, *, skip_bad_rows: bool = False) -> None: ...

    def applied_migrations(self) -> set[int]: ...

    def last_write(self) -> int | None: ...


class Store:
    """A connection to Muster's ClickHouse database, which is opened on first use.

    Threads may share a `Store`, but a forked process must create its own.
    """

    def __init__(self, url: str, *, timeout: float = 600) -> None:
        self.url = url
        self._parts = urlsplit(url)
        self.database = unquote(self._parts.path.strip("/")) or "muster"
        self.secrets_database = f"{self.database}_secrets"
        self._timeout = timeout
        self._where = self._parts.netloc.rpartition("@")[2]
        ca_cert = dict(parse_qsl(self._parts.query)).get("ca_cert")
        self._pool = _Pool(**httputil.get_pool_manager_options(ca_cert=ca_cert))
        # Register the pool, so that clickhouse-connect renews its connections from time to time.
        httputil.all_managers[self._pool] = int(time.time())
        self._client: Client | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._pool.clear()
        httputil.all_managers.pop(self._pool, None)

    def rows(self, query: str, **parameters: Any) -> list[dict[str, Any]]:
        with self.client() as client:
            return list(client.query(self.expanded(query), parameters).named_results())

    def value(self, query: str, **parameters: Any) -> Any:
        with self.client() as client:
            return client.query(self.expanded(query), parameters).result_rows[0][0]

    def stream(self, query: str, **parameters: Any) -> Iterator[Sequence[Any]]:
        with self.client() as client, client.query_rows_stream(self.expanded(query), parameters) as rows:
            yield from rows

    def execute(self, script: str, **parameters: Any) -> None:
        with self.writing() as client:
            for statement in statements(script):
                client.command(self.expanded(statement), parameters)

    def expanded(self, query: str) -> str:
        """Replace `{secrets}` in a query with the name of the database that holds secrets.

        The name cannot be a query parameter, because some statements do not accept parameters.
        """
        return query.replace("{secrets}", quote_identifier(self.secrets_database))

    def insert(self, table: str, records: Iterable[object]) -> None:
        """Insert structs or dicts whose fields are named as the columns."""
        self.insert_lines(table, json_lines(records))

    def insert_lines(self, table: str, lines: bytes, *, skip_bad_rows: bool = False) -> None:
        if lines:
            table = self.expanded("{secrets}." + table) if table in SECRET_TABLES else table
            settings = _INSERT_SETTINGS | (_SKIP_BAD_ROWS if skip_bad_rows else {})
            with self.writing() as client:
                client.raw_insert(table, insert_block=lines, settings=settings, fmt="JSONEachRow")

    def read_only(self, query: str, settings: dict[str, Any]) -> Iterator[bytes]:
        """Run a user's query with writing forbidden, and yield the result as the server formats it.

        The whole result is received before any of it is yielded, so a query that fails halfway produces no
        output.
        """
        settings = settings | {"http_write_exception_in_output_format": 0}
        with self.client() as client, SpooledTemporaryFile(_RESULT_BYTES_IN_MEMORY) as result:
            if client.server_settings["readonly"].value == "0":
                settings["readonly"] = 2
            with cast(urllib3.HTTPResponse, client.raw_stream(query, settings=settings)) as reply:
                try:
                    for chunk in reply.stream():
                        result.write(chunk)
                except urllib3.exceptions.ProtocolError as error:
                    # A server that fails in mid-stream writes why, and hangs up.
                    result.seek(max(0, result.tell() - _ERROR_BYTES))
                    if said := re.search(rb"(?s)__exception__\r\n\w+\r\n(.*)\n\d+ \w+\r\n", result.read()):
                        raise refusal(said[1].decode(errors="replace"), self._where) from error
                    raise
            result.seek(0)
            yield from iter(lambda: result.read(1 << 16), b"")

    def applied_migrations(self) -> set[int]:
        query = "SELECT version FROM schema_migrations"
        try:
            rows = self.rows(query)
        except StoreRefused:
            # Another process may have created the table just now, so the refusal need not stand.
            rows = self.rows(query) if self.value("EXISTS TABLE schema_migrations") else []
        return {row["version"] for row in rows}

    def last_write(self) -> int | None:
        """Return a number that changes with every write, or None if only a query can show a write."""
        with self.client() as client:
            return bell.last_rung(path) if (path := _bell_of(client)) else None

    def create_database(self, name: str) -> None:
        with self._errors():
            client = self._connect(database=None)
            if not client.command(f"EXISTS DATABASE {quote_identifier(name)}"):
                client.command(f"CREATE DATABASE IF NOT EXISTS {quote_identifier(name)}")

    @contextmanager
    def client(self) -> Iterator[Client]:
        """Provide the underlying clickhouse-connect client, and turn its errors into `MusterError`s.

        For a write, use `writing` instead, or the roles will learn of the write late.
        """
        with self._errors():
            self._client = self._client or self._connect(self.database)
            yield self._client

    @contextmanager
    def writing(self) -> Iterator[Client]:
        """Provide the client for a write, and then announce the write, even if only a part of it was made."""
        with self.client() as client:
            try:
                yield client
            finally:
                if path := _bell_of(client):
                    bell.ring(path)

    def _connect(self, database: str | None) -> Client:
        return clickhouse_connect.get_client(
            interface=self._parts.scheme,
            host=self._where.removesuffix(f":{self._parts.port}"),
            port=self._parts.port,
            username=unquote(self._parts.username or "default"),
            password=unquote(self._parts.password or ""),
            database=database,
            pool_mgr=self._pool,
            # The same for every role, so that a balancer sends them all to one replica.
            headers={REPLICA_HEADER: "muster"},
            connect_timeout=_CONNECT_SECONDS,
            send_receive_timeout=self._timeout,
            query_retries=0,
            autogenerate_session_id=False,
            tz_mode="aware",
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (ClickHouseError, urllib3.exceptions.HTTPError) as error:
            is_embedded = bool(self._client and _bell_of(self._client))
            raise translated(error, self._where, self._timeout, is_embedded) from error


def _bell_of(client: Client) -> Path | None:
    path = Path(client.server_settings[bell.SETTING].value)
    return path if path.name == bell.FILE_NAME else None
