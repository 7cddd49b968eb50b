import json

import pytest

from analytics.build.analyze import analyze
from analytics.build.changes import compare
from muster_core.records.check import ToolList
from tests.analytics.history import at, check, table, url, write

DEEP = {
    "deep": True,
    "era": "modern",
    "protocol_version": "2026-07-28",
    "dual_era": True,
    "session_issued": False,
    "framing": "json",
    "described": True,
    "capabilities": ["prompts", "tools"],
    "cache_ttl_ms": 60_000,
    "cache_scope": "public",
    "tool_count": 6,
    "tool_tokens": 1200,
    "mcp_apps": True,
    "auth_kind": "none",
    "platform": "vercel",
    "sdk": "typescript",
    "tls_version": "1.3",
    "certificate_issuer": "Lab CA",
    "ipv6": True,
    "http2": False,
    "working_clients": ["python-2", "typescript-2"],
    "findings": ["found_deep"],
    "certificate_expires_at": at(15),
}


def test_each_dimension_comes_from_the_latest_check_that_observed_it(store):
    oauth = {
        "auth_kind": "oauth",
        "oauth_pkce": True,
        "identity_provider": "idp.com",
        "oauth_registration": False,
        "certificate_expires_at": at(16),
    }
    write(
        store,
        [
            check(url(0), at(), **DEEP),
            check(url(0), at(1), era="modern", findings=["found_today"], sdk="unknown"),
            check(url(0), at(1, 30), "unmeasured"),
            check(url(0) + "/gated", at(1), "gated", **oauth),
            check(url(1), at(-3), **DEEP),
            check(url(1), at(1), "down"),
        ],
    )
    analyze(store)
    query = """
        SELECT dimension, arraySort(groupArray(value)), any(endpoint_total), any(host_total)
        FROM census WHERE day = {day:Date} GROUP BY dimension
    """
    assert {row[0]: row[1:] for row in table(store, query, day=at(1).date())} == {
        "outcome": (["down", "gated", "up"], 3, 2),
        "reason": (["name_not_found"], 1, 1),
        "platform": (["unknown", "vercel"], 3, 2),
        "cdn": (["unknown"], 2, 1),
        "sdk": (["typescript"], 1, 1),
        "tls_version": (["1.3", "unknown"], 2, 1),
        "certificate_issuer": (["Lab CA", "unknown"], 2, 1),
        "ipv6": (["true", "unknown"], 2, 1),
        "http2": (["false", "unknown"], 2, 1),
        "identity_provider": (["idp.com"], 1, 1),
        "clients": (["python-2", "typescript-2"], 1, 1),
        "era": (["modern"], 1, 1),
        "protocol_version": (["2026-07-28"], 1, 1),
        "dual_era": (["true"], 1, 1),
        "session_issued": (["false"], 1, 1),
        "framing": (["json"], 1, 1),
        "capabilities": (["prompts", "tools"], 1, 1),
        "extensions": (["none"], 1, 1),
        "cache_ttl": (["up-to-1m"], 1, 1),
        "cache_scope": (["public"], 1, 1),
        "tool_range": (["6-20"], 1, 1),
        "token_range": (["up-to-5k"], 1, 1),
        "mcp_apps": (["true"], 1, 1),
        "auth_kind": (["none", "oauth"], 2, 1),
        "oauth_pkce": (["true"], 1, 1),
        "oauth_client_id_metadata": (["unknown"], 1, 1),
        "oauth_registration": (["false"], 1, 1),
        "findings": (["found_deep", "found_today", "none"], 2, 1),
        "certificate_expiring": (["false", "true"], 2, 1),
    }


def reviewed(*codes, **fields):
    return {"reviewed": True, "review_findings": [*codes], "findings": [*codes]} | fields


