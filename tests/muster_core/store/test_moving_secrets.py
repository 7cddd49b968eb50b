"""The migration that gives secrets a database of their own."""

from concurrent.futures import ThreadPoolExecutor
from urllib.parse import quote

import pytest

from muster_core.catalog.listing import masking_key
from muster_core.errors import StoreRefused
from muster_core.store.client import Store, statements
from muster_core.store.schema import MIGRATIONS, migrate, require_current
from tests.databases import as_before_the_move, scratch_store

MOVE = statements(MIGRATIONS[14].read_text())


def assert_moved(store):
    require_current(store)
    assert masking_key(store) == b"\xab"
    assert store.rows("SELECT url, secret_url FROM {secrets}.secret_urls FINAL") == [
        {"url": "masked", "secret_url": "real"}
    ]
    assert not store.value("EXISTS TABLE secret_urls") and not store.value("EXISTS TABLE masking_keys")


def test_it_can_be_interrupted_after_any_statement_and_repeated(store):
    for done in range(len(MOVE) + 1):
        as_before_the_move(store)
        store.create_database(store.secrets_database)
        for statement in MOVE[:done]:
            store.execute(statement)
        migrate(store)
        assert_moved(store)
    store.execute("TRUNCATE TABLE schema_migrations")
    migrate(store)
    assert_moved(store)


def test_it_can_be_raced_in_a_database_of_any_name(store):
    def migrate_alone(url):
        with Store(url) as own:
            migrate(own)

    with scratch_store(store.url + quote("-o`d d.ü")) as odd, ThreadPoolExecutor(3) as pool:
        as_before_the_move(odd)
        list(pool.map(migrate_alone, [odd.url] * 3))
        assert_moved(odd)
        odd.insert("secret_urls", [{"url": "later"}])
        assert odd.value("SELECT count() FROM {secrets}.secret_urls") == 2


def test_a_secret_that_an_older_role_writes_meanwhile_is_not_dropped(store):
    as_before_the_move(store)
    store.create_database(store.secrets_database)
    for statement in MOVE[:-1]:
        store.execute(statement)
    store.execute("INSERT INTO secret_urls (url) VALUES ('late')")
    with pytest.raises(StoreRefused, match="TABLE_NOT_EMPTY"):
        store.execute(MOVE[-1])
    migrate(store)
    assert store.value("SELECT uniqExact(url) FROM {secrets}.secret_urls") == 2


def test_a_dry_run_asks_for_the_upgrade_and_does_not_make_it(store, muster):
    as_before_the_move(store)
    done = muster("targets", "add", "--dry-run", "-", stdin="https://a.test/mcp", clickhouse_url=store.url)
    assert done.returncode == 1 and "Run `muster migrate`" in done.stderr
    assert not store.value("EXISTS DATABASE {secrets}")
