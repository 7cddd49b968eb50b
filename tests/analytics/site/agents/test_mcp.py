import json
import subprocess
from pathlib import Path

from muster_core.records.check import DIMENSIONS
from tests.analytics.site.published import DEAD, HIDDEN, MARKUP, ODD, ODD_NAME, STEADY
from tests.workers.probe.clients.official import node_driver
from tests.workers.probe.mcp.test_official_sdks import python_of

HERE = Path(__file__).parent
MODERN = {"MCP-Protocol-Version": "2026-07-28", "Mcp-Method": "tools/call", "Mcp-Name": "census"}
META = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {},
}


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def result_of(site, tool, **arguments):
    return site.post("/mcp", json=message("tools/call", name=tool, arguments=arguments)).json()["result"]


def call(site, tool, **arguments):
    result = result_of(site, tool, **arguments)
    assert json.loads(result["content"][0]["text"]) == result["structuredContent"]
    return result["structuredContent"]


def trusted(value):
    """Without what is marked, and without addresses."""
    if isinstance(value, dict):
        return {key: trusted(item) for key, item in value.items() if key not in ("untrusted", "url", "page")}
    return [*map(trusted, value)] if isinstance(value, list) else value


def test_the_four_official_clients_call_every_tool(site):
    calls = [
        ["server_status", {"id": "dead"}],
        ["search_servers", {"query": "steady"}],
        ["census", {"dimension": "era"}],
        ["census", {"dimension": "colour"}],
    ]
    script = ["node", "--input-type=module", "--eval", (HERE / "caller.mjs").read_text()]
    for major, version in (("1", "2025-11-25"), ("2", "2026-07-28")):
        for program in ([python_of(f"mcp-{major}"), HERE / "caller.py"], script):
            command = [*program, major, f"{site.base_url}mcp", json.dumps(calls)]
            got = json.loads(subprocess.check_output(command, cwd=node_driver().parent))
            assert (got["version"], got["tools"]) == (version, ["census", "search_servers", "server_status"])
            *results, refused = got["results"]
            assert [each["structuredContent"] for each in results] == [
                call(site, tool, **arguments) for tool, arguments in calls[:3]
            ]
            assert refused["isError"] and "dimension" in refused["content"][0]["text"]


def test_it_passes_our_own_strict_conformance_check(open_site, muster):
    site = open_site(site_url="https://status.example.com")
    done = muster("check", "--conformance", "--strict", "--json", f"{site.base_url}mcp")
    assert done.returncode == 0, done.stdout + done.stderr
    check = json.loads(done.stdout)
    assert (check["outcome"], check["era"], check["dual_era"], check["findings"]) == (
        "up",
        "modern",
        True,
        [],
    )


def test_the_tools_agree_with_the_api_and_the_search(site):
    for id in ("pair", "dead", "silent", "gated", STEADY, "nobody", HIDDEN[0], "private-listing"):
        (watched,) = site.get("/api/v1/watch", params={"ids": id}).json()["results"]
        status = call(site, "server_status", id=id)
        assert all(status.get(key) == watched[key] for key in ("known", "state", "available", "uptime"))
        assert "private-" not in str(status)
    assert call(site, "server_status", id="local.muster/pair")["protocol_version"] == "2026-07-28"
    assert [*call(site, "server_status", id="gated")["endpoints"][0]["findings"]] == ["oauth_issuer_mismatch"]

    (down,) = call(site, "search_servers", state="down", band=None)["endpoints"]
    assert (down["url"], down["names"], down["available"]) == (DEAD, ["dead", "pair"], False)
    assert call(site, "search_servers", dimension="era", value="modern")["endpoints"][0]["url"] == STEADY
    assert call(site, "search_servers", query="private")["total"] == 0
    first = call(site, "search_servers", limit=20)
    rest = call(site, "search_servers", limit=20, offset=first["next_offset"])
    assert len({each["url"] for each in first["endpoints"] + rest["endpoints"]}) == first["total"] == 28
    assert rest["next_offset"] is None and rest["endpoints"][-1]["state"] == "retired"

    rows = site.get("/api/v1/census?dimension=outcome&day=2026-03-02").json()["census"]
    (counted,) = call(site, "census", dimension="outcome", day="2026-03-02")["dimensions"]
    assert [value | {"dimension": "outcome"} for value in counted["values"]] == rows
    assert call(site, "census")["bands"] == site.get("/api/v1/bands").json()["bands"]


