"""Plants a hidden name and a login's reply in others' texts, and reads all that is published."""

import json
from datetime import UTC, datetime

import pytest

from analytics.build.analyze import analyze
from analytics.export import publishing
from analytics.privacy import withholding
from analytics.site.report_page import report_page
from muster_core.rechecks import results
from muster_core.rechecks.records import Recheck, RegionCheck, new_id
from muster_core.records import explanation as said
from muster_core.records.check import FIELDS
from muster_core.runtime.settings import Settings
from tests.analytics.export.exported import all_text, day_folder, export, opt_out, query, rebuilt, totals
from tests.analytics.history import at, check, listing, url, write
from tests.analytics.site.crawling import crawl
from tests.databases import scratch_store

HIDDEN = "https://mcp.planted-corp.com/mcp"
PROXY = "https://proxy.example/?to=mcp.planted-corp.com"
QUOTES = ["https%253A%252F%252Fplanted-corp%252Ecom", "PLANTED-corp&#46;com", "planted-corp\\u002ecom"]
REPLY = "row 7 of payroll"
QUOTING, WITH_HEADERS, WITH_TOOL = url(0), url(1), url(2)
WITH_KEY = "https://keyed.example/mcp?key=masked-0123456789abcdef"
LOGINS = {
    WITH_HEADERS: {"logged_in": True},
    WITH_TOOL: {"steps": ["discover", "tools/call"], "statuses": [200, 200]},
    WITH_KEY: {},
}
ROUNDS = [at(0, minute) for minute in range(3)]
NOW = datetime.now(UTC)  # the store deletes a recheck by its own clock
PUBLISHED = {"site_url": "https://status.example.org"}


def texts(text):
    """A value for each field that a server writes, including any that is added later."""
    return {field.name: [text] if field.is_list else text for field in FIELDS if field.server_text}


def replying(endpoint, start):
    replies = dict.fromkeys(("detail", "redirect_target", "reply_excerpt"), REPLY)
    return check(
        endpoint,
        start,
        "degraded",
        reason="health_call_failed" if endpoint == WITH_TOOL else "credentials_refused",
        **replies,
        **LOGINS[endpoint],
    )


def recheck_of(seen, text, privileged):
    message = said.Message({"x": text}, text)
    explanation = said.Explanation(
        diagnosis=said.Diagnosis("code", text, text),
        repeat=said.Repeat(text, {"A": text}),
        exchange=[said.ShownStep("discover", "POST", text, 200, 1, text, True, message, message)],
        clients=[said.ShownClient("python", False, text)],
        inventory=said.Inventory([text], text, prompts=[{"name": text}]),
        auth_chain=[said.AuthLink("challenge", True, text)],
        review=[said.ShownFinding("code", "warning", "", "", [said.Place(text, text)])],
    )
    one = RegionCheck(
        region="a", outcome=seen.outcome, check=seen, explanation=explanation, privileged=privileged
    )
    return Recheck(id=new_id(NOW), asked_at=NOW, state="done", url=seen.url, listed=True, checks=[one])


def fill(store):
    names = {"com.example/quoting": QUOTING, "mirror of planted-corp.com": url(3)}
    names |= {each: each for each in (HIDDEN, PROXY, *LOGINS)}
    spans = [listing(name, each) for name, each in names.items()]
    for span in spans:
        span.source = "registry"
    store.insert("listing_spans", spans)
    checks = [replying(each, start) for each in LOGINS for start in ROUNDS]
    for start, quote in zip(ROUNDS, QUOTES, strict=True):
        tools = [{"name": "kept", "description": f"Mirrors {quote} nightly"}, {"name": quote}]
        hash = f"list-{start:%M}"
        store.insert("raw_tool_lists", [{"tool_hash": hash, "tools": json.dumps(tools)}])
        seen = texts(quote) | {"era": "modern", "described": True, "tool_count": 2, "tool_hash": hash}
        checks += [check(QUOTING, start, **seen), check(HIDDEN, start), check(url(3), start)]
        checks.append(check(PROXY, start, "down", reason="http_5xx"))
    write(store, checks)
    entry = {"description": QUOTES[0], "remotes": [{"type": "sse", "url": QUOTING}]}
    record = {"source": "registry", "listing": "com.example/quoting", "seen_at": at(), "urls": [QUOTING]}
    record |= dict.fromkeys(("version", "repository", "status"), QUOTES[1]) | {"transports": [QUOTES[2]]}
    store.insert("raw_registry_entries", [record | {"entry": json.dumps({"server": entry})}])
    store.insert(
        "round_decisions", [{"round": at(), "region": "a", "discounted": False, "reason": QUOTES[0]}]
    )
    rechecks = [
        recheck_of(check(QUOTING, NOW, **texts(QUOTES[0])), QUOTES[0], False),
        recheck_of(replying(WITH_HEADERS, NOW), REPLY, True),
    ]
    results.save(store, rechecks)
    opt_out(store, "planted-corp.com")
    analyze(store)
    return [each.id for each in rechecks]


