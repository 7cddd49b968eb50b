"""What the site must not show or do."""

import socket

import pytest

from analytics.privacy.reading import read_rule
from analytics.site.cache import SiteCache
from muster_core.errors import StoreRefused
from muster_core.store.client import Store
from tests.analytics.site.published import HIDDEN, SOURCE, STEADY, opt_out

FROM_THE_STORE = [
    "/",
    "/search",
    "/census",
    "/incidents",
    "/discounts",
    "/status/pair",
    "/feed",
    "/badge/pair",
    "/api/v1/watch?ids=pair",
    "/api/v1/bands",
]


def test_no_page_names_an_opted_out_endpoint_or_a_source(site, published):
    assert published.value("SELECT provider FROM incidents") == "private-corp.com"
    for path in [
        *FROM_THE_STORE,
        "/status/dead",
        "/status/pair?day=2026-03-04",
        "/feed/pair",
        "/search?state=outage",
        "/api/v1/census",
    ]:
        reply = site.get(path)
        assert reply.status_code == 200
        assert "private-" not in reply.text and SOURCE not in reply.text, path
    assert "An unnamed provider" in site.get("/").text
    extensions = site.get("/api/v1/census?day=2026-03-01&dimension=extensions").json()["census"]
    assert ("withheld", 3) in [(row["value"], row["endpoints"]) for row in extensions]
    assert "Nothing matches" in site.get("/search?q=private").text
    for section in ("status", "feed", "badge"):
        assert {site.get(f"/{section}/{id}").status_code for id in (HIDDEN[0], "private-listing")} == {404}


def test_a_text_names_an_opted_out_server_also_when_escaped_or_by_a_subdomain(published):
    public = read_rule(published).public
    for text in ("/?next=https%3A%2F%2Fprivate-corp.com", "login.private-corp.com", "at\\nprivate-corp.com"):
        assert public(text) is None, text
    assert public("not-private-corp.com")


def test_an_opt_out_takes_effect_at_the_next_request(site, published):
    def known():
        return site.get("/api/v1/watch", params={"ids": STEADY}).json()["results"][0]["known"]

    assert known()
    opt_out(published, STEADY)
    try:
        assert not known()
    finally:
        opt_out(published, STEADY, lifted=True)
    assert known()


def test_data_serves_the_export_and_nothing_hidden_or_outside(site, tmp_path):
    assert "Nothing has been published" in site.get("/data/").text
    export = tmp_path / "export"
    for name in ("2026-03-01/bands.csv", ".staging/2026-03-02/bands.csv", "2026-03-01/.draft", "../secret"):
        (export / name).parent.mkdir(parents=True, exist_ok=True)
        (export / name).write_text("band,endpoints\n")
    (export / "outside").symlink_to(tmp_path / "secret")
    (export / "inside").symlink_to(export / ".staging")

    assert site.get("/data/2026-03-01/bands.csv", headers={"Range": "bytes=0-3"}).text == "band"
    listed = "".join(site.get(path, follow_redirects=True).text for path in ("/data", "/data/2026-03-01"))
    assert 'href="/data/2026-03-01/bands.csv"' in listed
    assert not any(name in listed for name in ("staging", "draft", "outside", "inside"))
    for path in (".staging/", "2026-03-01/.draft", "%2e%2e/secret", "outside", "inside/", "%00", "x" * 5000):
        assert site.get(f"/data/{path}").status_code == 404, path
    assert site.get(f"/data/{tmp_path}/secret").status_code == 404


def test_without_the_store_it_answers_503_and_keeps_its_address(open_site):
    with socket.socket() as unlistened:
        unlistened.bind(("127.0.0.1", 0))
        port = unlistened.getsockname()[1]
        site = open_site(f"http://reader:secret@127.0.0.1:{port}/muster")
        for path in FROM_THE_STORE:
            reply = site.get(path)
            assert (reply.status_code, reply.headers["retry-after"]) == (503, "30")
            assert f":{port}" not in reply.text
        assert {site.get(path).status_code for path in ("/methodology", "/data/", "/healthz")} == {200}


def test_an_empty_store_says_so(open_site, store):
    site = open_site(store.url)
    assert "No figures yet" in site.get("/").text
    assert site.get("/api/v1/watch?ids=a").json()["as_of"] is None
    assert [site.get(path).status_code for path in ("/search", "/feed", "/api/v1/bands")] == [200, 200, 404]


def test_it_cannot_write_even_as_a_user_who_may(published):
    with Store(published.url) as store:
        SiteCache(store).current()
        with pytest.raises(StoreRefused, match="readonly"):
            opt_out(store, "example.org")


def test_asking_about_a_url_never_contacts_it(site):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        asked = [f"/status/{url}", f"/badge/{url}", f"/search?q={url}", f"/api/v1/watch?ids={url}"]
        assert [site.get(path).status_code for path in asked] == [404, 404, 200, 200]
        assert site.post("/api/v1/watch", data={"ids": url}).status_code == 405
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_private_site_is_closed_to_other_web_pages(open_site):
    private, public = open_site(), open_site(site_url="https://status.example.org")
    named = {"Host": "status.example.org"}
    assert [site.get("/", headers=named).status_code for site in (private, public)] == [421, 200]
    for name in ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP"):
        proxied = {name: "for=192.0.2.1" if name == "Forwarded" else "192.0.2.1"}
        assert [site.get("/", headers=proxied).status_code for site in (private, public)] == [421, 200]
    shared = [
        site.get("/api/v1/bands").headers.get("access-control-allow-origin") for site in (private, public)
    ]
    assert shared == [None, "*"]