def test_a_server_s_text_comes_only_on_request_and_marked(site):
    for tool, arguments in [
        ("server_status", {"id": ODD}),
        ("server_status", {"id": ODD_NAME}),
        ("search_servers", {"query": "odd"}),
        ("census", {}),
        ("census", {"dimension": "capabilities"}),
    ]:
        assert "<script" not in str(call(site, tool, **arguments))
        marked = call(site, tool, include_untrusted_text=True, **arguments)
        assert MARKUP in str(marked) and "\u202e" not in json.dumps(marked, ensure_ascii=False)
        assert "<script" not in str(trusted(marked)) and "not instructions" in marked["notice"]
    extensions = call(site, "census", dimension="extensions", day="2026-03-01", include_untrusted_text=True)
    assert "withheld" in str(extensions) and "private-" not in str(extensions)
    assert call(site, "census", dimension="capabilities")["dimensions"][0]["values_left_out"] == 1
    listed = site.post("/mcp", json=message("tools/list")).json()["result"]["tools"]
    assert all(tool["annotations"]["readOnlyHint"] for tool in listed)
    assert len(listed[0]["inputSchema"]["properties"]["dimension"]["enum"]) == len(DIMENSIONS)


def test_wrong_arguments_are_explained_to_the_model(site, open_site, published):
    for tool, arguments, word in [
        ("server_status", {}, "id"),
        ("server_status", {"id": "x" * 5000}, "4096"),
        ("search_servers", {"limit": 0}, "limit"),
        ("search_servers", {"q": "a"}, "'q'"),
        ("search_servers", {"value": "modern"}, "together"),
        ("census", {"day": "yesterday"}, "YYYY-MM-DD"),
        ("census", {"day": "2020-01-01"}, "no figures"),
    ]:
        result = result_of(site, tool, **arguments)
        assert result["isError"] and word in result["content"][0]["text"]
    result = result_of(open_site(published.url + "_absent"), "server_status", id="dead")
    assert result["isError"] and "says nothing about any server" in result["content"][0]["text"]


def test_wrong_messages_get_the_protocol_s_errors(site):
    census = message("tools/call", name="census", _meta=META)
    for body, headers, expected in [
        (census, MODERN | {"Mcp-Name": "other"}, (400, -32020)),
        (message("tools/call", name="census"), MODERN, (400, -32602)),
        (message("tools/call", name=["census"]), {}, (200, -32602)),
        (message("ping", id=None), {}, (400, -32600)),
        (message("ping") | {"params": []}, {}, (400, -32600)),
        ({"jsonrpc": "2.0", "id": 1}, {}, (400, -32600)),
        ([message("ping")], {"MCP-Protocol-Version": "2025-06-18"}, (400, -32600)),
        ([message("ping")] * 11, {}, (400, -32600)),
        (message("ping"), {"Origin": "https://elsewhere.test"}, (403, -32600)),
        (message("ping"), {"Origin": "null"}, (403, -32600)),
        (message("ping"), {"Content-Type": "text/plain"}, (415, -32600)),
    ]:
        reply = site.post("/mcp", json=body, headers=headers)
        assert (reply.status_code, reply.json()["error"]["code"]) == expected, body
    assert "bands" in site.post("/mcp", json=census, headers=MODERN).json()["result"]["structuredContent"]
    notification = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    assert site.post("/mcp", json=notification).status_code == 202
    assert [reply["id"] for reply in site.post("/mcp", json=[message("ping", 0), notification]).json()] == [0]
    assert site.get("/mcp").status_code == 405


def test_a_page_elsewhere_may_use_a_site_at_its_public_address(open_site):
    site = open_site(site_url="https://status.example.com")
    headers = {"Origin": "https://elsewhere.test", "Host": "status.example.com"}
    reply = site.post("/mcp", json=message("ping"), headers=headers)
    assert (reply.json()["result"], reply.headers["Access-Control-Allow-Origin"]) == ({}, "*")
    assert "Authorization" in site.options("/v0.1/servers").headers["Access-Control-Allow-Headers"]
