import json
from datetime import timedelta

from analytics.build.analyze import analyze
from analytics.events.sending import Messenger
from muster_core.runtime.settings import Settings
from tests.analytics.history import (
    ERROR,
    NO_NAME,
    UP,
    at,
    check,
    half_hours,
    listing,
    table,
    tried,
    url,
    write,
)

HOSTILE = "<!channel> & <https://evil.example|click>\n"


def hook(store, receiver, listings, began):
    webhook = Messenger(store, Settings(webhook_url=receiver.url, webhook_listings=listings))
    webhook.send_due(began)
    return webhook


def rounds(endpoint, outcomes, first=0):
    """A round every 30 minutes, + for up and - for down."""
    return [
        check(endpoint, at(0, 30 * number), "up" if sign == "+" else "down")
        for number, sign in enumerate(outcomes, first)
    ]


def told(receiver):
    return [(post["event"], post["url"]) for post in receiver.posts]


def test_each_kind_is_sent_once_for_chosen_listings(store, receiver):
    store.insert(
        "listing_spans", [listing(name, url(n)) for n, name in enumerate(["mine", "b", "c", "d", "mine"])]
    )
    tools = {"0": [{"name": "a"}], "1": [{"name": HOSTILE}]}
    tools |= {f"count{n}": [{"name": "a", "description": f"{n} files"}] for n in range(4)}
    store.insert("raw_tool_lists", [{"tool_hash": key, "tools": json.dumps(t)} for key, t in tools.items()])
    choices = "mine, HTTPS://H0.p1.com:443/mcp,d"
    webhook = hook(store, receiver, choices, at(0, -1))
    checks = rounds(url(0), "+--+") + rounds(url(2), "+--+") + rounds(url(4), "+-+-")
    for n in range(4):
        checks.append(check(url(1), at(0, 30 * n), tool_hash=str(int(n > 1)), certificate_expires_at=at(10)))
        checks.append(check(url(3), at(0, 30 * n), tool_hash=f"count{n}", certificate_expires_at=at(60)))
    write(store, checks)
    analyze(store)

    assert webhook.send_due(at(0, 120)) == 5
    assert told(receiver) == [
        ("outage", url(0)),
        ("tool_change", url(3)),
        ("tool_change", url(1)),
        ("recovery", url(0)),
        ("certificate_expiring", url(1)),
    ]
    outage, _, change, recovery, certificate = receiver.posts
    assert outage["details"] == {"started_at": "2026-03-01T00:30:00Z", "reason": "name_not_found"}
    said = f"Recovery: mine ({url(0)}) has been back since 2026-03-01 01:30 UTC, after 60 minutes."
    assert recovery["text"] == said
    assert certificate["details"] == {"expires_at": "2026-03-11T00:00:00Z"}
    assert change["details"]["added"] == [HOSTILE]
    assert "&lt;!channel&gt; &amp; &lt;https://evil.example|click&gt;\\n" in change["text"]
    assert change["mrkdwn"] is False

    hook(store, receiver, choices, at(0, 121))
    assert len(receiver.posts) == 5


def test_a_counter_in_the_tools_hides_no_changed_account_number(store, receiver):
    store.insert("listing_spans", [listing("bank", url(0))])
    accounts = [111, 111, 111, 222, 222, 333, 333]
    for n, account in enumerate(accounts):
        tools = [
            {"name": "count", "description": f"{n} files"},
            {"name": "pay", "description": f"To {account}"},
        ]
        store.insert("raw_tool_lists", [{"tool_hash": f"list{n}", "tools": json.dumps(tools)}])
    webhook = hook(store, receiver, "bank", at(0, -1))
    write(store, [check(url(0), at(0, 30 * n), tool_hash=f"list{n}") for n in range(len(accounts))])
    analyze(store)

    sent = [webhook.send_due(now) for now in (at(0, 210), at(0, 900), at(1, 1), at(1, 900), at(2, 1))]
    assert sent == [2, 0, 1, 0, 0]
    assert [
        [(field["old"], field["new"]) for tool in post["details"]["tools"] for field in tool["fields"]]
        for post in receiver.posts
    ] == [
        [("0 files", "1 files")],
        [("1 files", "3 files"), ("To 111", "To 222")],
        [("3 files", "6 files"), ("To 222", "To 333")],
    ]


