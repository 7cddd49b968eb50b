"""Brings a store up to this release's schema, from the numbered files in `migrations/`.

Every statement of a migration can run twice, so one that is interrupted or raced is simply run again.
"""

from importlib.resources import files

from muster_core.errors import MusterError
from muster_core.store import Store

MIGRATIONS = {
    int(path.name.partition("_")[0]): path
    for path in (files("muster_core") / "migrations").iterdir()
    if path.name.endswith(".sql")
}

_LEDGER = """
CREATE TABLE IF NOT EXISTS schema_migrations (version UInt32, applied_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY version
"""


def migrate(store: Store) -> None:
    store.create_database()
    applied = _applied(store)
    for version in sorted(MIGRATIONS.keys() - applied):
        store.execute(_LEDGER)
        store.execute(MIGRATIONS[version].read_text(encoding="utf-8"))
        store.insert("schema_migrations", [{"version": version}])


def require_current(store: Store) -> None:
    """For users who may not migrate."""
    if MIGRATIONS.keys() - _applied(store):
        raise MusterError(
            "The store's schema is older than this release needs. "
            "Run `muster migrate` with the administrator's MUSTER_CLICKHOUSE_URL."
        )


def _applied(store: Store) -> set[int]:
    if not store.value("EXISTS TABLE schema_migrations"):
        return set()
    applied = {row["version"] for row in store.rows("SELECT version FROM schema_migrations")}
    if unknown := applied - MIGRATIONS.keys():
        raise MusterError(
            f"The store has schema version {max(unknown)}, and this release knows up to {max(MIGRATIONS)}. "
            "Upgrade Muster on this machine."
        )
    return applied
