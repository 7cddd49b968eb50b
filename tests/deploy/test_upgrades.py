from concurrent.futures import ThreadPoolExecutor

import pytest

from muster_core.errors import SchemaMismatch
from muster_core.store.client import Store
from muster_core.store.schema import MIGRATIONS, migrate, require_current
from tests.databases import scratch_store

COLUMNS = (
    "SELECT table, name, type, comment FROM system.columns WHERE database = currentDatabase() ORDER BY ALL"
)


def test_migrations_at_once_and_again_give_the_schema_of_a_single_run(store):
    def migrate_alone(_):
        with Store(f"{store.url}_raced") as own:
            migrate(own)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(migrate_alone, range(4)))
    with scratch_store(f"{store.url}_raced") as raced:
        assert raced.rows(COLUMNS) == store.rows(COLUMNS)
        raced.insert("region_events", [{"region": "kept"}])
        raced.execute("TRUNCATE TABLE schema_migrations")
        with pytest.raises(SchemaMismatch, match="Run `muster migrate`"):
            require_current(raced)
        migrate(raced)
        require_current(raced)
        assert raced.rows(COLUMNS) == store.rows(COLUMNS)
        assert raced.value("SELECT region FROM region_events") == "kept"


@pytest.mark.parametrize("command", ["migrate", "analytics", "report"])
def test_a_command_does_not_start_on_a_newer_schema(store, muster, command):
    store.insert("schema_migrations", [{"version": max(MIGRATIONS) + 1}])
    done = muster(command, clickhouse_url=store.url)
    assert done.returncode == 1 and "Upgrade Muster" in done.stderr