def test_history_and_discounted_rounds_are_not_sent(store, receiver):
    urls = [url(n) for n in range(12)]
    store.insert("listing_spans", [listing(u, u) for u in urls])
    before = {url(0): "+--+", url(1): "++--", url(2): "+++-"}
    write(store, [c for u in urls for c in rounds(u, before.get(u, "++++"))])
    webhook = hook(store, receiver, "*", at(0, 100))
    # Two rounds in which our own network is away, and then a good one.
    write(store, [c for u in urls for c in rounds(u, "---" if u == url(2) else "--+", first=4)])
    analyze(store)
    assert table(store, "SELECT countIf(discounted) FROM rounds") == [(2,)]

    webhook.send_due(at(0, 200))
    assert told(receiver) == [("outage", url(2)), ("discount", ""), ("reachable", ""), ("recovery", url(1))]
    assert receiver.posts[1]["details"] == {
        "region": "a",
        "cause": "region",
        "providers": 10,
        "dropouts": 10,
        "unwitnessed": 0,
        "unreachable": True,
        "regions": ["a"],
        "servers": 12,
        "reached": 0,
    }
    assert receiver.posts[1]["text"].startswith('None of your 12 servers can be reached from "a". Either all')
    assert receiver.posts[2]["text"] == "Servers are measured again: 11 of 12 passed their first check."


def test_the_fleets_troubles_are_sent_once_for_each_spell_whatever_the_listings(store, receiver):
    store.insert("listing_spans", [listing("mine", url(0))])
    webhook = hook(store, receiver, "", at(0, -1))
    write(store, [*tried([url(0)], half_hours(6), lambda _, n: NO_NAME if n in (1, 2, 4) else UP)], tries=3)
    analyze(store)
    webhook.send_due(at(0, 200))
    webhook.send_due(at(0, 300))
    assert [(post["event"], post["at"], post["url"], post["listings"]) for post in receiver.posts] == [
        (event, f"2026-03-01T{time}:00Z", "", [])
        for event, time in zip(
            ["no_witness", "reachable"] * 2, ["00:30", "01:30", "02:00", "02:30"], strict=True
        )
    ]
    assert receiver.posts[0]["text"].startswith('Your server cannot be reached from "a". Either it is down')


def test_a_shared_outage_is_sent_and_a_retirement_is_no_recovery(store, receiver):
    urls = [url(n) for n in range(20)]
    store.insert(
        "listing_spans", [listing(u, u, retired_at=at(0, 70) if u == url(0) else None) for u in urls]
    )
    store.insert("listing_spans", [listing("listed again, and so watched", url(0), at(0, 100))])
    webhook = hook(store, receiver, "*", at(0, -1))
    checks = [*tried(urls, half_hours(3), lambda u, n: ERROR if n and u in urls[:10] else UP)]
    write(store, checks + [check(u, at(0, 90)) for u in urls[1:]], tries=3)
    analyze(store)
    webhook.send_due(at(0, 200))
    assert sorted(told(receiver)) == [("outage", u) for u in urls[:10]] + [
        ("recovery", u) for u in urls[1:10]
    ]


def test_retries_keep_the_id_and_the_order(store, receiver, caplog):
    store.insert("listing_spans", [listing(url(n), url(n)) for n in range(3)])
    webhook = hook(store, receiver, "*", at(0, -1))
    write(store, rounds(url(0), "--++++") + rounds(url(1), "+--+++") + rounds(url(2), "++++--"))
    analyze(store)

    def posts_after(seconds, answer):
        receiver.answer, before = answer, len(receiver.posts)
        webhook.send_due(at(0, 200) + timedelta(seconds=seconds))
        return told(receiver)[before:]

    assert posts_after(0, lambda _: (None, {})) == [("outage", url(0))]
    assert posts_after(1, lambda _: (200, {})) == []
    assert posts_after(2, lambda _: (429, {"Retry-After": "60"})) == [("outage", url(0))]
    assert posts_after(61, lambda _: (200, {})) == []
    assert posts_after(62, lambda _: (302, {"Location": receiver.url})) == [("outage", url(0))]

    store.insert(
        "round_decisions", [{"round": at(0, 150), "region": "a", "discounted": True, "reason": "Us"}]
    )
    analyze(store)
    assert posts_after(600, lambda body: (400 if body["url"] == url(0) else 200, {})) == [
        ("outage", url(0)),
        ("outage", url(1)),
        ("recovery", url(1)),
        ("discount", ""),
    ]
    assert posts_after(700, lambda _: (204, {})) == [("outage", url(0)), ("recovery", url(0))]
    assert posts_after(800, lambda _: (200, {})) == []
    assert len({post["id"] for post in receiver.posts}) == 5
    assert "HTTP 429" in caplog.text
    assert "s3cret" not in caplog.text