@pytest.fixture(scope="module")
def planted(clickhouse):
    with scratch_store(f"{clickhouse.write}_of_module") as store:
        yield store, fill(store)


def leaks(text):
    return [word for word in ("planted", REPLY) if word in text.lower()]


def test_a_published_site_shows_neither(planted, open_site):
    store, rechecks = planted
    site = open_site(store.url, NOW, **PUBLISHED)
    visited, dead = crawl(site, 8)
    assert not dead
    paths = ["/feed", "/api/v1/census", "/v0.1/servers", "/working/v0.1/servers", "/search"]
    paths += [f"/api/v1/watch?ids={QUOTING}", f"/discounts/{at():%Y-%m-%dT%H:%M:%SZ}"]
    paths += [f"{base}/{id}" for id in rechecks for base in ("/check", "/api/v1/checks")]
    replies = [site.get(path, follow_redirects=True) for path in [*visited, *paths]]
    calls = [
        ("server_status", {"id": QUOTING}),
        ("search_servers", {}),
        ("census", {"dimension": "extensions"}),
    ]
    for name, arguments in calls:
        params = {"name": name, "arguments": arguments | {"include_untrusted_text": True}}
        replies.append(
            site.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        )
        assert "structuredContent" in replies[-1].json()["result"]
    assert {reply.status_code for reply in replies} == {200}
    assert [str(reply.url) for reply in replies if leaks(reply.text)] == []
    assert any("change=" in each for each in visited) and any("day=" in each for each in visited)
    assert "Mirrors [withheld] nightly" in site.get(f"/status/{QUOTING}").text
    assert "credentials_refused" in site.get(f"/check/{rechecks[1]}").text


def test_the_operator_s_own_site_shows_the_reply(planted, open_site):
    store, rechecks = planted
    site = open_site(store.url, NOW)
    for path in [f"/check/{rechecks[1]}", *(f"/status/{each}" for each in LOGINS)]:
        assert REPLY in site.get(path).text, path


def test_the_markdown_report_shows_neither(planted, muster):
    report = muster("report", "--markdown", "--all", clickhouse_url=planted[0].url)
    assert "withheld" in report.stdout and leaks(report.stdout) == []


def test_the_report_s_page_shows_neither(planted):
    page = report_page(planted[0], Settings(), None, every_dimension=True)
    assert "Withheld" in page and leaks(page) == []


def test_the_export_shows_neither_and_an_older_release_s_day_is_revised(planted, tmp_path, monkeypatch):
    store, _ = planted
    with monkeypatch.context() as older:
        older.setattr(publishing, "RULE_VERSION", 0)
        fields = withholding._PARTS["public_fields"].replace(withholding.USED_LOGIN, "false")
        older.setitem(withholding._PARTS, "public_fields", fields)
        export(store, tmp_path)
    assert leaks(all_text(tmp_path)) == [REPLY]

    assert export(store, tmp_path) == [(1, 2, ["withholding"])]
    assert leaks(all_text(tmp_path)) == []
    lists = query(f"SELECT tools FROM '{day_folder(tmp_path)}/tool_lists.parquet'")
    assert {json.loads(tools)[0]["description"] for (tools,) in lists} == {"Mirrors [withheld] nightly"}
    with rebuilt(store, tmp_path) as other:
        assert totals(other) == totals(store)


def test_a_published_site_waits_for_the_first_check_of_a_name_in_an_own_list(store, open_site):
    inside, outside, declared, registered = urls = [url(number) for number in range(4)]
    spans = [listing(each, each) for each in urls]
    spans[-1].source = "registry"
    store.insert("listing_spans", spans)
    store.insert("raw_privacy", [{"url": declared, "private": False, "changed_at": at()}])

    def shown(**settings):
        site = open_site(store.url, at(1), **settings)
        texts = site.get("/v0.1/servers").text + site.get("/search").text
        return {each for each in urls if each in texts or site.get(f"/status/{each}").is_success}

    assert shown() == {*urls}
    assert shown(**PUBLISHED) == {declared, registered}
    write(store, [check(inside, at(), address="10.1.2.3"), check(outside, at(), address="93.184.216.34")])
    analyze(store)
    assert shown(**PUBLISHED) == {outside, declared, registered}
