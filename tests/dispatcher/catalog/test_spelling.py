"""Which URLs are masked, and whom a name stands for."""

import pytest

from dispatcher.catalog.endpoints import record_scan, scheduled_endpoints
from dispatcher.catalog.opt_outs import set_opt_outs, target_of
from dispatcher.catalog.sources.source import Source
from muster.terminal.adding import add_sources
from muster_core.catalog.remasking import remask_store
from tests.analytics.history import at, check, write

KEY = "c41f09be77a2d6e5803b19fa6c2d4e70"
URLS = [f"https://a.test/s/{KEY}/mcp", f"https://{KEY}.a.test/mcp"]


def add(store, source, url, name=""):
    read = Source(source, "registry" if source.startswith(("registry", "http")) else "file")
    read.add("line 1", url, name)
    add_sources(store, [read])


@pytest.mark.parametrize("url", URLS)
def test_a_key_is_masked_and_said_to_be_and_stays_so_when_the_registry_lists_it(store, capsys, url):
    add(store, "/list", url, f"notes {KEY}")
    said = capsys.readouterr().err
    add(store, "registry", url, "test.a/notes")
    (endpoint,) = scheduled_endpoints(store)
    assert endpoint.secret_url == url and endpoint.url in said
    assert KEY not in said + str(store.rows("SELECT * FROM listings"))


@pytest.mark.parametrize("url", URLS)
def test_a_url_of_the_public_registry_stays_as_it_is_in_a_file_too(store, url):
    add(store, "registry", url, "test.a/notes")
    add(store, "/list", url)
    assert [(each.url, each.secret_url) for each in scheduled_endpoints(store)] == [(url, None)]


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize(("url", "target"), [(URLS[0], URLS[0]), (URLS[1], f"{KEY}.a.test")])
def test_an_opt_out_holds_whichever_spelling_the_url_gets(store, url, target, first):
    if not first:
        add(store, "registry", url, "test.a/notes")
    set_opt_outs(store, "operator", [target_of(store, target)], [], at())
    add(store, "registry", url, "test.a/notes")
    assert scheduled_endpoints(store) == []


@pytest.mark.parametrize(
    ("first", "second", "owner"),
    [
        ("/list", "registry", 1),
        ("registry", "/list", 0),
        ("/z", "https://r.test/v0.1/servers", 1),
        ("/z", "/a", 0),
    ],
)
def test_a_name_stands_for_the_endpoints_of_one_source(store, capsys, first, second, owner):
    urls = ["https://a.test/mcp", "https://b.test/mcp"]
    add(store, first, urls[0], "notes")
    add(store, second, urls[1], "notes")
    assert store.rows("SELECT url FROM named_endpoints") == [{"url": urls[owner]}]
    assert (f"the name notes belongs to {first}" in capsys.readouterr().err) == (owner == 0)


def test_a_scanned_registry_keeps_its_name_from_a_file_that_is_scanned_later(store):
    for minute, (name, url) in enumerate([("https://r.test/v0.1/servers", "a"), ("/list", "b")]):
        source = Source(name, "file")
        source.add("line 1", f"https://{url}.test/mcp", "notes")
        record_scan(store, store, [source], at(0, minute))
    assert store.rows("SELECT url FROM named_endpoints") == [{"url": "https://a.test/mcp"}]


def test_an_upgrade_masks_a_key_that_a_server_redirected_to(store):
    write(store, [check("https://b.test/mcp", at(), "down", redirect_target=URLS[0])])
    remask_store(store)
    assert store.value("SELECT redirect_target FROM checks") == "https://a.test/s/masked/mcp"
