import json

import pytest

from analytics.site.app import create_app
from analytics.site.cache import SiteCache
from muster.local.clickhouse import embedded_store
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store

HEADER = "name,url,oauth_client_id,oauth_client_secret,oauth_token_url,health_tool,health_arguments,regions"
PAGES = ["/", "/search", "/feed", "/incidents", "/api/v1/census", "/v0.1/servers"]


@pytest.mark.service
def test_a_fleet_logs_in_from_the_right_regions_and_publishes_none_of_it(own, muster, tmp_path, monkeypatch):
    monkeypatch.setenv("OWN_KEY", "first-key-0001")
    config = {"mcpServers": {"own-config": {"url": f"{own.mcp}/mcp?a", "headers": {"X-Key": "${OWN_KEY}"}}}}
    (tmp_path / ".mcp.json").write_text(json.dumps(config))
    (tmp_path / "own.csv").write_text(f"""{HEADER}
own-oauth,{own.mcp}/mcp?b,monitor,{own.secret},{own.url}/token,ping_backend,"{{""table"": ""users""}}",
own-revoked,{own.mcp}/mcp?key=revoked-key-0002,,,,,,b
""")
    fleet = {"allow_networks": "127.0.0.1/32", "check_timeout": 8, "host_rate": 20, "concurrency": 1}
    ran = muster("up", ".mcp.json", "own.csv", "--regions", "a,b", "--rounds", 1, site_port=0, **fleet)
    assert ran.returncode == 0, ran.stderr
    assert (own.issued, own.calls) == (1, ["users"])

    home = tmp_path / "home"
    written = ran.stdout + ran.stderr + "".join(log.read_text() for log in home.rglob("*.log"))
    assert not [one for one in ("first-key", "revoked-key", own.secret, *own.tokens) if one in written]
    assert (home / "catalog-snapshot.v1.json").stat().st_mode & 0o077 == 0
    with embedded_store(home) as urls, Store(urls.read) as store:
        verdicts = (
            "SELECT listing, groupArray(toString(verdict)) FROM verdicts JOIN listings USING url GROUP BY 1"
        )
        passes = {"own-config": ["pass"], "own-oauth": ["pass"]}
        assert dict(store.stream(verdicts)) == passes | {"own-revoked": ["fail"]}
        refused = "SELECT DISTINCT region, reason FROM checks WHERE outcome != 'up'"
        assert store.rows(refused) == [{"region": "b", "reason": "credentials_refused"}]

        for site_url, shown in (("", True), ("https://status.test", False)):
            site = create_app(Settings(home=home, site_url=site_url), SiteCache(store)).test_client()
            call = {"name": "search_servers", "arguments": {"query": "own"}}
            asked = site.post(
                "/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            )
            assert (site.get("/status/own-oauth").status_code == 200) == shown
            assert ("own-oauth" in asked.text) == shown
            assert any("own-" in site.get(page).text for page in PAGES) == shown
