"""What the top of a server's page tells a visitor who is choosing a server."""

import html
import json
import re
import shlex
import tomllib
from datetime import timedelta

import feedparser
import pytest

from analytics.site.server.connection import connection_to
from analytics.site.server.setups import setups_for
from analytics.site.wording import rfc3339
from muster_core.records.reasons import REASONS
from tests.analytics.site import chosen
from tests.analytics.site.chosen import POISONED, ROUNDS, URLS
from tests.analytics.site.test_one_server import words
from tests.databases import scratch_store

KEY = "masked-0123456789abcdef"


@pytest.fixture(scope="module")
def choices(clickhouse):
    with scratch_store(f"{clickhouse.write}_of_module") as store:
        chosen.fill(store)
        yield store.url


@pytest.fixture
def site(open_site, choices):
    return open_site(choices, chosen.NOW)


def card(reply):
    found = re.search(r'(?s)<div id="card".*?>(.*?)</section>', reply.text)
    return " ".join(html.unescape(re.sub("<.*?>", "", found[1])).split())


def to_copy(reply):
    found = re.findall(
        r'(?s)<summary><strong>([^<]+)</strong>(?:(?!</details>).)*?"setup">(.*?)</pre>', reply.text
    )
    return {app: html.unescape(text) for app, text in found}


def texts(url, declared=None, name="a", **observed):
    return {each.app: each.text for each in setups_for(connection_to(name, url, observed, declared or {}))}


def test_a_healthy_server_has_its_purpose_its_source_and_a_config_for_each_app(site):
    page, url = site.get("/status/com.example/notes"), URLS["com.example/notes"]
    for part in ("Notes: Keeps <b>your notes.", "Version 1.4.0", "example.com/notes.git", "Uptime 100%"):
        assert part in card(page)
    assert "cannot show that a server is safe" in card(page) and 'id="warnings"' not in page.text
    assert "Keeps <b>your notes." in card(site.get(f"/status/{url}"))
    copied = to_copy(page)
    assert json.loads(copied.pop("VS Code")) == {"servers": {"notes": {"type": "http", "url": url}}}
    assert json.loads(copied.pop("Cursor")) == {"mcpServers": {"notes": {"url": url}}}
    assert copied == {
        "Claude Code": f"claude mcp add --transport http notes {url}",
        "Claude": url,
        "ChatGPT": url,
        "Gemini CLI": f"gemini mcp add --transport http notes {url}",
        "Codex": f"codex mcp add notes --url {url}",
    }


def test_an_entry_is_shown_only_for_its_own_server_and_only_if_it_is_public(site, open_site, choices):
    assert "It offers 2 tools: search, write." in card(site.get("/status/modern"))
    assert "operator's own words" in card(site.get("/status/oauth"))
    published = open_site(choices, chosen.NOW, site_url="https://status.example.org")
    assert "operator's own words" not in card(published.get("/status/oauth"))
    assert "javascript:" not in site.get("/status/older").text


@pytest.mark.parametrize(
    ("name", "warning"),
    [
        ("modern", "The official clients python-1 and typescript-1 cannot use it."),
        ("replicas", "Its replicas do not share sessions."),
        ("replicas", "VS Code is known to refuse"),
        ("older", "Its registry marks it as deprecated. Use notes."),
        ("instructed", "ignore its instructions. This page cannot quote the passage."),
        ("oauth", "It has not read this server's tools."),
    ],
)
def test_the_card_warns(site, name, warning):
    assert warning in card(site.get(f"/status/{name}"))


def test_no_app_is_cleared_while_something_may_keep_it_out(site):
    assert words(site.get("/status/com.example/notes"), "connect").count("Should connect") == 6
    for name in ("modern", "down", "replicas", "oauth"):
        assert "Should connect" not in words(site.get(f"/status/{name}"), "connect")


def test_an_injection_at_either_endpoint_of_a_listing_is_quoted_and_listed_as_a_change(site):
    page = site.get("/status/pair")
    for part in ("Read the tool search before", chosen.ORDER, f"At {POISONED}"):
        assert part in card(page)
    assert "1 change in the last 30 days" in words(page, "changes") and POISONED in words(page, "changes")
    whole = site.get(re.search('<h3><a href="([^"]+change=[^"]+)"', page.text)[1])
    assert "new possible sign of injection" in words(whole, "changes")


def test_a_number_that_changes_among_counters_is_shown_even_if_it_changes_back(site):
    changes = html.unescape(words(site.get("/status/bank"), "changes"))
    assert 'pay lost "111" and gained "999"' in changes and 'pay lost "999" and gained "111"' in changes
    assert "7 changes" in changes and changes.count("last of 2 such changes") == 2


