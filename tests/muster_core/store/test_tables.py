from xml.etree import ElementTree

from muster_core.store.tables import INTERNAL_TABLES, PUBLIC_TABLES, SECRET_TABLES
from muster_core.store.view_comments import VIEW_COMMENTS
from tests.deploy.deployment import DEPLOY


def test_every_table_has_one_class(store):
    def tables(database):
        return sorted(name for (name,) in store.stream("SHOW TABLES FROM {name:Identifier}", name=database))

    assert tables(store.database) == sorted(PUBLIC_TABLES + INTERNAL_TABLES)
    assert tables(store.secrets_database) == sorted(SECRET_TABLES)


def test_the_deployed_reader_is_granted_the_public_tables_and_nothing_else():
    grants = ElementTree.parse(DEPLOY / "centre/clickhouse/users.xml").findall("users/reader/grants/*")
    assert [grant.text for grant in grants] == [
        f"GRANT SELECT ON muster.{name}" for name in sorted(PUBLIC_TABLES)
    ]


def test_every_public_view_has_a_comment(store):
    """A new public view needs a line in muster_core/store/view_comments.py."""
    views = "SELECT name, comment FROM system.tables WHERE database = currentDatabase() AND engine = 'View'"
    comments = {name: comment for name, comment in store.stream(views) if name in PUBLIC_TABLES}
    assert comments == VIEW_COMMENTS and all(comments.values())
