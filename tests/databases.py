from contextlib import contextmanager

from clickhouse_connect.driver.binding import quote_identifier

from muster_core.store.client import Store
from muster_core.store.schema import migrate


@contextmanager
def scratch_store(url):
    """A store whose two databases are dropped afterwards."""
    with Store(url) as store:
        migrate(store)
        yield store
        for name in (store.secrets_database, store.database):
            store.execute(f"DROP DATABASE IF EXISTS {quote_identifier(name)}")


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
