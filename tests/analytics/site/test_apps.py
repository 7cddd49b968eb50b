import json

from analytics.build.analyze import analyze
from analytics.privacy.rule import MARK
from analytics.site.server.apps import apps_of
from muster_core.method.apps.results import report_on
from muster_core.rechecks import results
from muster_core.records.check import ToolList
from tests.analytics.history import at, check, listing, url, write
from tests.analytics.site.test_one_server import words
from tests.analytics.site.test_planted_names import NOW, recheck_of

TAGS = {"name": "<b>tags", "inputSchema": {"type": "object", "properties": {"p": {"type": "array"}}}}
SOUND = {"name": "a", "inputSchema": {"type": "object"}, "_meta": {"ui": {"resourceUri": "ui://a"}}}
LISTS = {"faulty": [TAGS] * 7, "sound": [SOUND], "odd": [SOUND | {"description": "\ud800"}]}


def test_the_status_page_and_the_census_give_each_apps_result(store, open_site):
    refused = ["vscode_refuses_tool"]
    seen = {
        "faulty": {"tool_hash": "faulty", "tool_count": 7, "findings": refused},
        "sound": {"tool_hash": "sound", "tool_count": 1},
        "odd": {"tool_hash": "odd", "tool_count": 1},
        "unkept": {"tool_hash": "unkept", "tool_count": 1, "findings": refused},
        "gated": {"outcome": "gated", "auth_kind": "oauth"},
    }
    urls = {name: url(number) for number, name in enumerate(seen)}
    store.insert("listing_spans", [listing(*pair) for pair in urls.items()])
    store.insert("raw_tool_lists", [ToolList(key, json.dumps(tools)) for key, tools in LISTS.items()])
    up = {"outcome": "up", "deep": True, "auth_kind": "none"}
    write(store, [check(urls[name], at(0), **up | seen[name]) for name in seen])
    analyze(store)
    site = open_site(store.url, at(0, 1))
    pages = {name: site.get(f"/status/{name}") for name in seen}
    said = {name: words(page, "apps") for name, page in pages.items()}

    for part in (
        "ChatGPT No known problem",
        "VS Code Known problem An array has no items",
        "And 2 more tools",
    ):
        assert part in said["faulty"]
    assert "&lt;b&gt;tags: inputSchema/properties/p" in said["faulty"] and "Fix: Say what" in said["faulty"]
    assert said["sound"].count("No known problem") == 5 and "MCP Apps" in said["sound"]
    assert "tokens of a model's context" in said["sound"]
    assert "cannot show that a server is safe" in words(pages["sound"], "findings")
    assert "VS Code Known problem" in said["unkept"] and said["unkept"].count("Not known") == 4
    assert "It is not known" in said["gated"] and "It is not known" in said["odd"]

    census = words(site.get("/census"), "apps")
    assert "Among 4 endpoints whose tools were read" in census
    assert "Claude 0 " in census and "VS Code 2 50" in census


def test_a_server_is_not_blamed_for_a_name_that_the_site_withheld():
    schema = {"type": "object", "properties": {MARK: {}}}
    for tool in (SOUND | {"name": MARK}, SOUND | {"inputSchema": schema}):
        assert {app.result for app in apps_of({"a": tool}, {"findings": []}).apps} == {"unknown"}


def test_check_now_gives_each_apps_result_and_the_tokens(store, open_site):
    store.insert("listing_spans", [listing("faulty", url(0))])
    recheck = recheck_of(check(url(0), NOW, tool_count=1, tool_tokens=1234), "text", False)
    said = recheck.checks[0].explanation
    said.apps, said.inventory.tools, said.inventory.tool_list_bytes = report_on([TAGS], []).apps, [TAGS], 99
    results.save(store, [recheck])
    page = open_site(store.url, NOW).get(f"/check/{recheck.id}").text
    for part in ("No known problem", "&lt;b&gt;tags: inputSchema/properties/p", "Fix: Say", "1,234 tokens"):
        assert part in page
