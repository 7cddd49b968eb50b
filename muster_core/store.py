"""The one way to ClickHouse, embedded or not. Parameters are bound by the server: `{name:Type}`."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.resources import files
from typing import Any, BinaryIO, Self, cast
from urllib.parse import parse_qsl, unquote, urlsplit

import clickhouse_connect
import msgspec
import urllib3
from clickhouse_connect.driver import Client, httputil
from clickhouse_connect.driver.exceptions import ClickHouseError, OperationalError

from muster_core.errors import StoreAway, StoreRefused
from muster_core.text import printable

_INSERT_SETTINGS = {
    "async_insert": 0,
    "date_time_input_format": "best_effort",
    "input_format_skip_unknown_fields": 0,
    "max_partitions_per_insert_block": 0,
}
_CONNECT_SECONDS = 3

# Failures are raised as errors of ours. The libraries would also print them, with a traceback.
logging.getLogger("clickhouse_connect").setLevel(logging.CRITICAL)
logging.getLogger("urllib3").setLevel(logging.ERROR)


@cache
def sql(package: str, name: str) -> str:
    """The text of `sql/<name>.sql` in a package."""
    return (files(package) / "sql" / f"{name}.sql").read_text(encoding="utf-8")


def statements(script: str) -> list[str]:
    """Split a script at each semicolon that ends a line."""
    return [part for part in re.split(r";[ \t]*$", script, flags=re.MULTILINE) if part.strip()]


def json_lines(records: Iterable[object]) -> bytes:
    return msgspec.json.Encoder().encode_lines(records)


class Store:
    """Connects on first use. Threads may share one; a forked process makes its own."""

    def __init__(self, url: str, *, timeout: float = 600) -> None:
        self.url = url
        self._parts = urlsplit(url)
        self.database = unquote(self._parts.path.strip("/")) or "muster"
        self._timeout = timeout
        self._pool = httputil.get_pool_manager(ca_cert=dict(parse_qsl(self._parts.query)).get("ca_cert"))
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
            return list(client.query(query, parameters).named_results())

    def value(self, query: str, **parameters: Any) -> Any:
        with self.client() as client:
            return client.query(query, parameters).result_rows[0][0]

    def stream(self, query: str, **parameters: Any) -> Iterator[Sequence[Any]]:
        with self.client() as client, client.query_rows_stream(query, parameters) as rows:
            yield from rows

    def execute(self, script: str, **parameters: Any) -> None:
        with self.client() as client:
            for statement in statements(script):
                client.command(statement, parameters)

    def insert(self, table: str, records: Iterable[object]) -> None:
        """Insert structs or dicts whose fields are named as the columns."""
        self.insert_lines(table, json_lines(records))

    def insert_lines(self, table: str, lines: bytes) -> None:
        if lines:
            with self.client() as client:
                client.raw_insert(table, insert_block=lines, settings=_INSERT_SETTINGS, fmt="JSONEachRow")

    def read_only(self, query: str, settings: dict[str, Any]) -> Iterator[bytes]:
        """Someone else's query, as the server formats its result. The server refuses any write."""
        with self.client() as client:
            if client.server_settings["readonly"].value == "0":
                settings = settings | {"readonly": 2}
            with client.raw_stream(query, settings=settings | {"wait_end_of_query": 1}) as reply:
                yield from iter(lambda: cast(BinaryIO, reply).read(1 << 16), b"")

    def create_database(self) -> None:
        with self._errors():
            client = self._connect(database=None)
            parameters = {"name": self.database}
            if not client.command("EXISTS DATABASE {name:Identifier}", parameters):
                client.command("CREATE DATABASE IF NOT EXISTS {name:Identifier}", parameters)

    @contextmanager
    def client(self) -> Iterator[Client]:
        """The library's client, with its errors turned into ours."""
        with self._errors():
            self._client = self._client or self._connect(self.database)
            yield self._client

    def _connect(self, database: str | None) -> Client:
        return clickhouse_connect.get_client(
            interface=self._parts.scheme,
            host=self._parts.netloc.rpartition("@")[2].removesuffix(f":{self._parts.port}"),
            port=self._parts.port,
            username=unquote(self._parts.username or "default"),
            password=unquote(self._parts.password or ""),
            database=database,
            pool_mgr=self._pool,
            connect_timeout=_CONNECT_SECONDS,
            send_receive_timeout=self._timeout,
            query_retries=0,
            autogenerate_session_id=False,
            tz_mode="aware",
        )

    @contextmanager
    def _errors(self) -> Iterator[None]:
        where = self._parts.netloc.rpartition("@")[2]
        try:
            yield
        except (OperationalError, urllib3.exceptions.HTTPError) as error:
            if isinstance(cause := getattr(error.__cause__, "reason", None), urllib3.exceptions.SSLError):
                raise StoreAway(
                    f"Cannot reach ClickHouse at {where} over TLS: {cause}. "
                    "For a private CA, end its URL with ?ca_cert=FILE."
                ) from error
            if isinstance(error.__cause__ or error, urllib3.exceptions.ReadTimeoutError):
                raise StoreAway(
                    f"ClickHouse at {where} did not answer within {self._timeout:g} s. "
                    "Look at its load, and that this is its HTTP port."
                ) from error
            raise StoreAway(
                f"Cannot reach ClickHouse at {where}. Start it, correct MUSTER_CLICKHOUSE_URL "
                "(the HTTP port, often 8123 or 8443), or unset that to use the embedded store."
            ) from error
        except ClickHouseError as error:
            said = re.sub(r"(?s)^.*?DB::Exception: | \(version .*| \(for url .*", "", str(error))
            raise StoreRefused(f"ClickHouse at {where} says: {printable(' '.join(said.split()))}") from error
