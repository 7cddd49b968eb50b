"""The pages explain old and differing results, and give refused forms back. Tests play the dispatcher."""

import re
from datetime import UTC, datetime, timedelta
from html import unescape
from types import SimpleNamespace

import pytest

from analytics.site.app import create_app
from analytics.site.cache import SiteCache
from analytics.site.rechecks.filing import take_requests
from analytics.site.rechecks.telling import difference
from muster_core.rechecks import results
from muster_core.rechecks.records import Recheck, RegionCheck, new_id
from muster_core.rechecks.rules import Allowance, Limited
from muster_core.runtime.settings import Settings
from muster_core.store.client import Store
from tests.analytics.history import check
from tests.databases import as_reader

NOW = datetime.now(UTC).replace(microsecond=0)
URL = "https://new.test/@team/mcp"


@pytest.fixture
def site(clickhouse, store):
    with Store(as_reader(clickhouse, store.url)) as reader:
        app = create_app(Settings(), SiteCache(reader), lambda: NOW + timedelta(seconds=client.second))
        take_requests(app, store)
        client = app.test_client()
        client.second = 0
        yield client


def answer(store, filed, state="done", **fields):
    """Store the dispatcher's answer to a request that the site has filed, and return its address."""
    if state == "done":
        fields |= {"url": URL, "checks": [RegionCheck(region="a", outcome="up")]}
    results.save(store, [Recheck(id=filed.location.rpartition("/")[2], asked_at=NOW, state=state, **fields)])
    return filed.location


def press(site, url=URL):
    return site.post("/check", data={"url": url})


def typed(page, name):
    """Return what the page's visible field of that name holds, and the problem that the page reports."""
    value = re.search(rf'<input (?!type="hidden")[^>]*name="{name}" value="([^"]*)"', page.text)[1]
    return unescape(value), unescape(re.search(r'id="problem"[^>]*>([^<]*)', page.text)[1])


def test_a_second_press_says_that_the_result_is_old_and_when_a_new_one_is_possible(site, store):
    first = answer(store, press(site))
    assert "No new check" not in site.get(first).text
    site.second = 12
    again = press(site).location
    assert again.startswith(first) and "check again in 18 s" in site.get(again).text
    filed = site.post("/api/v1/checks", json={"url": URL})
    for reply in (filed.json, site.get(filed.location).json):
        assert reply["repeated"] and "check again in 18 s" in reply["message"]
        assert datetime.fromisoformat(reply["next_check_at"]) == NOW + timedelta(seconds=30)
    assert store.value("SELECT count() FROM recheck_requests") == 1

    site.second = 30
    assert "check again now" in site.get(again).text
    assert not press(site).location.startswith(first)


def test_a_repeat_that_only_the_dispatcher_notices_says_so_too(site, store):
    earlier = answer(store, SimpleNamespace(location=f"/check/{new_id(NOW)}"))
    repeat = answer(store, press(site), "repeat", same_as=earlier.rpartition("/")[2])
    assert "check again in 30 s" in site.get(repeat, follow_redirects=True).text
    assert site.get(repeat.replace("/check/", "/api/v1/checks/")).json["repeated"]


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("new.test/@team/mcp", "new.test/@team/mcp"),
        ('new.test/"><b>', 'new.test/"><b>'),
        ("me:hunter2@new.test/mcp", ""),
        ("new.test/mcp?token=0123456789abcdef", ""),
    ],
)
def test_a_url_without_a_scheme_comes_back_unless_it_holds_a_secret(site, text, shown):
    page = press(site, text)
    value, problem = typed(page, "url")
    assert (page.status_code, value) == (400, shown) and "https://" in problem


def test_a_refusal_by_the_dispatcher_gives_the_form_back_and_is_not_repeated(site, store):
    wait = {"message": "Slow down.", "retry_at": NOW + timedelta(seconds=5)}
    limited = answer(store, press(site), "limited", **wait)
    page = site.get(limited)
    assert (page.status_code, typed(page, "url")) == (429, (URL, "Slow down."))
    assert site.get(limited.replace("/check/", "/api/v1/checks/")).headers["Retry-After"] == "5"

    refused = answer(store, press(site), "refused", message="No.")
    page = site.get(refused)
    assert refused != limited and (page.status_code, typed(page, "url")) == (422, (URL, "No."))

    never_taken = press(site).location
    site.second = 60
    page = site.get(never_taken)
    assert (page.status_code, typed(page, "url")[0]) == (503, URL)


def test_a_refused_name_comes_back_in_its_form(site, store):
    submit = answer(store, press(site)) + "/submit"
    page = site.post(submit, data={"name": "a/b"})
    value, problem = typed(page, "name")
    assert (page.status_code, value) == (400, "a/b") and "cannot be used" in problem
    assert site.get(submit, follow_redirects=True).status_code == 200

    page = site.get(answer(store, site.post(submit, data={"name": "Mine"}), "refused", message="Taken."))
    assert (page.status_code, typed(page, "name")) == (422, ("Mine", "Taken.")) and submit in page.text

    site.second = 16 * 60
    page = site.post(submit, data={"name": "Other"})
    assert page.status_code == 400 and "too old" in page.text and "Check again" in page.text


def test_the_site_s_own_limit_gives_each_form_back(site, store, monkeypatch):
    submit = answer(store, press(site)) + "/submit"

    def used_up(*_):
        raise Limited("Enough.", 7)

    monkeypatch.setattr(Allowance, "take", used_up)
    for path, name, value in (("/check", "url", "https://other.test/mcp"), (submit, "name", "Mine")):
        page = site.post(path, data={name: value})
        assert (page.status_code, page.headers["Retry-After"]) == (429, "7")
        assert typed(page, name) == (value, "Enough. Try again in 7 s.")


def test_every_error_page_leads_on(site):
    never_taken = f"/check/{new_id(NOW - timedelta(minutes=1))}"
    foreign = site.post("/check", headers={"Origin": "https://other.test"})
    pages = [foreign, site.get("/check/nothing"), site.put("/check"), site.get(never_taken)]
    assert [page.status_code for page in pages] == [403, 404, 405, 503]
    for page in pages:
        assert 'href="/check"' in page.text.partition("<main")[2].partition("</main>")[0]


@pytest.mark.parametrize(
    ("outcome", "left_out", "page", "told"),
    [
        ("down", [], {}, ""),
        ("up", [], {}, 'says "Down".*is newer'),
        ("up", [], {"checked_at": NOW + timedelta(minutes=1)}, 'says "Down".*is older'),
        ("unmeasured", [], {}, 'says "Down".*could not tell'),
        ("up", ["health check"], {"state": "degraded"}, "use the operator's health check"),
        ("up", [], {"state": "unmeasured", "checked_at": None}, "only scheduled checks"),
        ("down", [], {"maintenance_until": NOW}, "planned maintenance"),
        ("gated", [], {"state": "gated"}, ""),
        ("gated", [], {"state": "gated", "login_failing_clients": ["python"]}, "login is broken.*is newer"),
    ],
)
def test_a_result_that_differs_from_the_status_page_says_why(outcome, left_out, page, told):
    usual = {"state": "down", "checked_at": NOW - timedelta(minutes=5), "maintenance_until": None}
    endpoint = SimpleNamespace(**usual | {"login_failing_clients": []} | page)
    checks = [RegionCheck(region="a", outcome=outcome, check=check(URL, NOW))]
    said = difference(Recheck(id="x", asked_at=NOW, state="done", left_out=left_out, checks=checks), endpoint)
    assert re.search(told, said) if told else not said
