import gzip
import socket
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from dispatcher.catalog.sources import registry as walking
from dispatcher.catalog.sources.registry import OFFICIAL_URL, registry_source, walk
from muster_core.runtime.settings import Settings
from tests.dispatcher.catalog.loopback_registry import rows


def walked(url):
    source, waits = registry_source(url), []
    walk(source, Settings(), sleep=waits.append)
    return source, waits


@pytest.mark.parametrize(("count", "pages"), [(0, 1), (250, 3), (200, 3)])
def test_every_page_is_read_once(registry, count, pages):
    registry.rows = rows(range(count))
    source, waits = walked(registry.url)
    assert list(source.urls) == [f"https://s{number}.test/mcp" for number in range(count)]
    assert (source.whole, waits) == (True, [])
    assert [(query["version"], query["limit"]) for query in registry.requests] == [("latest", "100")] * pages


def test_spellings_of_a_registry_name_one_source():
    ends = ["", "/", "/v0.1", "/v0.1/servers/", "/v0.1/servers?limit=5&cursor=x"]
    assert {registry_source(f"HTTPS://R.test{end}").name for end in ends} == {"https://r.test/v0.1/servers"}
    assert registry_source(OFFICIAL_URL).name == "registry"


def test_a_passing_fault_is_waited_out(registry):
    registry.rows = rows(range(150))
    registry.fault = {
        2: (503, {}, b""),
        3: (200, {}, b"<html>busy</html>"),
        4: (200, {"Content-Length": 99}, b"{"),
        5: (429, {"Retry-After": 120}, b""),
        6: (429, {"Retry-After": "soon"}, b""),
    }.get
    source, waits = walked(registry.url)
    assert (source.whole, len(source.entries), waits) == (True, 150, [1, 2, 4, 120, 16])


def test_retry_after_may_be_a_date(registry):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=500), usegmt=True)
    registry.fault = {1: (503, {"Retry-After": later}, b"")}.get
    [wait] = walked(registry.url)[1]
    assert 250 < wait <= 500


@pytest.mark.parametrize(
    ("answer", "requests", "failure"),
    [
        ((500, {}, b""), 9, "HTTP 500"),
        ((200, {}, b'{"error": "oops"}'), 9, "not a list of servers"),
        ((400, {}, b""), 2, "HTTP 400"),
        ((429, {"Retry-After": 7200}, b""), 2, "a wait of 7200 s"),
        ((302, {"Location": "/login?token=hunter2"}, b""), 2, "redirect to /login"),
        ((200, {}, b'{"servers": [], "metadata": {"nextCursor": "a/b:1+c&d=100"}}'), 2, "never end"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b" " * 2**21, mtime=0)), 2, "larger than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_lasting_fault_leaves_the_walk_incomplete(registry, monkeypatch, answer, requests, failure):
    monkeypatch.setattr(walking, "MAX_PAGE_BYTES", 2**20)
    registry.rows = rows(range(150))
    registry.fault = lambda number: answer if number > 1 else None
    source, _ = walked(registry.url)
    assert (source.whole, len(source.entries), len(registry.requests)) == (False, 100, requests)
    assert source.failure.startswith("page 2: ")
    assert failure in source.failure
    assert "hunter2" not in source.failure


def test_a_registry_that_never_answers_is_given_up_soon():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        source, waits = walked(f"http://127.0.0.1:{closed.getsockname()[1]}")
    assert "no answer" in source.failure
    assert waits == [1, 2]
