"""A small store with one endpoint for each thing that the site must show. Day 3 is its last."""

import json

from analytics.build.analyze import analyze
from muster_core.records.check import ToolList
from tests.analytics.history import at, check, entry, listing, url, write

ROUNDS = [at(day, minute) for day in (0, 1, 3) for minute in range(4)]
NOW = at(3, 4)
LOST = at(1, 1)
"""The round in which every check failed, through our fault."""

STEADY, GATED, DEAD, RECOVERED, SILENT, MOVED_FROM, MOVED_TO = (url(number) for number in range(7))
ODD = "https://odd.example.com//mcp/../a,b?x=1&y=%20'<b>"
HIDDEN = [f"https://h{number}.private-corp.com/mcp" for number in range(3)]
OTHERS = [url(number) for number in range(10, 30)]

MARKUP = '"><script>document.title="owned"</script><img src=x onerror=alert(1)>'
ODD_NAME = f"../{MARKUP}\u202e\x01" + "w" * 200
LISTINGS = [
    ("com.example/steady", STEADY),
    ("gated", GATED),
    ("dead", DEAD),
    ("recovered", RECOVERED),
    ("silent", SILENT),
    ("pair", DEAD),
    ("pair", STEADY),
    ("pair", HIDDEN[0]),
    ("moved", MOVED_TO),
    (ODD_NAME, ODD),
    *(("private-listing", each) for each in HIDDEN),
    *((each, each) for each in OTHERS),
]
SOURCE = "/home/operator/private-list.csv"


def _check(endpoint, start):
    if start == LOST:
        return check(endpoint, start, "down")
    if endpoint == DEAD:
        return check(endpoint, start, "down", reason="redirect", detail="It points to H0.private-corp.com.")
    if (endpoint == RECOVERED and start in ROUNDS[1:3]) or (endpoint in HIDDEN and start in ROUNDS[-2:]):
        return check(endpoint, start, "down", reason="connection_refused")
    if endpoint == GATED:
        return check(
            endpoint,
            start,
            "gated",
            auth_kind="oauth",
            oauth_pkce=True,
            findings=["oauth_issuer_mismatch", "new_code"],
        )
    seen = {
        "era": "handshake",
        "protocol_version": "2025-06-18",
        "total_ms": 120,
        "tool_count": 1,
        "tool_hash": "old",
    }
    if endpoint == STEADY and start >= at(3):
        seen |= {"era": "modern", "protocol_version": "2026-07-28", "tool_count": 2, "tool_hash": "new"}
    if endpoint in HIDDEN:
        seen |= {"described": True, "extensions": ["com.private-corp/pay"], "protocol_version": "private-1"}
    if endpoint == ODD:
        seen |= {"protocol_version": MARKUP, "detail": MARKUP, "tool_hash": "odd"}
        seen |= {"described": True, "capabilities": [MARKUP]}
        if start in ROUNDS[1:3]:
            return check(endpoint, start, "down")
    return check(endpoint, start, **seen)


def fill(store):
    spans = [listing(name, endpoint) for name, endpoint in LISTINGS]
    spans.append(listing("moved", MOVED_FROM, retired_at=at(0, 30)))
    for span in spans:
        span.source = SOURCE
    store.insert("listing_spans", spans)
    search = {"name": "search", "description": "Finds notes."}
    lists = {
        "old": [search],
        "new": [{"name": "delete_all"}, search],
        "odd": [{"name": MARKUP, "description": MARKUP + "\ud800"}, {"name": 5}, "not an object"],
    }
    store.insert("raw_tool_lists", [ToolList(name, json.dumps(tools)) for name, tools in lists.items()])
    checked = {endpoint for _, endpoint in LISTINGS} - {SILENT}
    write(
        store,
        [_check(endpoint, start) for endpoint in checked for start in ROUNDS],
        [entry(SILENT, start) for start in ROUNDS],
    )
    decision = {"round": ROUNDS[0], "region": "a", "discounted": False, "reason": "private-corp.com asked"}
    store.insert("round_decisions", [decision])
    opt_out(store, "private-corp.com")
    analyze(store)


def opt_out(store, target, lifted=False):
    store.insert(
        "raw_opt_outs", [{"target": target, "origin": "operator", "lifted": lifted, "changed_at": NOW}]
    )
