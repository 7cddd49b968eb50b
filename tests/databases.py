from contextlib import contextmanager, suppress
from unittest.mock import patch

from clickhouse_connect.driver.binding import quote_identifier

from muster.local import clickhouse as embedded
from muster_core.errors import StoreRefused
from muster_core.store.client import Store
from muster_core.store.schema import migrate
from muster_core.store.tables import PUBLIC_TABLES

READABLE = ("test", "published", "eventful", "troubled", "of_module")
"""The endings of the databases whose public tables the test server's read-only user may read."""

_SCHEMA = """
SELECT groupArraySorted(1000)(create_table_query),
    (SELECT groupArraySorted(1000)(version) FROM schema_migrations)
FROM system.tables WHERE database IN (currentDatabase(), currentDatabase() || '_secrets')
"""
_FILLED = """
SELECT database, name FROM system.tables
WHERE database IN (currentDatabase(), currentDatabase() || '_secrets')
    AND engine != 'View' AND total_rows > 0 AND name != 'schema_migrations'
"""


def granting_the_reader():
    """Within this context, a server that starts also gives its `reader` the usual grants in `READABLE`.

    The embedded server cannot change a grant while it runs, so these databases are named in advance.
    """
    tables = (f"muster_{ending}.{table}" for ending in READABLE for table in PUBLIC_TABLES)
    grants = "".join(f"<query>GRANT SELECT ON {table}</query>" for table in tables)
    return patch.object(embedded, "_USERS_XML", embedded._USERS_XML.replace("{grants}", "{grants}" + grants))


def as_reader(clickhouse, url):
    """The read-only user's address for a database of the test server. Any other address stays as it is."""
    return url.replace(clickhouse.write, clickhouse.read)


@contextmanager
def scratch_store(url):
    """A store whose two databases are dropped afterwards."""
    with Store(url) as store:
        migrate(store)
        yield store
        _drop(store)


@contextmanager
def reused_store(url):
    """An empty store. Migrating takes a second, so it is kept for the next unless its schema changed."""
    with Store(url) as store:
        migrate(store)
        for table in store.rows(_FILLED):
            store.execute("TRUNCATE TABLE {database:Identifier}.{name:Identifier}", **table)
        schema = store.rows(_SCHEMA)
        try:
            yield store
        finally:
            with Store(url) as after:
                if _schema_of(after) != schema:
                    _drop(after)


def _schema_of(store):
    with suppress(StoreRefused):
        return store.rows(_SCHEMA)


def _drop(store):
    with Store(store.url.rpartition("/")[0] + "/system") as server:
        for name in (store.secrets_database, store.database):
            server.execute(f"DROP DATABASE IF EXISTS {quote_identifier(name)}")


def as_before_the_move(store):
    """Puts a key and a real URL where migration 14 finds them, and has that migration wait."""
    store.execute(
        """
        RENAME TABLE {secrets}.secret_urls TO secret_urls;
        RENAME TABLE {secrets}.masking_keys TO masking_keys;
        DROP DATABASE {secrets} SYNC;
        TRUNCATE TABLE secret_urls;
        TRUNCATE TABLE masking_keys;
        INSERT INTO secret_urls (url, secret_url) VALUES ('masked', 'real');
        INSERT INTO masking_keys (key) VALUES ('ab');
        ALTER TABLE schema_migrations DELETE WHERE version = 14 SETTINGS mutations_sync = 2
        """
    )
