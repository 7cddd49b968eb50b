from urllib.parse import urlsplit

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from muster_core.catalog.endpoint import BadUrl, host_of, normalise, provider_of
from tests.analytics.history import SPELLINGS


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" HTTPS://Example.COM:443 ", "https://example.com/"),
        ("http://example.com:80/Mcp/#top", "http://example.com/Mcp/"),
        ("http://example.com:443/mcp?", "http://example.com:443/mcp"),
        ("https://example.com?B=1&a=%2F", "https://example.com/?B=1&a=%2F"),
        ("https://Me:Pw@Bücher.example/", "https://Me:Pw@xn--bcher-kva.example/"),
        ("http://[2001:DB8:0::1]:8080", "http://[2001:db8::1]:8080/"),
        *((f"http://{host}:81/mcp", "http://127.0.0.1:81/mcp") for host in SPELLINGS),
        ("http://0x7f.example/", "http://0x7f.example/"),
    ],
)
def test_an_endpoint_has_one_spelling(text, url):
    assert normalise(text) == normalise(url) == url


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("example.com/hunter2", "must start with"),
        ("https:///hunter2", "not a valid name"),
        ("https://a..test/hunter2", "not a valid name"),
        ("https://me:hunter2/@a.test/", "cannot be read"),
        ("https://a.test:0/hunter2", "cannot be 0"),
        ("https://a.test/{tenant}/hunter2", "template"),
        ("https://a.test/\x1bhunter2", "invisible"),
        pytest.param("https://a.test/" + "hunter2" * 600, "longer than", id="long"),
    ],
)
def test_a_bad_url_is_refused_without_being_repeated(text, cause):
    with pytest.raises(BadUrl, match=cause) as refusal:
        normalise(text)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "host", "provider"),
    [
        ("https://a.b.workers.dev/", "a.b.workers.dev", "workers.dev"),
        ("https://me@mcp.example.co.uk.:8443/", "mcp.example.co.uk", "example.co.uk"),
        ("http://localhost/", "localhost", "localhost"),
        ("http://192.0.2.1/", "192.0.2.1", "192.0.2.1"),
        ("http://300.0.2.1/", "300.0.2.1", "300.0.2.1"),
        ("http://0x7f.1/", "0x7f.1", "127.0.0.1"),
        ("http://[2001:db8::1]/", "2001:db8::1", "2001:db8::1"),
    ],
)
def test_host_and_provider(url, host, provider):
    assert (host_of(url), provider_of(host)) == (host, provider)


def _outcome(text):
    try:
        return normalise(text)
    except BadUrl as error:
        return str(error)


_STARTS = ["a.test/", "a.test./", "a", "127.1", "a.test:443/", "a.test:80/", "a.test:8443/", "0x7f.0xa/"]


@given(st.sampled_from(_STARTS), st.text("a.A/?#:@{}[]\\% 8é", max_size=8))
@example("a.test:443/", "")
@example("a.test:08/", "")
@example("a.test:65536/", "")
@example("0x7f.0xa/", "")
@example("a" * 64, ".test/")
@example("a." * 128, "test/")
def test_the_shortcut_for_plain_urls_changes_no_result(start, rest):
    # A scheme in capitals never takes the shortcut.
    url = _outcome(f"https://{start}{rest}")
    assert url == _outcome(f"HTTPS://{start}{rest}")
    if url.startswith("https://"):
        assert host_of(url) == urlsplit(url).hostname.removesuffix(".")
