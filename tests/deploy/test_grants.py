"""Tests what each ClickHouse user of a deployment may do, without starting any role."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

from analytics.build.analyze import analyze
from analytics.export.daily import DailyExport
from muster.local.shared_server import shared_server
from muster_core.errors import SchemaMismatch, StoreRefused
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from muster_core.store.schema import migrate
from tests.analytics.history import at, check, listing, url, write
from tests.databases import as_before_the_move
from tests.deploy.deployment import CHECKOUT, configure_clickhouse, prepare, variables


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

    users.write_text(re.sub(r"<query>.*muster_secrets.*</query>", "", released))
    with server() as access, store_as("owner", access) as owner:
        with pytest.raises(SchemaMismatch, match=r"unchanged.*grants on muster_secrets\.\*.*force-recreate"):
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

        owner.insert("listing_spans", [listing("wiki", url(0))])
        owner.insert("raw_checks", [check(url(0), at(), address="10.1.2.3")])
        assert reader.rows("SELECT url FROM private_urls") == [{"url": url(0)}]


def test_the_statements_for_a_managed_service_have_nothing_that_it_refuses_and_are_enough(tmp_path):
    centre = prepare(tmp_path) / "centre"
    (line,) = re.findall(r"awk .*", (CHECKOUT / "docs/reference/deploy.md").read_text())
    printed = subprocess.check_output(line, shell=True, cwd=centre, text=True)
    assert not re.search(r"\b(ALL|ENGINE|DISK)\b", printed)

    users = ElementTree.parse(centre / "clickhouse/users.xml")
    for grants in users.iter("grants"):
        grants.clear()
    for statement in printed.splitlines():
        grant, user = statement.removesuffix(";").split(" TO ")
        ElementTree.SubElement(users.find(f"users/{user}/grants"), "query").text = grant
    users.write(centre / "clickhouse/users.xml")
    server = centre / "clickhouse/server.xml"
    server.write_text(server.read_text().replace("engines_require_grant>true", "engines_require_grant>false"))

    with (
        shared_server(tmp_path / "store", lambda access: configure_clickhouse(tmp_path, access)) as access,
        Store(f"http://owner:{variables(centre)['OWNER_PASSWORD']}@127.0.0.1:{access.port}/muster") as owner,
        Store(f"http://127.0.0.1:{access.port}/muster") as stock_user,
    ):
        migrate(owner)
        write(owner, [check(url(0), at())])
        assert analyze(owner).rounds == 1
        assert DailyExport(owner, Settings(home=tmp_path)).catch_up(at(2))
        assert [*(tmp_path / "export").rglob("*.parquet")]
        with pytest.raises(StoreRefused, match="privileges"):
            stock_user.rows("SELECT * FROM raw_checks")