OPEN = {"auth_kind": "none"}
POISONED = reviewed("injection_override", deep=True, tool_hash="a", **OPEN) | {
    "findings": ["found_deep", "injection_override"]
}
OAUTH = reviewed("oauth_no_pkce", outcome="gated", auth_kind="oauth", oauth_pkce=False)
CHANGES = {
    "cured": ([POISONED, reviewed(tool_hash="b", **OPEN)], ("none", None, ["found_deep"])),
    "unreviewed": ([POISONED, OPEN], ("none", None, ["found_deep", "injection_override"])),
    "poisoned": (
        [
            reviewed(deep=True, tool_hash="b"),
            reviewed("injection_override", tool_hash="a"),
            {"outcome": "down"},
        ],
        (None, None, ["injection_override"]),
    ),
    "closed": ([POISONED, OAUTH, {"outcome": "gated"}], ("oauth", False, ["found_deep", "oauth_no_pkce"])),
    "closed, metadata unread": ([OPEN, {"outcome": "gated"}, {"outcome": "down"}], (None, None, [])),
    "opened": ([OAUTH | {"deep": True}, OPEN], ("none", None, [])),
    "opened, then throttled": ([OAUTH, {"findings": ["throttled"]}], (None, None, ["throttled"])),
    "another login": ([OAUTH, reviewed(outcome="gated", auth_kind="basic")], ("basic", None, [])),
}


@pytest.mark.parametrize("days_apart", [0, 1])
def test_what_followed_from_an_earlier_state_is_not_carried_past_a_change(store, days_apart):
    write(
        store,
        [
            check(url(number), at(turn * days_apart, turn * 30), **fields)
            for number, (history, _) in enumerate(CHANGES.values())
            for turn, fields in enumerate(history)
        ],
    )
    analyze(store)
    query = "SELECT url, auth_kind, oauth_pkce, findings FROM census_endpoints ORDER BY day"
    found = {row[0]: row[1:] for row in table(store, query)}
    assert {name: found[url(number)] for number, name in enumerate(CHANGES)} == {
        name: expected for name, (_, expected) in CHANGES.items()
    }


def test_tool_changes_are_found_within_a_day_and_across_days(store):
    lists = {
        "one": [{"name": "gone"}, {"name": "word", "description": "a"}, {"name": "shape", "inputSchema": {}}],
        "two": [
            {"name": "new"},
            {"name": "word", "description": "b"},
            {"name": "shape", "inputSchema": {"a": 1}},
        ],
    }
    store.insert("raw_tool_lists", [ToolList(name, json.dumps(tools)) for name, tools in lists.items()])
    seen = {at(): "one", at(0, 30): None, at(1): "two", at(1, 30): "two", at(1, 60): "lost"}
    write(store, [check(url(0), round, tool_hash=name) for round, name in seen.items()])
    analyze(store, now=at(1, 10))
    analyze(store)
    assert table(store, "SELECT * EXCEPT (day, url, server_version) FROM tool_changes ORDER BY round") == [
        (at(1), "one", "two", True, ["new"], ["gone"], ["word"], ["shape"], False),
        (at(1, 60), "two", "lost", False, [], [], [], [], False),
    ]

    # A list that a worker had no room for comes later. One that cannot be read is not tried for ever.
    before = table(store, "SELECT fingerprint FROM analysed_days ORDER BY day")
    store.insert("raw_tool_lists", [ToolList("lost", json.dumps(lists["two"][1:])), ToolList("odd", "{")])
    assert analyze(store).days == (at(1).date(),)
    assert table(store, "SELECT removed FROM tool_changes WHERE to_hash = 'lost'") == [(["new"],)]
    assert table(store, "SELECT fingerprint FROM analysed_days ORDER BY day") != before
    write(store, [check(url(0), at(1, 90), tool_hash="odd")])
    assert [len(analyze(store).days) for _ in range(2)] == [1, 0]
    assert table(store, "SELECT removed FROM tool_changes WHERE to_hash = 'odd'") == [([],)]


def test_one_change_keeps_few_and_short_names():
    def tools(mark):
        return {f"{number}{mark * 500}": {} for number in range(10_000)}

    change = compare(tools("a"), tools("b"))
    assert [*map(len, change["added"] + change["removed"])] == [128] * 200


def test_a_change_of_digits_alone_is_marked():
    def tools(description):
        return {"search": {"name": "search", "description": description}}

    assert compare(tools("Finds 99 papers"), tools("Finds 1204 papers"))["digits_only"]
    assert not compare(tools("Finds 99 papers"), tools("Finds 99 secrets"))["digits_only"]
    assert not compare(tools("查找一"), tools("查找丁"))["digits_only"]