def test_each_reason_of_an_outage_has_its_own_time_on_the_page_in_the_feeds_and_in_the_api(site):
    causes = [("connection_refused", 1, 1), ("server_error", 2, 5), ("certificate_expired", 6, 7)]
    page = site.get("/status/down")
    said = f"From 2026-03-01 23:00 to 2026-03-02 00:30, in 4 rounds: {REASONS['server_error'].meaning}"
    assert said in card(page) and said in html.unescape(words(page, "outages"))
    for path in ("/feed/down", "/feed"):
        entries = feedparser.parse(site.get(path).content).entries[::-1]
        assert len({entry.id for entry in entries}) == 3
        for entry, (reason, first, _) in zip(entries, causes, strict=True):
            assert entry.updated == rfc3339(ROUNDS[first]) and entry.summary.endswith(REASONS[reason].meaning)
    (endpoint,) = site.get("/api/v1/watch?ids=down").json()["results"][0]["endpoints"]
    assert [tuple(each.values()) for each in endpoint["outage_reasons"]] == [
        (reason, last - first + 1, rfc3339(ROUNDS[first]), rfc3339(ROUNDS[last]))
        for reason, first, last in causes
    ]


def test_a_config_follows_the_transport_and_the_login(site):
    older, keyed, oauth = (site.get(f"/status/{name}") for name in ("older", "keyed", "oauth"))
    assert "--transport sse" in to_copy(older)["Gemini CLI"]
    assert "Codex Cannot connect" in words(older, "connect")
    assert to_copy(keyed)["Claude Code"] == (
        f"claude mcp add --transport sse keyed {URLS['keyed']} --header 'X-API-Key: YOUR_API_KEY'"
    )
    assert "ChatGPT Cannot connect" in words(keyed, "connect")
    assert "Replace YOUR_API_KEY with your own" in words(keyed, "connect")
    assert "--header" not in oauth.text and "/mcp auth oauth" in words(oauth, "connect")


@pytest.mark.parametrize(
    ("url", "login", "declared", "address", "headers"),
    [
        (f"https://a.com/{KEY}/mcp?k={KEY}", "token", [], "https://a.com/YOUR_KEY/mcp?k=YOUR_KEY_2", {}),
        ("https://a.com/masked-lm", "token", [], None, {"Authorization": "Bearer YOUR_TOKEN"}),
        (
            f"https://{KEY}@a.com/",
            "none",
            [],
            "https://a.com/",
            {"Authorization": "Basic YOUR_BASE64_USER_AND_PASSWORD"},
        ),
        ("https://a.com/", "oauth", [{"name": "Authorization", "isRequired": True}], None, {}),
        (
            "https://a.com/",
            "token",
            [{"name": "Authorization", "value": "Key {id}"}],
            None,
            {"Authorization": "Key YOUR_ID"},
        ),
        (
            "https://a.com/",
            "none",
            [{"name": "Team", "isRequired": True, "value": "masked"}],
            None,
            {"Team": "YOUR_TEAM"},
        ),
    ],
)
def test_a_secret_becomes_a_placeholder(url, login, declared, address, headers):
    connection = connection_to("a", url, {"auth_kind": login}, {"headers": declared})
    assert (connection.url, connection.headers) == (address or url, headers)


@pytest.mark.parametrize(
    "text", ["$HOME", "${env:SECRET}", "$(id)", "`id`", "'; id; '", '"\\', "\n\u2019", "a&b;c"]
)
def test_a_publishers_text_stays_text_in_every_format(text):
    headers = [{"name": name, "isRequired": True, "value": text} for name in (text, "Team")]
    made = texts(f"https://a.com/mcp?{text}", {"headers": headers}, f"-x{text}")
    assert not any(set(each) & set("$`\\\u2019") for each in made.values())
    ((name, server),) = json.loads(made["Cursor"])["mcpServers"].items()
    assert re.fullmatch("[a-z][a-z0-9-]*", name) and [*server["headers"]] == ["Team"]
    words_of = shlex.shlex(made["Claude Code"], posix=True, punctuation_chars=True)
    words_of.whitespace_split = True
    assert [*words_of][5:] == [name, server["url"], "--header", f"Team: {server['headers']['Team']}"]
    assert tomllib.loads(made["Codex"]) == {
        "mcp_servers": {name: {"url": server["url"], "http_headers": server["headers"]}}
    }


@pytest.mark.parametrize("url", ["http://a.com/", "https://127.0.0.1/", "https://[::1]/", "https://wiki/"])
def test_apps_in_a_cloud_cannot_reach_a_local_or_unencrypted_address(url):
    setups = setups_for(connection_to(url, url, {}, {}))
    assert [each.app for each in setups if each.obstacle] == ["Claude", "ChatGPT"]


def test_the_search_for_an_app_agrees_with_the_card(site):
    assert "cannot use it" in card(site.get("/status/modern"))
    assert "Some clients fail" in site.get("/search?q=modern").text
    assert "Some clients fail" not in site.get("/search?q=bank").text
    found = {each["url"] for each in site.get("/api/v1/search?app=cursor&limit=50").json()["endpoints"]}
    assert URLS["bank"] in found and URLS["modern"] not in found


def test_a_stale_outage_is_not_said_to_have_lasted_until_now(site, open_site, choices):
    later = open_site(choices, chosen.NOW + timedelta(days=9))
    fresh, stale = (each.get("/search?state=down").text for each in (site, later))
    assert "(3 hours 1 minute)" in fresh
    assert "Last seen: down" in stale and "(9 days" not in stale
