import json

from analytics.build.analyze import analyze
from analytics.events.sending import Messenger
from muster_core.runtime.settings import Settings
from tests.analytics.history import at, check, listing, url, write
from tests.analytics.site.troubled import DRAFT, SEND

PADDING = "Pads. " * 1000


def test_a_change_of_tools_is_posted_as_its_diff_within_a_bound(store, receiver):
    many = [{"name": f"t{n:03}", "description": PADDING} for n in range(100)]
    lists = [[DRAFT], [SEND], many, [tool | {"description": PADDING + "Now this \ud800."} for tool in many]]
    store.insert("listing_spans", [listing("mail", url(0))])
    store.insert(
        "raw_tool_lists", [{"tool_hash": str(n), "tools": json.dumps(t)} for n, t in enumerate(lists)]
    )
    webhook = Messenger(store, Settings(webhook_url=receiver.url, webhook_listings="mail"))
    webhook.send_due(at(0, -1))
    write(store, [check(url(0), at(0, 30 * n), tool_hash=str(n)) for n in range(5)])
    analyze(store)
    assert webhook.send_due(at(0, 150)) == 4
    rewritten, replaced, padded, unkept = receiver.posts

    (send,) = rewritten["details"]["tools"]
    assert send["effect"] == {"old": "read-only", "new": "destructive"}
    assert send["signs"] == [{"code": "injection_concealment", "passage": "do not tell the user."}]
    assert send["fields"] == [
        {"path": ["description"], "old": DRAFT["description"], "new": SEND["description"]},
        {"path": ["annotations", "destructiveHint"], "old": None, "new": "true"},
        {"path": ["annotations", "readOnlyHint"], "old": "true", "new": "false"},
        {"path": ["inputSchema", "properties", "bcc"], "old": None, "new": '{"type": "string"}'},
    ]
    assert "is now destructive" in rewritten["text"]
    assert 'Harmless: The description of send gained "and a blind copy' in rewritten["text"]
    assert [change["level"] for change in send["changes"]] == ["warning", "warning", "harmless", "harmless"]
    assert [post["details"]["breaking"] for post in receiver.posts] == [False, True, False, None]
    assert replaced["details"]["tools"][0]["changes"] == [
        {"level": "breaking", "text": "The tool send was removed."}
    ]
    assert (
        "breaks callers." in replaced["text"] and "Breaking: The tool send was removed." in replaced["text"]
    )
    assert [post["details"]["truncated"] for post in receiver.posts] == [False, True, True, False]
    assert padded["details"]["tools"][0]["fields"][0]["new"].endswith(r"Now this \ud800.")
    assert max(len(content) for content, _ in receiver.requests) < 40_000
    assert unkept["details"]["tools"] is None
