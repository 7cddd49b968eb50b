"""Brings a store up to this release's schema by running the numbered files in `migrations/`.

Every statement in a migration is safe to run twice, so an interrupted migration is simply run again. A lock
keeps two processes from migrating at the same time.
"""

from importlib.resources import files

from clickhouse_connect.driver.binding import format_str, quote_identifier

from muster_core.catalog.remasking import remask_store
from muster_core.errors import SchemaMismatch, StoreRefused
from muster_core.store.client import RowStore, Store
from muster_core.store.lock import locked
from muster_core.store.one_server import require_one_server
from muster_core.store.view_comments import VIEW_COMMENTS

MIGRATIONS = {
    int(path.name.partition("_")[0]): path
    for path in (files(__package__) / "migrations").iterdir()
    if path.name.endswith(".sql")
}

_LEDGER = """
CREATE TABLE IF NOT EXISTS schema_migrations (version UInt32, applied_at DateTime('UTC') DEFAULT now())
ENGINE = ReplacingMergeTree ORDER BY version
"""

_VIEWS = "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine = 'View'"
_UNCOMMENTED = r"""
WITH columns AS (SELECT table, name, comment FROM system.columns WHERE database = currentDatabase())
SELECT views.name AS view, groupArray((bare.name, source.comment)) AS comments
FROM (
    SELECT name, extract(as_select, 'FROM (?:[^ ]+\\.)?(\\w+)') AS source_table
    FROM system.tables WHERE database = currentDatabase() AND engine = 'View'
) AS views
JOIN columns AS bare ON bare.table = views.name
JOIN columns AS source ON source.table = views.source_table AND source.name = bare.name
WHERE bare.comment = '' AND source.comment != ''
GROUP BY view
"""


def migrate(store: Store) -> None:
    """Create the database if it is missing, and apply the migrations that it lacks."""
    store.create_database(store.database)
    require_one_server(store)
    if not MIGRATIONS.keys() - _applied(store):
        return
    try:
        store.create_database(store.secrets_database)
    except StoreRefused as error:
        if "ACCESS_DENIED" not in str(error):
            raise
        raise SchemaMismatch(
            f"The store is unchanged: upgrading it needs grants on {store.secrets_database}.* for this user. "
            "Load this release's users.xml, as `docker compose up -d --force-recreate` does, and try again."
        ) from error
    if not store.value("EXISTS TABLE analysis_claims"):
        # The lock's table is in this migration, which needs no other.
        store.execute(MIGRATIONS[5].read_text(encoding="utf-8"))
    with locked(store):
        store.execute(_LEDGER)
        pending = MIGRATIONS.keys() - _applied(store)
        for version in sorted(pending):
            store.execute(MIGRATIONS[version].read_text(encoding="utf-8"))
            if version == max(pending):
                _comment_views(store)
                if len(pending) < len(MIGRATIONS):
                    remask_store(store)
            store.insert("schema_migrations", [{"version": version}])


def require_current(store: RowStore) -> None:
    """Raise `SchemaMismatch` unless the store has exactly this release's schema.

    This needs no write access.
    """
    if MIGRATIONS.keys() - _applied(store):
        raise SchemaMismatch(
            "The store's schema is older than this release needs. "
            "Run `muster migrate` with the administrator's MUSTER_CLICKHOUSE_URL."
        )


def _comment_views(store: Store) -> None:
    """Give each public view its comment, and each view's columns the comments of its first source table."""
    for (view,) in list(store.stream(_VIEWS)):
        if comment := VIEW_COMMENTS.get(view):
            store.execute(f"ALTER TABLE {quote_identifier(view)} MODIFY COMMENT {format_str(comment)}")
    # A view of a view gets its comments in a later pass.
    while rows := store.rows(_UNCOMMENTED):
        for row in rows:
            changes = ", ".join(
                f"COMMENT COLUMN {quote_identifier(column)} {format_str(comment)}"
                for column, comment in row["comments"]
            )
            store.execute(f"ALTER TABLE {quote_identifier(row['view'])} {changes}")


def _applied(store: RowStore) -> set[int]:
    """Return the versions of the applied migrations. Raises `SchemaMismatch` if a newer release added any."""
    applied = store.applied_migrations()
    if unknown := applied - MIGRATIONS.keys():
        raise SchemaMismatch(
            f"The store has schema version {max(unknown)}, and this release knows up to {max(MIGRATIONS)}. "
            "Upgrade Muster on this machine."
        )
    return applied
