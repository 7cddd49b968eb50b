"""The deployment's users on a store alone, without the roles."""

import pytest

from muster.local.shared_server import shared_server
from muster_core.errors import SchemaMismatch, StoreRefused
from muster_core.store.client import Store
from muster_core.store.schema import migrate
from tests.databases import as_before_the_move
from tests.deploy.deployment import configure_clickhouse, prepare, variables


def test_with_the_grants_of_the_last_release_nothing_changes_until_they_are_loaded(tmp_path):
    deploy = prepare(tmp_path)
    users, passwords = deploy / "centre/clickhouse/users.xml", variables(deploy / "centre")
    released = users.read_text()

    def server():
        return shared_server(tmp_path / "store", lambda access: configure_clickhouse(tmp_path, access))

    def store_as(user, access):
        return Store(f"http://{user}:{passwords[f'{user.upper()}_PASSWORD']}@127.0.0.1:{access.port}/muster")

    with server() as access, store_as("owner", access) as owner:
        migrate(owner)
        as_before_the_move(owner)

    users.write_text(released.replace("<query>GRANT ALL ON muster_secrets.*</query>", ""))
    with server() as access, store_as("owner", access) as owner:
        with pytest.raises(SchemaMismatch, match=r"unchanged.*GRANT ALL ON muster_secrets\.\*.*restart"):
            migrate(owner)
        assert owner.value("SELECT secret_url FROM secret_urls") == "real"

    users.write_text(released)
    with server() as access, store_as("owner", access) as owner, store_as("reader", access) as reader:
        with pytest.raises(StoreRefused, match="privileges"):
            reader.rows("SELECT * FROM secret_urls")
        migrate(owner)
        assert owner.value("SELECT secret_url FROM {secrets}.secret_urls") == "real"
        with pytest.raises(StoreRefused, match="privileges"):
            reader.rows("SELECT * FROM {secrets}.secret_urls")
