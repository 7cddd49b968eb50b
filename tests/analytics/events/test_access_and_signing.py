import base64

import pytest
import standardwebhooks

from analytics.build.analyze import analyze
from analytics.events.sending import Messenger
from muster_core.errors import BadInput
from muster_core.runtime.configuration import load
from muster_core.runtime.settings import Settings
from tests.analytics.history import at, check, listing, url, write

SEEN = {
    "o": {"outcome": "up", "auth_kind": "none"},
    "?": {"outcome": "gated"},
    "A": {"outcome": "gated", "auth_kind": "oauth"},
    "T": {"outcome": "gated", "auth_kind": "token"},
    "t": {"outcome": "up", "findings": ["throttled"]},
    "-": {"outcome": "down", "reason": "server_error", "statuses": [502]},
}
# Three rounds before midnight and three after, the fifth of which is discounted.
CHANGES = {
    "oAAooo": [(1, "none", "oauth"), (3, "oauth", "none")],
    "T????A": [(5, "token", "oauth")],
    "T????o": [(5, "token", "none")],
    "o--?-T": [(3, "none", "unknown")],
    "To?A-A": [(1, "token", "none"), (2, "none", "unknown")],
    "??T??T": [],
    "AttAAA": [],
    "ooooAo": [],
    "---AAA": [],
}


def secret(length):
    return "whsec_" + base64.b64encode(bytes(range(200 - length, 200))).decode()


def test_a_change_of_access_is_sent_for_what_is_watched(store, receiver):
    urls = {signs: url(n) for n, signs in enumerate([*CHANGES, "oooAAA"])}
    store.insert("listing_spans", [listing(signs, endpoint) for signs, endpoint in urls.items()])
    watch = ",".join(urls[signs] for signs in CHANGES)
    webhook = Messenger(store, Settings(webhook_url=receiver.url, watch=watch))
    webhook.send_due(at(0))
    starts = [at(1, 30 * (number - 3)) for number in range(6)]
    write(store, [check(urls[s], starts[n], **SEEN[sign]) for s in urls for n, sign in enumerate(s)])
    store.insert("round_decisions", [{"round": starts[4], "region": "a", "discounted": True, "reason": "Us"}])
    analyze(store)
    webhook.send_due(at(1, 200))

    posts = [post for post in receiver.posts if post["event"] == "access_change"]
    numbers = {f"{start:%FT%TZ}": number for number, start in enumerate(starts)}
    assert {
        signs: [
            (numbers[p["at"]], p["details"]["from"], p["details"]["to"]) for p in posts if p["url"] == one
        ]
        for signs, one in urls.items()
    } == CHANGES | {"oooAAA": []}
    said = f"Access to oAAooo ({url(0)}) has changed. It needed no login, and now needs an OAuth login."
    assert posts[0]["text"] == said


def test_the_standard_s_own_library_verifies_each_secret_and_no_other(store, receiver):
    store.insert("listing_spans", [listing("Café 東京", url(0))])
    old, new = secret(24), secret(64)
    settings = Settings(
        webhook_url=receiver.url, watch="nothing", webhook_listings="list", webhook_secret=f"{old},{new}"
    )
    webhook = Messenger(store, settings)
    webhook.send_due(at(0, -1))
    write(store, [check(url(0), at(0, minute), "down") for minute in (0, 30)])
    analyze(store)
    webhook.send_due(at(0, 60))

    [(body, headers)] = receiver.requests
    for known in (old, new):
        assert standardwebhooks.Webhook(known).verify(body, headers)["listings"] == ["Café 東京"]
    for key, content in ((secret(32), body), (new, body + b" ")):
        with pytest.raises(standardwebhooks.WebhookVerificationError):
            standardwebhooks.Webhook(key).verify(content, headers)


@pytest.mark.parametrize("given", ["hunter2", secret(23), secret(65), secret(32) + "!", "whsk_" + "A" * 44])
def test_a_bad_secret_is_refused_and_not_shown(given):
    with pytest.raises(BadInput, match="openssl rand") as refusal:
        load({}, {"MUSTER_WEBHOOK_SECRET": given})
    assert given not in str(refusal.value)
